"""Loading YAML files into validated models, with a one-line error for invalid input."""

import io
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError, YAMLWarning

from plumeswarm.utils.errors import InputError, suggest_name
from plumeswarm.utils.limits import MAX_FILE_BYTES, MAX_YAML_DEPTH, MAX_YAML_NODES


class Section(BaseModel):
    """A strict mapping: unknown keys, NaN, and strings or booleans for numbers are errors."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _normalize_choices(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: cls._normalize_choice(key, value) for key, value in data.items()}

    @classmethod
    def _normalize_choice(cls, key: str, value: Any) -> Any:
        if isinstance(value, str) and key in cls.model_fields:
            choices = get_args(cls.model_fields[key].annotation)
            return value.lower() if value.lower() in choices else value
        return value


Model = TypeVar("Model", bound=BaseModel)


def sparse_field(default: Any, **options: Any) -> Any:
    """Return a pydantic field that is omitted from dumps while it equals `default`.

    Keys added to a stored format use it, so that the dump of an older file is unchanged.
    """
    return Field(default, exclude_if=lambda value: value == default, **options)


def _check_size(text: str | bytes) -> None:
    """Raise ValueError for deep nesting or alias expansion, before any node is constructed."""
    total, sizes, open_nodes = 0, dict[str, int](), list[tuple[str, int]]()
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, events.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in open_nodes):
                raise ValueError(f"the alias '{event.anchor}' contains itself")
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, events.CollectionStartEvent):
            open_nodes.append((event.anchor, total))
            total += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            sizes[anchor] = total - start
        else:
            total += 1
        if total > MAX_YAML_NODES:
            raise ValueError(f"more than {MAX_YAML_NODES:,} values once aliases are expanded")
        if len(open_nodes) > MAX_YAML_DEPTH:
            raise ValueError(f"nested more than {MAX_YAML_DEPTH} levels deep")


def _lowercase_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [_lowercase_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    lowercased = {}
    for key, item in value.items():
        if str(key).lower() in lowercased:
            raise ValueError(f"found duplicate key '{key}'")
        lowercased[str(key).lower()] = _lowercase_keys(item)
    return lowercased


def parse_yaml(text: str | bytes, error_context: str) -> Any:
    """Return the data in the YAML 1.2 `text`, with lowercase keys."""
    try:
        with warnings.catch_warnings(action="ignore", category=YAMLWarning):
            _check_size(text)
            return _lowercase_keys(YAML(typ="safe", pure=True).load(text))
    except MarkedYAMLError as error:
        cause = str(error.problem).partition(" with value")[0]
        content = text.encode() if isinstance(text, str) else text
        if (offset := content.find(":\u00a0".encode())) >= 0:
            line_number = content.count(b"\n", 0, offset) + 1
            cause = f"line {line_number}: has a no-break space after ':'; retype it"
            raise InputError(f"{error_context}: {cause}") from None
        raise InputError(f"{error_context}: line {error.problem_mark.line + 1}: {cause}") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{error_context}: {str(error).splitlines()[0]}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    """Return the mapping in the YAML file `path`, with lowercase keys."""
    try:
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES:,} bytes")
    data = parse_yaml(text, str(path))
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected 'key: value' lines, found none")
    return data


def dump_yaml(data: Mapping[str, Any], width: int = 80) -> str:
    """Return `data` as YAML text, in its own key order, folded at `width` characters."""
    text, yaml = io.StringIO(), YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = width
    yaml.dump(dict(data), text)
    return text.getvalue()


def _list_allowed_keys(annotation: Any, location: tuple[int | str, ...]) -> list[str]:
    """Return the keys that the model `annotation` allows at the key path `location`."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return [
            key for inner in get_args(annotation) for key in _list_allowed_keys(inner, location)
        ]
    fields = annotation.model_fields
    for depth, name in enumerate(location):
        if name in fields:
            return _list_allowed_keys(fields[str(name)].annotation, location[depth + 1 :])
    return [name for name, field in fields.items() if not field.exclude]


def validate_model[Model: BaseModel](
    model: type[Model], data: Any, error_context: str, prefix: str = ""
) -> Model:
    """Return `data` as a `model`. The InputError names its first invalid key, after `prefix`."""
    try:
        return model.model_validate(data)
    except ValidationError as validation_error:
        error = min(validation_error.errors(), key=lambda e: e["type"] != "extra_forbidden")
    location = tuple(part for part in error["loc"] if not str(part).startswith("<"))
    if error["type"] == "extra_forbidden":
        allowed_keys = _list_allowed_keys(model, location[:-1])
        cause = f"unknown key; {suggest_name(str(location[-1]), allowed_keys)}"
    elif error["type"] == "missing":
        cause = "is required"
    elif error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
    elif error["type"] == "model_type":
        cause = f"should hold 'key: value' pairs, not {error['input']!r:.40}"
    else:
        cause = f"{error['msg'].removeprefix('Input ')}, got {error['input']!r:.40}"
    key = ".".join(str(part) for part in (prefix, *location) if part != "")
    raise InputError(": ".join(part for part in (error_context, key, cause) if part))
