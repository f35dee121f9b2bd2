import csv
import io
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from statistics import stdev

import pytest
from conftest import write_images
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.stats import ttest_rel

from ttabench.report.model import SHORT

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
        CLEAN.replace("error", "Error (%)").replace("20.5", "20.5 %") + "tent,Average,26\n",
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
        ("method;domain;samples;error\ntent;fog;5.000;1,5\n", ["line 2", "5 or 5000"]),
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


def sheet(header, *rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def shown(report, text, flags=""):
    """The cells without their emphasis, and the rest of the output."""
    outcome = report(text, f"markdown {flags}")
    return [[cell.strip("*") for cell in row] for row in grid(outcome)], outcome.out


def test_seeds_give_a_deviation_and_a_paired_interval(report):
    source, tent = [50, 60, 70], [47, 58, 66]
    rows = [(name, seed, "fog", e) for name, own in [("source", source), ("tent", tent)] for seed, e in enumerate(own)]
    low, high = ttest_rel(source, tent).confidence_interval()
    cells, _ = shown(report, sheet("method,seed,domain,error", *rows))
    assert cells[1] == ["source", "60.0±10.0", "60.0±10.0", "0.0"]
    assert cells[2][2:] == [f"57.0±{stdev(tent):.1f}", f"3.0 [{low:.1f}, {high:.1f}]"]
    _, row = csv.DictReader(io.StringIO(report(sheet("method,seed,domain,error", *rows), "csv").out))
    assert [float(row[name]) for name in ("Mean sd", "Gain low")] == pytest.approx([stdev(tent), low], abs=1e-4)


def test_one_diverged_seed_leaves_no_mean(report):
    text = sheet("method,seed,domain,error,status", ("tent", 0, "fog", 10, "ok"), ("tent", 1, "fog", "", "diverged"))
    assert shown(report, text)[0][1] == ["tent", "div", "div", "div"]


def test_seeds_of_an_earlier_version_are_not_pooled_with_a_later_one(report):
    runs = [("a", 0, "old", 1, 90), ("b", 1, "old", 2, 90), ("c", 0, "new", 3, 10)]
    text = sheet("format,method,domain,run,seed,code_hash,finished,error", *((1, "tent", "fog", *run) for run in runs))
    cells, out = shown(report, text)
    assert cells[1][:3] == ["tent", "10.0", "10.0"] and "Left out: 2 earlier run(s)" in out


BY_BATCH = sheet(
    "method,batch_size,domain,error",
    *[(name, size, "fog", e) for name, size, e in [("source", 1, 50), ("source", 64, 50), ("tent", 1, 70)]],
    *[("tent", 64, "fog", 20), ("membn", 64, "fog", 30)],
)


def test_by_batch_size_a_cell_that_is_worse_than_source_is_marked(report):
    assert shown(report, BY_BATCH, "--layout batch_size")[0] == [
        ["Method", "64", "1", "Mean", "Gain"],
        ["source", "50.0", "50.0", "50.0", "0.0"],
        ["tent", "20.0", "70.0!", "45.0", "5.0"],
        ["membn", "30.0", "-", "-", "-"],
    ]


def test_a_run_that_lacks_a_domain_has_no_mean_in_any_layout(report):
    cells, _ = shown(report, BY_BATCH + "tent,64,snow,0\n", "--layout batch_size")
    assert cells[2] == ["tent", "10.0", "-", "-", "-"]


def test_by_option(report):
    rows = [("source", "", "fog", 50), ("tent", '"{""lr"": 1}"', "fog", 60), ("tent", '"{""lr"": 2}"', "fog", 30)]
    assert shown(report, sheet("method,options,domain,error", *rows), "--layout option")[0] == [
        ["Method", "lr=1", "lr=2"],
        ["source", "50.0", "50.0"],
        ["tent", "60.0!", "30.0"],
    ]


def test_model_against_dataset_keeps_protocols_apart(report):
    rows = [(m, d, name, 64, "x", e) for m in "AB" for d in "CD" for name, e in [("source", 50), ("tent", 40)]]
    text = sheet("model,dataset,method,batch_size,domain,error", *rows, ("A", "C", "tent", 1, "x", 99))
    cells, out = shown(report, text, "--layout dataset --metric accuracy")
    assert [row[0] for row in cells] == ["Method", "A", "source", "tent", "B", "source", "tent", "Method", "A", "tent"]
    assert (cells[0][1:], cells[3][1:]) == (["C", "C gain", "D", "D gain"], ["60.0", "10.0"] * 2)
    assert cells[-1] == ["tent", "1.0", ""] and "differ in batch size" in out
    assert shown(report, text, "--layout model")[0][0][1:] == ["A", "A gain", "B", "B gain"]


def test_a_recurring_stream_is_shown_by_round(report):
    text = "method,round,domain,error\ntent,1,a,10\ntent,1,b,14\ntent,2,a,20\ntent,2,b,24\n"
    assert shown(report, text)[0] == [
        ["Method", "Round 1", "Round 2", "Mean", "Gain"],
        ["tent", "12.0", "22.0", "17.0", ""],
    ]
    assert shown(report, text, "--layout domain")[0][1][1:4] == ["15.0", "19.0", "17.0"]


def test_a_gradual_stream_has_its_mean_and_that_of_its_peak(report):
    rows = [("tent", "gradual", n, "fog", level, 9 * level) for n, level in enumerate([1, 2, 3, 4, 5, 4, 3, 2, 1])]
    cells, _ = shown(report, sheet("method,setting,position,domain,severity,error", *rows))
    assert cells == [["Method", "Fog", "Mean", "Gain", "Severity 5"], ["tent", "25.0", "25.0", "", "45.0"]]


def test_only_unseen_domains_count_and_only_adapting_costs(report):
    text = sheet("method,domain,frozen,error,ms_per_image", ("t", "fog", False, 90, 3), ("t", "snow", True, 20, ""))
    cells, out = shown(report, text, "--show time")
    assert cells == [["Method", "Snow", "Mean", "Gain", "ms/image"], ["t", "20.0", "20.0", "", "3.00"]]
    assert "after adapting on fog" in out


def test_a_higher_miou_is_better(report):
    text = sheet("method,domain,error,miou", ("source", "a", 1, 40), ("tbn", "a", 9, 45), ("tent", "a", 0, 30))
    rows = grid(report(text))
    assert rows[2:] == [["tbn", "**45.0**", "**45.0**", "**5.0**"], ["tent !", "30.0", "30.0", "-10.0"]]


def test_costs_are_per_image(report):
    rows = [("t", "a", 1, 2, 30, 1, 100, 1, 1), ("t", "b", 1, 4, 10, 5, 200, 1, 0)]
    text = sheet("method,domain,error,ece,samples,ms_per_image,peak_mb,forwards,backwards", *rows)
    assert shown(report, text, "--show ece,cost")[0][1][5:] == ["3.0", "2.00", "200", "1.0", "0.8"]
    report(text, "table --metric miou").refused("no miou")
    report(text, "table --show tim").refused("Did you mean 'time'")


ALEXNET = [88.6428, 89.4468, 92.264, 81.988, 82.6268, 78.5948, 79.836, 86.6816, 82.6572, 81.9324, 56.4592, 85.3204]
ALEXNET += [64.6056, 71.784, 60.65]


def test_mce_needs_all_five_severities_and_gives_alexnet_100(report):
    rows = [
        (name, domain, level, share * (error + level - 3))
        for name, share in [("alexnet", 1), ("half", 0.5), ("short", 1)]
        for domain, error in zip(SHORT, ALEXNET, strict=True)
        for level in range(1, 6)
    ]
    cells, _ = shown(report, sheet("method,domain,severity,error", *rows[:-1]))
    assert [row[-2] for row in cells[-4:]] == ["mCE", "100.0", "50.0", "-"]
    assert "mCE" not in report(sheet("method,domain,severity,error", *(row for row in rows if row[2] > 1))).out
    assert "mCE" not in report(sheet("dataset,method,domain,severity,error", *(("cifar10c", *row) for row in rows))).out


def test_selection_on_the_test_stream_is_marked_even_on_a_run_that_another_suite_made(cli):
    Path("s.yaml").write_text("include: demo\nmethods: tbn\nselection: test")
    assert "†" not in cli("run --methods tbn --domains fog --samples 10").out
    assert "tbn †" in cli("run --suite s.yaml --domains fog --samples 10").out
    for format in ("table", "markdown", "latex", "csv"):
        assert "selected on the test stream" in cli(f"report results --format {format}").out
    assert "†" in cli("report results --suite s").out


def test_results_of_format_1_still_open(cli):
    folder = Path(__file__).parent / "format1"
    for flags, expected in [("", "all.md"), (f"--suite {folder}/stored.yaml", "suite.md")]:
        outcome = cli(f"report {folder}/results --format markdown {flags}")
        assert grid(outcome) == grid(replace(outcome, out=(folder / expected).read_text(encoding="utf-8")))


@given(st.permutations(CLEAN.splitlines()[1:]), st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n", "\r", "\n\n"]))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
def test_neither_the_order_of_rows_nor_their_separators_change_a_mean(report, lines, separator, end):
    text = end.join(["method,domain,error", *lines]).replace(",", separator)
    assert [row[-2:] for row in shown(report, text)[0][1:]] == [["40.0", "0.0"], ["26.0", "14.0"]]


@pytest.mark.parametrize("metric", ["error", "accuracy"])
def test_a_ranked_table_has_source_first_and_gaps_last(metric, cli):
    Path("theirs.csv").write_text(CLEAN + "half,snow,1\nbad,snow,90\nbad,fog,90\nbest,snow,5\nbest,fog,6\n")
    rows = grid(cli(f"report theirs.csv --ranked --metric {metric} --format markdown"))
    assert [row[0] for row in rows[1:]] == ["source", "best", "tent", "bad !", "half"]


def test_a_folder_that_is_apart_shows_only_alone_or_by_name(cli):
    def methods(path):
        return [row[0] for row in grid(cli(f"report {path} --format markdown"))[1:]]

    Path("results/kept/deep").mkdir(parents=True)
    Path("results/kept/ttabench-apart").touch()
    Path("results/kept/deep/old.csv").write_text(CLEAN)
    assert methods("results") == ["source", "tent"]
    Path("results/new.csv").write_text(CLEAN.replace("tent", "mine"))
    assert (methods("results"), methods("results/kept")) == (["source", "mine"], ["source", "tent"])


def test_a_note_on_missing_seeds_names_its_section(cli):
    Path("two.yaml").write_text(
        "include: demo\nsetting: [continual, single]\ndomains: fog\nsamples: 10\nreport: {title: Two}"
    )
    cli("run --suite two.yaml --methods tbn,tent").rows()
    cli("run --suite two.yaml --methods source --setting single --seeds 1").rows()
    assert "tent, tbn have only seed 0 (single)." in cli("report --suite two.yaml --format markdown").out
