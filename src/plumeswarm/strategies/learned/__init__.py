"""Trained policies, and the observations and actions that they share with `plumeswarm.rl`."""

UNLISTED = {"mlp": ["mlp-policy"]}
