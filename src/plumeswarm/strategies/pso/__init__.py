"""The particle swarms of Jatmiko et al. (2016): one decentralised core, and switches."""

NAMES = {
    "presets": [
        "pso",
        "dr-pso",
        "charged-pso",
        "parallel-pso",
        "niche-pso",
        "ranged-niche-pso",
        "adaptive-niche-pso",
        "upwind-niche-pso",
        "jatmiko-base",
        *(f"jatmiko-{number}" for number in range(1, 8)),
    ]
}
