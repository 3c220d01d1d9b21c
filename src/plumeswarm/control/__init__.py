"""The per-robot pipeline: perception, the strategy call, declaration and local planning."""
