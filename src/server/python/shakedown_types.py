"""Writes a declared type as JSON Schema: a pydantic model, a TypedDict, a dataclass, or a shape of botocore."""

from __future__ import annotations

import dataclasses
import enum
import typing
from typing import Any

DEEPEST = 6
PLAIN: dict[object, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
    dict: "object",
    list: "array",
}
BOTOCORE_TYPES = {
    "map": "object",
    "long": "integer",
    "timestamp": "integer",
    "float": "number",
    "double": "number",
    "blob": "string",
}


def schema_of(kind: Any, depth: int = 0) -> dict[str, Any]:
    """Empty for a type that says nothing of JSON."""
    origin, given = typing.get_origin(kind), typing.get_args(kind)
    if depth > DEEPEST:
        return {}
    if type(kind).__module__ == "botocore.model":
        return schema_of_shape(kind, depth)
    if origin is typing.Literal:
        return {"enum": list(given)}
    if origin is typing.Union or type(kind).__name__ == "UnionType":
        return {"anyOf": [schema_of(one, depth) for one in given]}
    if origin is list and given:
        return {"type": "array", "items": schema_of(given[0], depth + 1)}
    if hasattr(kind, "model_json_schema"):
        return dict(kind.model_json_schema())
    if type(kind).__name__ == "TypeAdapter":
        return dict(kind.json_schema())
    if isinstance(kind, enum.EnumMeta):
        return {"enum": [one.value for one in typing.cast(Any, kind)]}
    if hasattr(kind, "__required_keys__") or dataclasses.is_dataclass(kind):
        return schema_of_class(kind, depth)
    name = PLAIN.get(origin or kind)
    # A bare `dict` or `list` promises nothing that an answer could rest on.
    return {"type": name} if name and (depth or name not in ("object", "array")) else {}


def schema_of_class(kind: Any, depth: int) -> dict[str, Any]:
    hints = typing.get_type_hints(kind)
    if dataclasses.is_dataclass(kind):
        unset, fields = dataclasses.MISSING, dataclasses.fields(kind)
        required = [one.name for one in fields if one.default is one.default_factory is unset]
    else:
        # With postponed annotations, `__required_keys__` overlooks `NotRequired`.
        spelled = kind.__annotations__
        required = [one for one in kind.__required_keys__ if "NotRequired" not in str(spelled[one])]
    members = {name: schema_of(hint, depth + 1) for name, hint in hints.items()}
    return {"type": "object", "properties": members, "required": required}


def schema_of_shape(shape: Any, depth: int) -> dict[str, Any]:
    if shape.type_name == "structure":
        members = {
            member.serialization.get("name", name): schema_of(member, depth + 1)
            for name, member in shape.members.items()
            if "location" not in member.serialization
        }
        return {"type": "object", "properties": members, "required": shape.required_members}
    if shape.type_name == "list":
        least = shape.metadata.get("min", 0)
        return {"type": "array", "items": schema_of(shape.member, depth + 1), "minItems": least}
    if getattr(shape, "enum", None):
        return {"enum": shape.enum}
    return {"type": BOTOCORE_TYPES.get(shape.type_name, shape.type_name)}
