"""Scenarios: the YAML schema and its readers."""

from plumeswarm.scenario.loader import list_built_in_scenarios, load_scenario
from plumeswarm.scenario.schema import Scenario

__all__ = ["Scenario", "list_built_in_scenarios", "load_scenario"]
