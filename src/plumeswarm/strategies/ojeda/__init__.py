"""GrGSL and PMFS, the indoor methods of Ojeda et al. `docs/indoor-baselines.md` has the details."""

NAMES = {"grgsl": ["grgsl"], "pmfs": ["pmfs"]}
