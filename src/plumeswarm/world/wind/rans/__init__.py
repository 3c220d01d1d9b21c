"""A steady RANS solver on a voxel grid: SIMPLEC, standard k-epsilon, and multigrid."""
