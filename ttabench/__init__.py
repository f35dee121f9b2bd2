"""A pluggable benchmark suite for test-time adaptation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ttabench.errors import InputError, RunsFailed, Unsupported

if TYPE_CHECKING:
    from ttabench.api import run
    from ttabench.compose import create
    from ttabench.models.prototypes import prototype_classifier
    from ttabench.protocols import Method, Stream

__all__ = ["InputError", "Method", "RunsFailed", "Stream", "Unsupported", "create", "prototype_classifier", "run"]

# Imported on first use, so that `ttabench --help` and `ttabench list` start without torch.
_HOMES = {
    "run": "api",
    "create": "compose",
    "prototype_classifier": "models.prototypes",
    "Method": "protocols",
    "Stream": "protocols",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ttabench' has no attribute {name!r}")
    return getattr(import_module(f"ttabench.{_HOMES[name]}"), name)
