"""`ttabench check`."""

import sys
from contextlib import redirect_stdout
from typing import Any

from ttabench.cli.flags import command, read_assignments


def declare(top: Any) -> None:
    flag = command(top, "check", check, "Check, on tiny models, that methods behave as a method must.")
    flag("methods", metavar="METHODS", help="such as tent+membn,./mine.py:Mine")
    flag("--set", dest="assignments", action="append", default=[], metavar="OWNER.OPTION=VALUE")


def check(methods: str, assignments: list[str]) -> int:
    from ttabench.suite.keys import split_list
    from ttabench.testing import check_method

    given, faults = read_assignments(assignments), 0
    for method in split_list(methods):
        with redirect_stdout(sys.stderr):
            verdict = check_method(method, **given)
        print(verdict)
        faults += len(verdict.faults)
    return 1 if faults else 0
