"""Replay of a bag, for display or through a strategy. Nothing here commands a robot."""
