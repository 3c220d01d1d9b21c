"""Batches of episodes: executors, the result store, comparison, statistics and tuning."""
