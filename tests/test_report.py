import csv
import io
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import write_images

CLEAN = "method,domain,error\nsource,snow,50\nsource,fog,30\ntent,snow,20.5\ntent,fog,31.5\n"


@pytest.fixture
def report(cli):
    def of(text, format="markdown"):
        Path("theirs.csv").write_bytes(text.encode())
        return cli(f"report theirs.csv --format {format}")

    return of


def grid(outcome):
    assert outcome.code == 0, outcome.err
    lines = [line for line in outcome.out.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


def test_the_main_table(report):
    assert grid(report(CLEAN)) == [
        ["Method", "Snow", "Fog", "Mean", "Gain"],
        ["source", "50.0", "**30.0**", "40.0", "0.0"],
        ["tent", "**20.5**", "31.5", "**26.0**", "**14.0**"],
    ]
    assert r"tent & \textbf{20.5} & 31.5 & \textbf{26.0} & \textbf{14.0} \\" in report(CLEAN, "latex").out


def test_the_best_is_bold_in_a_terminal(report, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    shown = report(CLEAN, "table").out
    assert "\x1b[1m20.5" in shown and "\x1b[1m31.5" not in shown


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("tent,fog", "Tent,FOG"),
        "Our results,,\n,,\n" + CLEAN.replace("method,domain,error", "Method,Domain,ERROR") + ",,\n",
    ],
)
def test_files_as_spreadsheets_save_them(text, report):
    assert report(text).out == report(CLEAN).out != ""


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("method,accuracy\n", ["method, domain, error"]),
        ("method,domain,error\n", ["no results"]),
        (CLEAN + "aws,fog,low\n", ["line 6", "'low'"]),
        (CLEAN + "aws,fog,120\n", ["line 6", "not a percentage"]),
        (CLEAN + "aws,fog,12,5\n", ["line 6", "more cells"]),
        (CLEAN + "tent,fog,3\n", ["2 different errors", "seed"]),
        ("format,run,method,domain,error\n2,a,tent,fog,1\n", ["format 2"]),
    ],
)
def test_bad_files(text, words, report):
    report(text).refused(*words)


def test_a_missing_cell_gives_no_mean_and_a_worse_method_is_marked(report):
    rows = grid(report(CLEAN + "partial,snow,1\nbad,snow,90\nbad,fog,90\n"))
    assert rows[3:] == [["partial", "**1.0**", "-", "-", "-"], ["bad !", "90.0", "90.0", "90.0", "-50.0"]]


def test_gains_compare_the_same_seeds(report):
    outcome = report("method,seed,domain,error\nsource,0,fog,50\nsource,1,fog,70\ntent,1,fog,60\n")
    assert grid(outcome)[2] == ["tent", "**60.0**", "**60.0**", "**10.0**"] and "tent has only seed 1" in outcome.out


def test_protocols_are_never_pooled(cli):
    for flags in ("", "--setting single", "--samples 20", "--set setting.shuffle=false"):
        assert cli(f"run --methods source --domains fog --samples 10 {flags}").code == 0
    shown = cli("report results --format markdown").out
    assert shown.count("| Method") == 4
    assert "differ in data (its domains, severity, samples or content), setting, setting.shuffle." in shown


def test_rows_name_only_the_options_that_differ(cli):
    outcome = cli("run --methods tent --domains fog --samples 10 --set tent.lr=0.1,0.2 --format markdown")
    assert [row[0].removesuffix(" !") for row in grid(outcome)[1:]] == ["source", "tent lr=0.1", "tent lr=0.2"]


def test_names_stay_text(report):
    text = 'method,domain,error\n"=cmd|x_1 <b>[red]\\input{a}%",@sum,1\n'
    assert (
        r"=cmd\textbar{}x\_1 \textless{}b\textgreater{}{[}red{]}\textbackslash{}input\{a\}\%"
        in report(text, "latex").out
    )
    assert r"=cmd\|x_1 \<b\>\[red\]\\input{a}%" in report(text).out
    assert "[red]" in report(text, "table").out
    head, row = csv.reader(io.StringIO(report(text, "csv").out))
    assert head[1] == "'@sum" and row[0].startswith("'=cmd")


def test_a_domains_name_stays_text_in_the_results(cli):
    write_images("own/=1+1", {"0": 0})
    assert cli("run --data own --model models.py:oracle --methods source").rows().domain[0] == "'=1+1"
    assert grid(cli("report results --format markdown"))[0][1] == "=1+1"


@pytest.mark.parametrize("width", [40, 80, 200])
def test_the_table_fits_the_terminal_and_loses_nothing(width, report, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    lines = [f"a_method_with_a_rather_long_name,domain{number},{number}.5" for number in range(50, 70)]
    shown = report("\n".join(["method,domain,error", *lines]), "table").out
    assert max(map(len, shown.splitlines())) <= width and all(f"{number}.5" in shown for number in range(50, 70))


def test_report_needs_no_torch():
    Path("theirs.csv").write_text(CLEAN)
    program = "import sys; from ttabench.cli import main; main(['report', 'theirs.csv']); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).endswith("False\n")
