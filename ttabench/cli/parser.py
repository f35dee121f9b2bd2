"""The list of commands. Each is a module beside this one, which declares its own flags."""

from argparse import ArgumentParser
from importlib import import_module, metadata
from typing import NoReturn

_COMMANDS = ("run", "status", "report", "tune", "profile", "listing", "check", "data", "cache")


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"ttabench: error: {message}. See `{self.prog} --help`.\n")


def build_parser() -> ArgumentParser:
    parser = _Parser(prog="ttabench", description="A benchmark suite for test-time adaptation.")
    parser.add_argument("--version", action="version", version=f"ttabench {metadata.version('ttabench')}")
    top = parser.add_subparsers(required=True)
    for name in _COMMANDS:
        import_module(f"ttabench.cli.{name}").declare(top)
    return parser
