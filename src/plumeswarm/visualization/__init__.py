"""Markers, the colour palette and summary tables."""
