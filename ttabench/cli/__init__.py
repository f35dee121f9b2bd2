"""The command line. Each command imports what it needs, so that `--help` and `list` start at once."""

import io
import os
import sys
from collections.abc import Sequence

from ttabench.cli.allocator import spare_page_faults
from ttabench.cli.parser import build_parser
from ttabench.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 on success, 2 for bad input, and 1 if a run failed."""
    arguments = vars(build_parser().parse_args(argv))
    spare_page_faults()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the locale cannot show must not cost the table
    try:
        return arguments.pop("command")(**arguments)
    except InputError as error:
        print(f"ttabench: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("ttabench: interrupted. What was finished is kept.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
