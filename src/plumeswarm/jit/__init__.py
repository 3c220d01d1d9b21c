"""Numba decorators, dispatchers and the compile cache; the only user of Numba's private names."""
