"""Each method gives the outputs of its reference code, batch by batch."""

import json

import numpy as np
import pytest
import torch
from conftest import TRACES, trace_model

import ttabench


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("path", sorted(TRACES.glob("cases/*.json")), ids=lambda path: path.stem)
def test_trace(path, device, stream, source, monkeypatch):
    monkeypatch.setattr("torch.backends.cudnn.allow_tf32", False)  # the references are in float32 throughout
    case = json.loads(path.read_text())
    model = trace_model(case["model"]).to(device)
    if case["head"] == "prototype":
        model = ttabench.prototype_classifier(model, source)
    method = ttabench.create(case["method"], model, source=source, **case["options"])
    outputs = torch.cat([method(batch.to(device)).cpu() for batch in stream.split(case["batch_size"])])
    if case["output"] == "probabilities":
        outputs = outputs.softmax(1)
    np.testing.assert_allclose(outputs, np.load(path.with_suffix(".npy")), rtol=0, atol=case["tolerance"])
