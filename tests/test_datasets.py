"""Every standard dataset through the command line. The oracle makes no error unless a label is wrong."""

from pathlib import Path

import miniatures
import pytest
from miniatures import OUTPUTS, STREETS, build


def run(cli, dataset, more="", model=None):
    oracle = model or ("scene_oracle" if dataset in STREETS else "oracle")
    lines = [f"dataset: {dataset}", "methods: source", f"options: {{model.classes: {OUTPUTS[dataset]}}}"]
    Path("suite.yaml").write_text("\n".join(lines))
    more += {"mapillary": " --set data.height=32", "imagenette": " --domains clean,pixelate"}.get(dataset, "")
    return cli(f"run --suite suite.yaml --data-root data --model {miniatures.__file__}:{oracle} {more}")


@pytest.mark.parametrize("dataset", OUTPUTS)
def test_oracle(dataset, cli):
    build(dataset, "data")
    rows = run(cli, dataset).rows()
    assert set(rows.error) == {0}
    assert cli(f"data verify {dataset} --data-root data").code == 0
