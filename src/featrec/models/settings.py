"""Turn what the caller typed into a model's settings, or say what is wrong with it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from featrec.errors import InputError


class Between(NamedTuple):
    low: float
    high: float


Factors = Annotated[int, Between(1, 4096)]
Count = Annotated[int, Between(1, 100_000)]
Penalty = Annotated[float, Between(1e-6, 1e9)]
Weight = Annotated[float, Between(0, 1e9)]
Share = Annotated[float, Between(0, 1)]

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


_type_hints: Callable[..., dict[str, Any]] = cache(get_type_hints)


def parse_settings[S](kind: type[S], given: Mapping[str, Any], model: str) -> S:
    """Build a settings dataclass. Values may be text, as on the command line."""
    hints = _type_hints(kind, include_extras=True)
    known = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    values = {}
    for name, value in given.items():
        if name not in known:
            raise InputError(f"{model} has no setting {name!r}; it takes {', '.join(known) or 'none'}")
        try:
            values[name] = _convert(hints[name], value)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"setting {name}={value!r}: {error}") from None
    return kind(**values)


def _convert(hint: Any, value: Any) -> Any:
    origin, args = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        if value is None and NoneType in args:
            return None
        # Anything but text may be an object that the model takes as it is, such as a factorizer.
        return value if not isinstance(value, str) and _takes_objects(args) else _convert(args[0], value)
    if origin is Annotated:
        number, (low, high) = _convert(args[0], value), args[1]
        if not low <= number <= high:
            raise ValueError(f"must be between {low:g} and {high:g}")
        return number
    if origin is Literal:
        if value not in args:
            raise ValueError(f"must be one of {', '.join(map(str, args))}")
        return value
    if origin is tuple:
        return tuple(_convert(args[0], part) for part in (value.split(",") if isinstance(value, str) else value))
    if hint is bool:
        if str(value).lower() not in _TRUTH:
            raise ValueError("must be true or false")
        return _TRUTH[str(value).lower()]
    if hint in (int, float):
        return _number(hint, value)
    return value


def _takes_objects(options: tuple[Any, ...]) -> bool:
    return any(getattr(option, "_is_protocol", False) for option in options)


def _number(kind: type, value: Any) -> Any:
    try:
        number = float(value)
    except TypeError, ValueError:
        number = math.nan
    if not math.isfinite(number) or (kind is int and not number.is_integer()):
        raise ValueError("must be a whole number" if kind is int else "must be a number")
    return kind(number)
