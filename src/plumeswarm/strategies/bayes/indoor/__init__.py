"""The mode of `bayes-swarm` for rooms: a shared gas map, whose upwind peaks are the sources."""
