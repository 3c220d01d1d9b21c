"""Reports on a bag or a results directory: one self-contained page, CSV files and animations."""

from plumeswarm.report.builder import ReportRequest, make_page, make_report

__all__ = ["ReportRequest", "make_page", "make_report"]
