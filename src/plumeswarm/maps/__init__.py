"""Occupancy grids: the map_server reader, the rasterizer and the roadmap builder."""
