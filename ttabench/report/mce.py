"""The mean corruption error of Hendrycks and Dietterich (ICLR 2019), which needs all five severities."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ttabench.report.layouts import Sheet
from ttabench.report.model import SHORT, Table
from ttabench.report.result import Result, grouped
from ttabench.report.spec import Presentation
from ttabench.report.table import MEAN, build_table

# AlexNet's errors on ImageNet-C, averaged over the severities, in the standard order of the corruptions.
_ERRORS = [88.6428, 89.4468, 92.2640, 81.9880, 82.6268, 78.5948, 79.8360, 86.6816]
_ERRORS += [82.6572, 81.9324, 56.4592, 85.3204, 64.6056, 71.7840, 60.6500]
_ALEXNET = dict(zip(SHORT, _ERRORS, strict=True))
_SEVERITIES = {1, 2, 3, 4, 5}


def mce_tables(results: list[Result]) -> Iterator[Table]:
    """One for each ImageNet-C protocol that was run at every severity, on every corruption."""
    fitting = [result for result in results if _is_candidate(result)]
    for same in grouped(fitting, lambda each: (each.key_without("severity"), each.rows[0]["samples"])).values():
        slots = {(row["domain"], row["severity"]) for result in same for row in result.rows}
        versions = grouped(same, lambda result: result.rows[0]["severity"] if result.columns["data_hash"] else None)
        is_one_stream = all(len({each.columns["data_hash"] for each in own}) == 1 for own in versions.values())
        if is_one_stream and slots >= {(name, severity) for name in _ALEXNET for severity in _SEVERITIES}:
            runs = grouped(same, lambda result: (result.method, result.columns["options"], result.seed)).values()
            table = build_table(Sheet("domain", [_normalised(own) for own in runs]), Presentation(), "error")
            table.caption = table.caption.replace(
                "Error (%)", "Corruption error (% of AlexNet's, severities 1 to 5)", 1
            )
            table.columns[table.columns.index(MEAN)], table.metric = "mCE", "mce"
            yield table


def _is_candidate(result: Result) -> bool:
    """A stream that passes through the severities, or through the corruptions twice, is another measure."""
    slots = [(row["domain"], row["severity"]) for row in result.rows]
    is_imagenetc = re.sub(r"[\W_]", "", result.columns["dataset"].lower()) in ("imagenetc", "")
    is_plain = len(set(slots)) == len(slots) and result.scored is result.rows and result.columns["setting"] != "gradual"
    return is_imagenetc and is_plain and {name for name, _ in slots} & _ALEXNET.keys() != set()


def _normalised(runs: list[Result]) -> Result:
    by_domain = grouped(
        (row for run in runs for row in run.rows if row["severity"] in _SEVERITIES), lambda r: r["domain"]
    )
    rows = []
    for name, alexnet in _ALEXNET.items():
        own = by_domain.get(name, [])
        if bad := [row for row in own if row["status"] != "ok" or row["error"] is None]:
            rows.append(bad[0] | {"severity": None})
        elif len(own) == len(_SEVERITIES):
            error = 100 * sum(row["error"] for row in own) / len(own) / alexnet
            rows.append(own[0] | {"severity": None, "error": error})
    longest = max(runs, key=lambda run: len(run.variant))
    gap = "missing" * (len(rows) < len(_ALEXNET))
    return replace(longest, columns=longest.columns | {"data_hash": ""}, rows=rows, gap=gap, section="")
