"""What Macedo, Marques and Costa (2021) report."""

import math

ALPHA = 0.05 / 9
"""Bonferroni's correction, for nine methods that are each tested against Fb."""

FINAL = {
    "Fb": (0.527, 0.324, 0.483),
    "F1": (0.323, 0.243, 0.556),
    "F2": (0.553, 0.375, 0.470),
    "F3": (0.308, 0.338, 0.524),
    "F4": (0.418, 0.324, 0.511),
    "LPP1": (0.331, 0.263, 0.538),
    "LPP2": (0.347, 0.220, 0.540),
    "LPP3": (0.339, 0.465, 0.441),
    "LPP4": (0.242, 0.653, 0.520),
    "P": (0.448, 0.299, 0.534),
}
"""Table 2, the means over the final strategies: S_r, T_s and D_u."""

BEST = {
    "Fb": (2, 0.90, 0.306, 0.405),
    "F1": (1, 0.70, 0.598, 0.426),
    "F2": (1, 1.00, 0.347, math.nan),
    "F3": (1, 0.93, 0.217, 0.390),
    "F4": (2, 0.97, 0.282, 0.298),
    "LPP1": (1, 0.87, 0.252, 0.242),
    "LPP2": (1, 0.70, 0.220, 0.380),
    "LPP3": (1, 0.87, 0.375, 0.604),
    "LPP4": (2, 0.77, 0.807, 0.396),
    "P": (1, 0.97, 0.366, 0.469),
}
"""Table 2, the best strategy: how many tie for it, S_r, T_s and D_u."""

DIFFERENCES = (
    ("F1", "S_r", -1, "Fb is more robust than F1"),
    ("F3", "S_r", -1, "Fb is more robust than F3"),
    ("LPP1", "S_r", -1, "Fb is more robust than LPP1"),
    ("LPP4", "S_r", -1, "Fb is more robust than LPP4"),
    ("LPP2", "T_s", -1, "LPP2 is faster than Fb"),
    ("LPP3", "T_s", 1, "LPP3 is slower than Fb"),
    ("F1", "D_u", 1, "F1 fails farther from the source than Fb"),
    ("LPP2", "D_u", 1, "LPP2 fails farther from the source than Fb"),
)
"""Section 4's significant differences: a method, a metric, and the sign of its value less Fb's."""
