"""JSON of the wrong shape going in, and a check that none of it comes out."""

import json
import math
import random
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

_ODD_VALUES = (None, True, -1, 0.5, 2**63, 10**400, math.inf, math.nan, "", "\ud800", [], [0], {})
_SCALARS: dict[object, Any] = {str: str, int: int, float: int | float, bool: bool}
_SCALARS |= {declared | None: found | None for declared, found in _SCALARS.items()}


def with_an_odd_value(data: bytes, seed: int) -> bytes | None:
    """Changing single bytes seldom turns a number into a list. None unless `data` is JSON."""
    chance = random.Random(seed)
    try:
        document = json.loads(data)
        parent, key = chance.choice(list(_places(document)))
    except (ValueError, IndexError, RecursionError):
        return None
    parent[key] = chance.choice(_ODD_VALUES)
    return json.dumps(document).encode()


def _places(node: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from _places(node[key])


def check_shape(value: Any, declared: object = None, name: str = "the result") -> None:
    """A field of the wrong type, or a NaN, would crash or mislead far from the parser."""
    assert isinstance(value, _SCALARS.get(declared, object)), f"{name} is {value!r}"
    if isinstance(value, float):
        assert math.isfinite(value), f"{name} is {value}"
    elif is_dataclass(value) and value.__dataclass_params__.frozen:
        for field in fields(value):
            check_shape(getattr(value, field.name), field.type, field.name)
    elif hasattr(value, "_fields"):
        for field_name, field_type in type(value).__annotations__.items():
            check_shape(getattr(value, field_name), field_type, field_name)
    elif isinstance(value, tuple | list):
        for item in value:
            check_shape(item, None, name)
