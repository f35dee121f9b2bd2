"""Each method gives the outputs of its reference code, batch by batch."""

import json

import numpy as np
import pytest
import torch
from conftest import TRACES, trace_model

import ttabench


@pytest.mark.parametrize("path", sorted(TRACES.glob("cases/*.json")), ids=lambda path: path.stem)
def test_trace(path, stream, source):
    case = json.loads(path.read_text())
    model = trace_model(case["model"])
    if case["head"] == "prototype":
        model = ttabench.prototype_classifier(model, source)
    method = ttabench.create(case["method"], model, source=source, **case["options"])
    outputs = torch.cat([method(batch) for batch in stream.split(case["batch_size"])])
    if case["output"] == "probabilities":
        outputs = outputs.softmax(1)
    np.testing.assert_allclose(outputs, np.load(path.with_suffix(".npy")), rtol=0, atol=case["tolerance"])
