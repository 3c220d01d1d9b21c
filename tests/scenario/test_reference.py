"""The key reference in docs/scenarios.md. Run this file to regenerate it."""

import json
import sys
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

from plumeswarm.scenario import Scenario
from plumeswarm.utils import limits

PAGE = Path(__file__).parents[2] / "docs" / "scenarios.md"
HEADING = "\n## Key reference\n"
BOUNDS = {"gt": ">", "ge": "≥", "le": "≤", "max_length": "length ≤"}


def find_section_type(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(find_section_type, get_args(annotation))), None)


def format_constraints(field):
    if get_origin(field.annotation) is Literal:
        return ", ".join(f"`{value}`" for value in get_args(field.annotation) if value is not None)
    rules = ((rule, name) for rule in field.metadata for name in BOUNDS if hasattr(rule, name))
    return ", ".join(f"{BOUNDS[name]} {getattr(rule, name):,.10g}" for rule, name in rules)


def format_rows(model, prefix=""):
    for name, field in model.model_fields.items():
        if field.exclude:
            continue
        section = (
            None
            if name in ("x", "y", "z", "map_copy", "mesh_copy", "columns")
            else find_section_type(field.annotation)
        )
        is_list = get_origin(field.annotation) is list
        if is_list or not section:
            default = "required" if field.is_required() else f"`{json.dumps(field.default)}`"
            meaning = field.description or section.__doc__[0].lower() + section.__doc__[1:-1]
            yield f"| `{prefix}{name}` | {default} | {format_constraints(field)} | {meaning} |\n"
        if section:
            yield from format_rows(section, f"{prefix}{name}.N." if is_list else f"{prefix}{name}.")


def render_page():
    table = "\n| key | default | allowed | meaning |\n|---|---|---|---|\n" + "".join(
        format_rows(Scenario)
    )
    return PAGE.read_text("utf-8").partition(HEADING)[0] + HEADING + table


def test_the_key_reference_is_current():
    assert PAGE.read_text("utf-8") == render_page(), f"run: {sys.executable} {__file__}"


def test_every_limit_is_stated():
    limits_text = PAGE.read_text("utf-8").partition("## Limits")[2].partition(HEADING)[0]
    for name, value in vars(limits).items():
        assert not name.startswith("MAX_") or f" {value:,} " in limits_text or value == 2**62, name


if __name__ == "__main__":
    PAGE.write_text(render_page(), "utf-8")
