"""`ttabench tune`."""

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from ttabench.cli.flags import command
from ttabench.cli.run import declare_spread, declare_suite, read_spread, read_suite
from ttabench.errors import InputError, blame
from ttabench.options import between, convert

_Budget: Any = Annotated[int, between(2, 1000)]


def declare(top: Any) -> None:
    summary = "Search each method's options with the same budget, and write the winners as a suite."
    flag = command(top, "tune", tune, summary)
    declare_suite(flag)
    flag("--select", choices=["held-out", "test"], default="held-out", help="default: the four held-out corruptions")
    flag("--held-out", metavar="LIST", help="select on these domains instead, and test on the others")
    flag("--budget", metavar="N", help="candidates for each method; default: as many as --set lists, or else 7 rates")
    flag("--save", type=Path, metavar="FILE.yaml", help="default: OUT/SUITE-held-out.yaml or OUT/SUITE-test.yaml")
    flag("--out", type=Path, default=Path("results"), metavar="DIR", help="default: results")
    declare_spread(flag)


def tune(select: str, held_out: str | None, budget: str | None, save: Path | None, out: Path, **flags: Any) -> int:
    from ttabench.suite.keys import split_list

    if held_out is not None and select == "test":
        raise InputError("Give either --held-out or --select test.")
    with blame("--budget"):
        size = convert(budget, _Budget | None)
    with blame("--held-out"):
        judges = [] if held_out is None else list(dict.fromkeys(split_list(held_out.lower())))
    spread, suite, out = read_spread(flags), read_suite(flags), out.expanduser()
    save = (save or out / f"{suite.name.replace('/', '-')}-{select}.yaml").expanduser()

    from ttabench.cli.allocator import freeze_imports
    from ttabench.tuning.searches import plan_searches
    from ttabench.tuning.verdicts import describe, judge
    from ttabench.tuning.winners import check_target, write_winners

    check_target(save)
    freeze_imports()
    with redirect_stdout(sys.stderr):  # whatever a plugin prints must not end up in the table
        verdicts, failures = judge(suite, plan_searches(suite, select == "test", judges, size), out, spread)
    if any(score.fault == "missing" for verdict in verdicts for score in verdict.scores):
        notes = ["Other shards have runs left. When they are done, run this again without --shard to select."]
    else:
        print(describe(verdicts))
        losers = dict.fromkeys(verdict.search.name for verdict in verdicts if verdict.winner is None)
        failures += [f"Every candidate of {name} diverged or failed, so it is left out there." for name in losers]
        notes = []
        if any(verdict.search.varied and verdict.winner for verdict in verdicts):
            write_winners(verdicts, select, save)
            notes = [f"Run the winners with: ttabench run --suite {shlex.quote(str(save))}"]
    print(*failures, *notes, sep="\n", file=sys.stderr)
    return 1 if failures else 0
