"""`bayes-swarm`: every hit and miss of every robot, traced back along the wind."""

NAMES = {"strategy": ["bayes-swarm"]}
