"""Set each row of a suite's table against one of them, with a 95% interval over the test images.

An image's error is its mean over the domains and seeds, which must all show the same images. The interval is Student's,
from the differences image by image. It needs the runs' predictions, and says nothing of other seeds.
"""

import argparse
import csv
import sys
from pathlib import Path

import pandas as pd
from scipy.stats import ttest_rel

from ttabench.report.build import stored_report
from ttabench.report.plots import predictions
from ttabench.report.result import Result, grouped
from ttabench.suite.loading import load_suite


def error_by_image(results: list[Result]) -> pd.Series:
    stretches = []
    for result in results:
        if result.status != "ok":
            sys.exit(f"A run of {result.label} is {result.status}.")
        for position in predictions.positions(result):
            if not (arrays := predictions.read(result, position, "sample", "label", "prediction")):
                sys.exit(f"{result.folder} lacks its predictions.")
            stretches.append(pd.Series(100.0 * (arrays[1] != arrays[2]), arrays[0]))
    return pd.concat(stretches).groupby(level=0).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("suite")
    parser.add_argument("against", nargs="+", help="the labels of the rows to compare with")
    given = parser.parse_args()

    suite = load_suite(given.suite, {}, runnable=False)
    results = stored_report([given.out], suite.report, suite, with_published=False).results
    writer = csv.writer(sys.stdout, delimiter="\t", lineterminator="\n")
    writer.writerow(["setting", "batch_size", "row", "against", "images", "difference", "low", "high"])
    for place, same in grouped(results, lambda each: (each.columns["setting"], each.columns["batch_size"])).items():
        errors = {label: error_by_image(own) for label, own in grouped(same, lambda each: each.label).items()}
        for against in given.against:
            for label in (label for label in errors if label != against):
                ours, theirs = errors[label].align(errors[against])
                figures = (ours - theirs).mean(skipna=False), *ttest_rel(ours, theirs).confidence_interval()
                writer.writerow([*place, label, against, len(ours), *(f"{figure:.2f}" for figure in figures)])


if __name__ == "__main__":
    main()
