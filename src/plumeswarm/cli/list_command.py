"""`plumeswarm list`."""


def list_built_ins() -> None:
    """List the scenarios and strategies that have names."""
    from plumeswarm.scenario import list_built_in_scenarios, load_scenario
    from plumeswarm.strategies.registry import list_strategy_names, load_strategy

    print("Scenarios")
    for name in list_built_in_scenarios():
        scenario = load_scenario(name)
        x_min, y_min, x_max, y_max = scenario.arena.extent
        print(
            f"  {name:20}{x_max - x_min:g} x {y_max - y_min:g} m; robots: {scenario.robots.count}; "
            f"sources: {len(scenario.sources)}; rule: {scenario.task.rule}"
        )
    print("Strategies")
    for name in list_strategy_names():
        print(f"  {name:20}{load_strategy(name).summary}")


COMMANDS = {"list": list_built_ins}
