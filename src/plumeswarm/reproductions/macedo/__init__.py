"""The experiments of Macedo et al. (2021)."""
