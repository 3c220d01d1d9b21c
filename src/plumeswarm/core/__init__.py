"""Geometry, roadmap queries, records, random streams and the MOX model."""
