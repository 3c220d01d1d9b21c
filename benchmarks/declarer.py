"""The default declarer's results with three motion patterns, on held-out seeds."""

from plumeswarm import Episode, load_scenario
from plumeswarm.strategies.registry import load_untuned_strategy

SEEDS = range(1000, 1100)
ONE = load_scenario("yard", {"sources": [{"x": [3, 10], "y": [3, 13]}]})

print("| strategy | one source: solved | false | four sources: solved | found | false |")
print("|---|---|---|---|---|---|")
for name in "surge-cast", "lawnmower", "random-walk":
    one, four = (
        Episode(scenario, load_untuned_strategy(name)).run_seeds(SEEDS)
        for scenario in (ONE, "yard")
    )
    print(
        f"| `{name}` | {one['success'].mean():.0%} | {one['false_declarations'].mean():.2f} "
        f"| {four['success'].mean():.0%} | {four['found'].mean():.1f} "
        f"| {four['false_declarations'].mean():.2f} |"
    )
