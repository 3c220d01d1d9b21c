"""Errors, limits, files, YAML, progress and signals."""
