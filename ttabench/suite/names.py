"""What methods, models and values are called, and whom an option such as `tent.lr` reaches."""

import re
from pathlib import Path
from typing import Any

from ttabench.suite.keys import Options

SCOPES = ("data", "images", "model", "head", "setting")  # whose options there are; any other scope is a method


def method_name(method: Any) -> str:
    """As in the results: a file's folder is no part of it."""
    if not isinstance(method, str):
        return method.__name__
    parts = [part.strip() for part in _without_folders(method).split("+")]
    return "+".join(part if ".py:" in part else part.lower() for part in parts)


def model_name(model: Any) -> str:
    if not isinstance(model, str):
        return type(model).__name__
    return model if model.startswith("timm:") else Path(model).name


def same(value: Any) -> str:
    """One text for all spellings of a value, such as `1e-3` and `0.001`."""
    words = str(getattr(value, "__qualname__", value)).split()
    try:
        return " ".join([f"{float(words[0]):.12g}", *words[1:]])
    except (ValueError, IndexError):
        text = " ".join(words)
        return text if "." in text or "/" in text else text.lower().replace("null", "none")


def reaches(key: str, method: Any) -> bool:
    return not is_scoped(key) and _owner(key, method_name(method)) is not None


def local_key(key: str, method: Any) -> str:
    """`lr` or `membn.gamma`: an option that reaches the method, as its composition takes it."""
    owner = _owner(key, method_name(method))
    return f"{owner}.{option_name(key)}" if owner else option_name(key)


def reaching(method: Any, *layers: Options) -> Options:
    """The options for this method. Later layers win; in each, `tent+membn.lr` beats `tent.lr`."""
    name = method_name(method)
    found: dict[str, dict[str, tuple[str, list[Any]]]] = {}  # by option and owner
    for layer in layers:
        owners = {key: owner for key in layer if not is_scoped(key) and (owner := _owner(key, name)) is not None}
        for key in sorted(owners, key=lambda key: _without_folders(key).lower().startswith(f"{name.lower()}.")):
            others = {owner: given for owner, given in found.get(option_name(key), {}).items() if owner and owners[key]}
            found[option_name(key)] = others | {owners[key]: (key, layer[key])}
    return dict(given for own in found.values() for given in own.values())


def _owner(key: str, method: str) -> str | None:
    """The part of the method that an option is addressed to: "" for the whole, and None if it is another's."""
    scope = _without_folders(key).rpartition(".")[0]
    parts = {alias: part.rpartition(":")[2] for part in method.split("+") for alias in (part, part.rpartition(":")[2])}
    for name, owner in ({f"{method}.{alias}": part for alias, part in parts.items()} | parts | {method: ""}).items():
        # Registered names match in any letter case. A class's name does not, so that `Tent` is not `tent`.
        if name == (scope.lower() if name.islower() else scope):
            return owner
    return None


def _without_folders(text: str) -> str:
    """Of a name such as `tent+/my/c++/file.py:Mine`, whose path may itself hold a plus sign."""
    return re.sub(r"(?<![^+])(?![\w-]+\+)[^:]*[/\\]", "", text)


def option_name(key: str) -> str:
    return key.rpartition(".")[2]


def is_scoped(key: str, *scopes: str) -> bool:
    """Whether the option belongs to one of these scopes, or to any. That of a method in `model.py` only looks so."""
    return key.partition(".")[0] in (scopes or SCOPES) and ".py:" not in key
