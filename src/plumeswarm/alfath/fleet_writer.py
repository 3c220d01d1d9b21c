"""Writing calibration results into a fleet file, with a backup and its comments preserved."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq

from plumeswarm.alfath.calibration import FleetUpdates
from plumeswarm.alfath.fleet import Fleet
from plumeswarm.utils.errors import StorageError
from plumeswarm.utils.files import rewrite_with_backup
from plumeswarm.utils.yaml_loader import parse_yaml, validate_model


def _find_key(mapping: Any, name: str) -> str:
    """Return the key of `mapping` that equals `name` ignoring case, or else `name`."""
    return next((key for key in mapping if str(key).lower() == name), name)


def _apply_updates(text: bytes, updates: FleetUpdates) -> str:
    yaml, output = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 1000
    yaml.indent(mapping=2, sequence=4, offset=2)
    document = yaml.load(text)
    robots = document[_find_key(document, "robots")]
    for robot_index, keys in updates.items():
        if sum(other is robots[robot_index] for other in robots) > 1:  # an alias of another robot
            robots[robot_index] = dict(robots[robot_index])
        for name, value in keys.items():
            if isinstance(value, list):
                value = CommentedSeq(value)
                value.fa.set_flow_style()
            robots[robot_index][_find_key(robots[robot_index], name)] = value
    yaml.dump(document, output)
    return output.getvalue()


def update_fleet_file(path: Path, updates: FleetUpdates) -> Path | None:
    """Apply `updates` to the file at `path`, and return the path of its backup."""
    try:
        text = _apply_updates(path.read_bytes(), updates)
        validate_model(Fleet, parse_yaml(text, str(path)), f"{path}: left as it was")
        return rewrite_with_backup(path, text)
    except OSError as error:
        raise StorageError(f"{path}: {error.strerror}; enter the values above yourself") from None
