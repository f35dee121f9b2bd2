"""The commands and their flags. Values stay text here: the suite's converter types them, as it does a file's."""

from argparse import ArgumentParser
from importlib import metadata
from pathlib import Path
from typing import Any, NoReturn

from ttabench.cli import commands

_FORMATS = ["table", "markdown", "latex", "csv"]
_SETS = ["imagenetc", "cifar10c", "cifar100c"]


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"ttabench: error: {message}. See `{self.prog} --help`.\n")


def build_parser() -> ArgumentParser:
    parser = _Parser(prog="ttabench", description="A benchmark suite for test-time adaptation.")
    parser.add_argument("--version", action="version", version=f"ttabench {metadata.version('ttabench')}")
    top = parser.add_subparsers(required=True)

    run = _command(
        top, "run", commands.run, "Run a suite and print its table. Lists of values, with commas, are swept."
    )
    run("--suite", metavar="NAME|FILE.yaml", help="default: demo, or folder if --data is given")
    run("--methods", action="append", metavar="LIST", help="such as aws,tent+membn,./mine.py:Mine; source always runs")
    run("--model", metavar="LIST", help="each a NAME, timm:NAME or FILE.py:FUNCTION")
    run("--checkpoint", metavar="FILE", help="weights for the model")
    run("--head", metavar="linear|prototype", help="default: linear, or prototype if the model has no head")
    run("--data-root", metavar="DIR", help="where the standard datasets are; default: $TTABENCH_DATA")
    run("--data", metavar="DIR", help="your own images, in DIR/<domain>/<class>/<images>")
    run("--source", metavar="DIR", help="clean images in class folders, for prototypes and methods that need them")
    run("--setting", metavar="LIST", help="such as continual or single")
    run("--domains", metavar="LIST", help="the stream's domains, in order")
    run("--severity", metavar="LIST", help="default: 5")
    run("--samples", metavar="N", help="images per domain, spread over the classes")
    run("--batch-size", metavar="LIST")
    run("--seeds", metavar="LIST")
    run(
        "--set",
        dest="assignments",
        action="append",
        default=[],
        metavar="OWNER.OPTION=LIST",
        help="such as tent.lr=1e-3",
    )
    run("--device", help="such as cpu or cuda:1; default: cuda if there is one")
    run("--precision", metavar="fp32|tf32|bf16", help="default: fp32")
    run("--out", type=Path, default=Path("results"), metavar="DIR", help="default: results")
    run("--format", choices=_FORMATS, default="table")

    report = _command(top, "report", commands.report, "Print the tables of stored results.")
    report("paths", nargs="+", type=Path, metavar="PATH", help="CSV files, or folders of them")
    report("--suite", metavar="NAME", help="only the runs that this suite made")
    report("--format", choices=_FORMATS, default="table")

    listing = _command(top, "list", commands.list_entries, "List what is available.")
    listing("kind", choices=["methods", "suites", "models", "datasets", "settings"])

    check = _command(top, "check", commands.check, "Check, on tiny models, that methods behave as a method must.")
    check("methods", metavar="METHODS", help="such as tent+membn,./mine.py:Mine")
    check("--set", dest="assignments", action="append", default=[], metavar="OWNER.OPTION=VALUE")

    data = top.add_parser("data", help="Download or generate datasets.").add_subparsers(required=True)
    fetch = _command(data, "fetch", commands.fetch, "Download an official dataset.")
    fetch("dataset", choices=_SETS)
    fetch("--data-root", type=Path, metavar="DIR", help="default: $TTABENCH_DATA")

    corrupt = _command(data, "corrupt", commands.corrupt, "Generate a corruption set from clean images.")
    corrupt("clean", type=Path, metavar="CLEAN_DIR", help="images in class folders, or a tar archive of them")
    corrupt("root", type=Path, metavar="DATA_ROOT", help="the set's folder is made in here")
    corrupt("--like", required=True, choices=_SETS, help="whose layout, image size and constants to use")
    corrupt("--domains", metavar="LIST", help="default: all 15 corruptions")
    corrupt("--severity", metavar="LIST", help="imagenetc only; default: all five")
    corrupt("--samples", metavar="N", help="use only this many images, spread over the classes")
    corrupt("--seed", default="0", metavar="N")
    corrupt("--frost-photos", type=Path, metavar="DIR", help="photos of frost, in place of the drawn ones")
    return parser


def _command(group: Any, name: str, function: Any, summary: str) -> Any:
    parser = group.add_parser(name, help=summary, description=summary)
    parser.set_defaults(command=function)
    return parser.add_argument
