"""What the commands share. Values stay text here: the suite's converter types them, as it does a file's."""

from typing import Any

from ttabench.errors import InputError


def command(group: Any, name: str, function: Any, summary: str) -> Any:
    """Add a command that calls `function` with its flags, and return what declares a flag."""
    parser = group.add_parser(name, help=summary, description=summary)
    parser.set_defaults(command=function)
    return parser.add_argument


def read_assignments(assignments: list[str]) -> dict[str, str]:
    options: dict[str, str] = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals or "." not in key:
            raise InputError(f"--set takes OWNER.OPTION=VALUE, such as tent.lr=1e-3, but got {assignment!r}.")
        if key in options:
            raise InputError(f"--set {key} is given twice. To sweep it, write {key}={options[key]},{value}.")
        options[key] = value
    return options
