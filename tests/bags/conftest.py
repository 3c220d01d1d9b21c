from bags import lab_bag, lab_run

__all__ = ["lab_bag", "lab_run"]
