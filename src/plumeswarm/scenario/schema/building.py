"""The `building` section, which generates the arena, the vents, the sources and the start."""

from typing import Annotated, Any

from pydantic import Field

from plumeswarm.scenario.building_layout import Block, generate_layout
from plumeswarm.utils import limits
from plumeswarm.utils.yaml_loader import Section

type Document = dict[str, Any]

GENERATED_KEYS = {
    "arena": ("size", "map", "height", "floor", "rectangles", "meshes"),
    "wind": ("inlets", "outlets"),
    "robots": ("start",),
}
"""The keys of each section that `building` sets or rules out. It may also set `sources`."""

Sides = Annotated[list[Annotated[float, Field(ge=6, le=60)]], Field(min_length=2, max_length=2)]


def _to_rectangle(block: Block) -> Document:
    return {name: [low / 10, high / 10] for name, (low, high) in block._asdict().items()}


def _to_vent(window: Block) -> Document:
    width = (window.get_length(0) + window.get_length(1)) / 10
    return _to_rectangle(window) | {
        "x": sum(window.x) / 20,
        "y": sum(window.y) / 20,
        "width": width,
    }


class BuildingConfig(Section):
    """A random furnished building, in place of `arena`."""

    seed: int | None = Field(None, ge=0, description="the layout; the episode's seed if absent")
    size: Sides | None = Field(None, description="m: [east, north], 6 to 60; random if absent")
    source_count: int = Field(
        1, ge=0, le=limits.MAX_SOURCES, description="0 leaves `sources` to the scenario"
    )

    def add_generated_keys(self, document: Document, seed: int) -> Document:
        """Return a copy of the scenario `document` with the layout for an episode's `seed`."""
        size = (round(10 * self.size[0]), round(10 * self.size[1])) if self.size else None
        layout = generate_layout(seed if self.seed is None else self.seed, size, self.source_count)
        envelope, start = _to_rectangle(layout.envelope), _to_rectangle(layout.start_room)
        sections: dict[str, Document] = {
            "arena": {
                "size": [envelope["x"][1], envelope["y"][1]],
                "height": envelope["z"][1],
                "rectangles": [*map(_to_rectangle, layout.walls + layout.furniture)],
            },
            "wind": {
                "inlets": [*map(_to_vent, layout.inlets)],
                "outlets": [*map(_to_vent, layout.outlets)],
            },
            "robots": {"start": [{"x": start["x"], "y": start["y"]}]},
        }
        result = dict(document)
        for name, generated in sections.items():
            if isinstance(given := document.get(name, {}), dict):  # otherwise validation refuses it
                for key in filter(given.get, GENERATED_KEYS[name]):
                    raise ValueError(f"{name}.{key}: is set by `building`; remove one of the two")
                result[name] = given | generated
        if self.source_count:
            if document.get("sources"):
                raise ValueError("sources: are set by `building`; set building.source_count to 0")
            result["sources"] = [
                {"x": x / 10, "y": y / 10, "z": z / 10} for x, y, z in layout.sources
            ]
        return result

    def remove_generated_keys(self, document: Document) -> None:
        """Undo `add_generated_keys` in a dump of the scenario."""
        for name, keys in GENERATED_KEYS.items():
            for key in keys:
                document.get(name, {}).pop(key, None)
        if self.source_count:
            document.pop("sources", None)
