"""Options are typed keyword parameters. One strict converter turns what users write into their values."""

import dataclasses
import inspect
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from ttabench.errors import InputError, blame, unknown


@dataclasses.dataclass(frozen=True)
class Must:
    """A condition on an option's value, for use in `Annotated`."""

    wording: str
    holds: Callable[[Any], bool]


def at_least(low: int) -> Must:
    return Must(f"at least {low:,}", lambda value: value >= low)


def between(low: float, high: float) -> Must:
    return Must(f"from {low:,} to {high:,}", lambda value: low <= value <= high)


Count = Annotated[int, at_least(1)]
Whole = Annotated[int, at_least(0)]
Seed = Annotated[int, between(0, 2**32 - 1)]
Positive = Annotated[float, Must("above 0", lambda value: value > 0)]
NonNegative = Annotated[float, at_least(0)]
Fraction = Annotated[float, between(0, 1)]

_SUPPLIED = ("source", "wrapped", "checkpoint_file")  # parameters that the harness fills in
_RATE = re.compile(r"(\S+)\s+per\s+([1-9]\d*)")
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_WORDING = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a path"}


@dataclasses.dataclass(frozen=True)
class Option:
    hint: Any
    default: Any
    group: str | None = None  # the dataclass-valued parameter that this option is a field of


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The parameters, with postponed annotations evaluated where their names exist at run time."""
    body = function.__init__ if inspect.isclass(function) else function
    names = getattr(inspect.unwrap(body), "__globals__", {})
    parameters = dict(inspect.signature(function).parameters)
    for name, parameter in parameters.items():
        if isinstance(parameter.annotation, str):
            try:
                hint = eval(parameter.annotation, names)  # the plugin's own source, never user data
            except NameError:
                hint = parameter.empty
            parameters[name] = parameter.replace(annotation=hint)
    return parameters


def declared(function: Callable[..., Any], positional: int = 1) -> dict[str, Option]:
    """The options of a class or function: its parameters after the first `positional`.

    A parameter whose default is a dataclass stands for that dataclass's fields.
    """
    options: dict[str, Option] = {}
    for name, parameter in list(_parameters(function).items())[positional:]:
        default = parameter.default
        if name in _SUPPLIED or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if dataclasses.is_dataclass(default) and not inspect.isclass(default):
            for field, option in declared(type(default), 0).items():
                options[field] = Option(option.hint, getattr(default, field), group=name)
        elif parameter.annotation is not parameter.empty:
            options[name] = Option(parameter.annotation, default)
        else:
            options[name] = Option(type(default) if type(default) in _WORDING else Any, default)
    return options


def takes(function: Callable[..., Any], parameter: str) -> bool:
    return parameter in inspect.signature(function).parameters


def check(options: Mapping[str, Option], given: Mapping[str, Any], owner: str, batch: int | None = None) -> dict:
    """The given values, converted. `"1e-4 per 64"` is scaled to the batch size, if there is one."""
    values = {}
    for name, value in given.items():
        if name not in options:
            raise unknown(f"{owner} option", name, options)
        with blame(f"{owner}.{name}"):
            if isinstance(value, str) and (rate := _RATE.fullmatch(value.strip())):
                value = convert(rate[1], float) * (batch / int(rate[2]) if batch else 1)
            values[name] = convert(value, options[name].hint)
    return values


def resolve(options: Mapping[str, Option], given: Mapping[str, Any], owner: str, batch: int | None = None) -> dict:
    """A value for every option: the given one, else the default."""
    values = {name: option.default for name, option in options.items()} | check(options, given, owner, batch)
    for name, value in values.items():
        if value is inspect.Parameter.empty:
            raise InputError(f"{owner}.{name} has no default. Give it with --set {owner}.{name}=VALUE.")
    return values


def arguments(function: Callable[..., Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """The keyword arguments that carry resolved options to the class that declared them."""
    parameters = inspect.signature(function).parameters
    keywords: dict[str, Any] = {}
    for name, option in declared(function).items():
        if option.group is None:
            keywords[name] = values[name]
        else:
            group = keywords.get(option.group, parameters[option.group].default)
            keywords[option.group] = dataclasses.replace(group, **{name: values[name]})
    return keywords


def convert(value: Any, hint: Any) -> Any:
    """`value` as the type `hint`. Text is parsed; nothing is rounded or guessed."""
    try:
        return _convert(value, hint)
    except (ValueError, OverflowError):
        raise InputError(f"expected {wording(hint)}, but got {value!r}.") from None


def wording(hint: Any) -> str:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return " ".join([wording(parts[0]), *(f"({must.wording})" for must in parts if isinstance(must, Must))])
    if origin is Literal:
        return "one of " + ", ".join(map(str, parts))
    if origin in (Union, UnionType):
        return " or ".join(map(wording, parts))
    return "null" if hint is NoneType else _WORDING.get(hint) or getattr(hint, "__name__", str(hint))


def _convert(value: Any, hint: Any) -> Any:
    origin, parts = get_origin(hint), get_args(hint)
    word = str(value).strip().lower()
    is_number = isinstance(value, Real | str) and not isinstance(value, bool)
    if origin is Annotated:
        value = _convert(value, parts[0])
        if all(must.holds(value) for must in parts if isinstance(must, Must)):
            return value
    elif origin is Literal:
        for choice in parts:
            if word == str(choice).lower():
                return choice
    elif origin in (Union, UnionType):
        for part in sorted(parts, key=lambda part: (part is not NoneType, part is str)):
            with suppress(ValueError):
                return _convert(value, part)
    elif hint is NoneType:
        if word in ("none", "null"):
            return None
    elif hint is bool:
        if word in _TRUTHS:
            return _TRUTHS[word]
    elif hint is int:
        if is_number and float(value).is_integer():
            return int(value) if isinstance(value, Integral) or word.isdecimal() else int(float(value))
    elif hint is float:
        if is_number and not math.isnan(float(value)):
            return float(value)
    elif hint is str:
        if isinstance(value, str):
            return value
    elif hint is Path:
        if isinstance(value, str | Path):
            return Path(value).expanduser()
    elif hint is Any:
        return _convert(value, None | int | float | bool | str) if isinstance(value, str) else value
    elif (origin or hint) in (list, tuple):
        if isinstance(value, list | tuple):
            hints = parts if origin is tuple and ... not in parts else (parts or (Any,))[:1] * len(value)
            return (origin or hint)(_convert(*pair) for pair in zip(value, hints, strict=True))
    elif not isinstance(value, str):
        return value  # an object that only Python callers can give
    raise ValueError
