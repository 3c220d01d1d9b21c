"""Strategies, and all that an author needs to write one."""

from plumeswarm.control.declaration.detector import confirm
from plumeswarm.control.exploration import blocked, cross_wind, wander
from plumeswarm.control.perception import explained
from plumeswarm.control.robot_state import (
    declare,
    drive,
    go_to,
    head,
    is_peer,
    move,
    nearest_source,
    upwind,
)
from plumeswarm.control.strategy import Grid, Parameters, Strategy, strategy, switch, tunable
from plumeswarm.core.geometry import clearance, in_sight
from plumeswarm.core.rng import normal, uniform
from plumeswarm.core.roadmap import reachable, route_length
from plumeswarm.jit.decorators import kernel, record

__all__ = [
    "Grid",
    "Parameters",
    "Strategy",
    "blocked",
    "clearance",
    "confirm",
    "cross_wind",
    "declare",
    "drive",
    "explained",
    "go_to",
    "head",
    "in_sight",
    "is_peer",
    "kernel",
    "move",
    "nearest_source",
    "normal",
    "reachable",
    "record",
    "route_length",
    "strategy",
    "switch",
    "tunable",
    "uniform",
    "upwind",
    "wander",
]
