"""The paper's named methods, as switches over the one core."""

from plumeswarm.control.strategy import Strategy
from plumeswarm.strategies.pso.strategy import pso

dr_pso = pso.preset("dr-pso", "PSO that forgets a stale best and spreads.", detect_respond=True)
charged_pso = dr_pso.preset(
    "charged-pso",
    "Detect and respond, with charged robots, both wind rules and the three phases.",
    charged=True,
    spread_phase=True,
    wind_forbidden=True,
    wind_braking=True,
    forget_found=True,
)
parallel_pso = charged_pso.preset(
    "parallel-pso", "Independent niches of charged PSO.", niche_size=7
)
jatmiko_base = parallel_pso.preset(
    "jatmiko-base",
    "Table 2's base: niches with main robots and draft.",
    main_robot=True,
    draft=True,
    charge=4.5,
    core_radius=7.0,
    attract_radius=5.0,
    charged_area=0.15,
)


def _make_table_2_preset(number: int, movement: bool, limit: bool, spread: bool) -> Strategy:
    """Return the preset for row `number` of Table 2."""
    extras = {"main robot movement": movement, "charge limit": limit, "main spread": spread}
    return jatmiko_base.preset(
        f"jatmiko-{number}",
        f"Table 2's base, with {', '.join(name for name, on in extras.items() if on)}.",
        main_follows_best=movement,
        charge_limit=limit,
        main_spread=spread,
        members_follow=spread,
    )


jatmiko_1 = _make_table_2_preset(1, movement=True, limit=False, spread=False)
jatmiko_2 = _make_table_2_preset(2, movement=False, limit=True, spread=False)
jatmiko_3 = _make_table_2_preset(3, movement=False, limit=False, spread=True)
jatmiko_4 = _make_table_2_preset(4, movement=True, limit=True, spread=False)
jatmiko_5 = _make_table_2_preset(5, movement=True, limit=False, spread=True)
jatmiko_6 = _make_table_2_preset(6, movement=False, limit=True, spread=True)
jatmiko_7 = _make_table_2_preset(7, movement=True, limit=True, spread=True)

niche_pso = jatmiko_4.preset("niche-pso", "Jatmiko's best combination: scenario 4 of Table 2.")
ranged_niche_pso = parallel_pso.preset(
    "ranged-niche-pso",
    "Niches that repel each other and known sources.",
    ranged=True,
    taboo=True,
    stride=1.5,
    critical_limit=0,
    charge=6.0,
    core_radius=5.0,
    niche_radius=8.0,
    taboo_radius=2.0,
)
adaptive_niche_pso = charged_pso.preset(
    "adaptive-niche-pso", "Niches that form, shrink and merge.", adaptive=True, taboo=True
)

upwind_niche_pso = adaptive_niche_pso.preset(
    "upwind-niche-pso",
    "Adaptive niches that follow plumes upwind: the paper's PSO with our additions.",
    niche_charges=True,
    upwind_best=True,
    fresh_fitness=True,
    ignore_known=True,
    crosswind_search=True,
    cast=True,
    chi=0.65,
    c1=2.7,
    c2=2.9,
    stride=1.0,
    search_leg=16.0,
    stale_iterations=5,
    critical_limit=3,
    spread_iterations=4,
    charge=0.9,
    niche_radius=3.0,
    taboo_radius=1.4,
    lead=4.2,
    ignore=12.0,
    search_spread_deg=16.0,
    first_slant_deg=32.0,
    cast_slope=0.3,
    confirm_delay=4.0,
)
