"""Launch specifications, shared by launch files and single-process commands."""
