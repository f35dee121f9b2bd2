"""The parts of MemBN that no trace covers."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import ttabench

EPS = 1e-5
MEMORY_ONLY = {"weighting": "constant", "source_weight": 0}


def noise(seed, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def standardised(x, mean, variance):
    return (x - mean[:, None, None]) / (variance[:, None, None] + EPS) ** 0.5


def moments(x):
    return x.mean((0, 2, 3)), x.var((0, 2, 3), correction=0)


def test_all_weight_on_the_source_is_the_unadapted_model(resnet, stream):
    method = ttabench.create("membn", resnet, weighting="constant", source_weight=1)
    for images in stream[:24].split(8):
        torch.testing.assert_close(method(images), resnet(images))


def test_a_memory_of_one_is_tbn(resnet, stream):
    method, tbn = ttabench.create("membn", resnet, memory_size=1, **MEMORY_ONLY), ttabench.create("tbn", resnet)
    for images in stream[:48].split(16):
        torch.testing.assert_close(method(images), tbn(images), atol=1e-4, rtol=0)


@given(size=st.integers(1, 6), count=st.integers(1, 9), batch=st.integers(1, 4))
def test_the_memory_pools_its_batches(size, count, batch):
    method = ttabench.create("membn", nn.BatchNorm2d(3), memory_size=size, shift_threshold=None, **MEMORY_ONLY)
    batches = [noise(step, batch, 3, 4, 4) + step for step in range(count)]
    last = [method(x) for x in batches][-1]
    torch.testing.assert_close(last, standardised(batches[-1], *moments(torch.cat(batches[-size:]))))


@pytest.mark.parametrize("shift", [lambda x: x + 3, lambda x: (x - x.mean((0, 2, 3), keepdim=True)) * 4])
def test_a_shift_in_mean_or_deviation_empties_the_memory(shift):
    method = ttabench.create("membn", nn.BatchNorm2d(3), **MEMORY_ONLY)
    for step in range(30):
        method(noise(step, 8, 3, 8, 8))
    assert method.counters["shifts_detected"] == 0
    shifted = shift(noise(99, 8, 3, 8, 8))
    torch.testing.assert_close(method(shifted), standardised(shifted, *moments(shifted)))
    assert method.counters["shifts_detected"] == 1


@pytest.mark.parametrize(("before", "size", "fires"), [(10, 128, 0), (11, 128, 1), (3, 4, 0), (4, 4, 1), (5, 1, 0)])
def test_the_shift_test_waits_for_enough_entries(before, size, fires):
    method = ttabench.create("membn", nn.BatchNorm2d(3), memory_size=size)
    for step in range(before):
        method(noise(step, 8, 3, 8, 8))
    method(noise(99, 8, 3, 8, 8) + 50)
    assert method.counters["shifts_detected"] == fires


def test_the_threshold_counts_deviations_of_the_entries_distances():
    levels = np.array([0.0, 1, 3, 4, 7])
    distances = abs(levels - levels.mean())
    limit = levels.mean() + distances.mean() + 10 * distances.std(ddof=1)
    for last, fires in [(limit - 0.01, 0), (limit + 0.01, 1)]:
        method = ttabench.create("membn", nn.BatchNorm1d(1), memory_size=5)
        for level in [*levels, last]:
            method(torch.tensor([[level]], dtype=torch.float))
        assert method.counters["shifts_detected"] == fires


class TwoBranches(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.BatchNorm2d(1), nn.BatchNorm2d(1)

    def forward(self, x):
        return torch.cat([self.first(x[:, :1]), self.second(x[:, 1:])], 1)


def test_a_shift_also_empties_the_layers_already_passed():
    method = ttabench.create("membn", TwoBranches(), **MEMORY_ONLY)
    for step in range(20):
        method(noise(step, 8, 2, 8, 8))
    shifted, after = (noise(seed, 8, 2, 8, 8) + torch.tensor([0, 5]).view(2, 1, 1) for seed in (50, 51))
    method(shifted)
    output = method(after)
    torch.testing.assert_close(output[:, 0], standardised(after, *moments(after))[:, 0])
    torch.testing.assert_close(output[:, 1], standardised(after, *moments(torch.cat([shifted, after])))[:, 1])


def test_identical_batches_are_no_shift():
    method = ttabench.create("membn", nn.BatchNorm2d(3))
    assert all(method(torch.zeros(1, 3, 1, 1)).isfinite().all() for _ in range(20))
    assert method.counters["shifts_detected"] == 0


@pytest.mark.parametrize(("distance", "power"), [("variance", 1), ("std", 0.5)])
@pytest.mark.parametrize("cross_term", [True, False])
def test_the_adaptive_mix(distance, power, cross_term):
    method = ttabench.create("membn", nn.BatchNorm2d(3), gamma=0.7, distance=distance, cross_term=cross_term)
    first, second = 2 * noise(0, 4, 3, 4, 4) + 1, 3 * noise(1, 4, 3, 4, 4) + 2
    method(first)
    (mean, variance), (pooled_mean, pooled_variance) = moments(second), moments(torch.cat([first, second]))
    to_source = mean.norm() + (variance**power - 1).norm()
    to_memory = (mean - pooled_mean).norm() + (variance**power - pooled_variance**power).norm()
    w = (to_memory / (to_source + to_memory)) ** 0.7
    mixed_variance = w + (1 - w) * pooled_variance + cross_term * w * (1 - w) * pooled_mean**2
    torch.testing.assert_close(method(second), standardised(second, (1 - w) * pooled_mean, mixed_variance))


def test_note_weighting_moves_only_beyond_the_noise():
    x = 3 * noise(0, 4, 2, 8, 8) + torch.tensor([0.1, 4]).view(2, 1, 1)
    mean, variance = moments(x)
    expected_mean = torch.tensor([0, mean[1] - 4 * ((1 + EPS) / 64) ** 0.5])
    expected = standardised(x, expected_mean, variance - 4 * (1 + EPS) * (2 / 63) ** 0.5)
    torch.testing.assert_close(ttabench.create("membn", nn.BatchNorm2d(2), weighting="note")(x), expected)


def test_renorm_keeps_the_values_and_gives_tbns_gradient(resnet, stream):
    options = {"memory_size": 1, "lr": 0.01, **MEMORY_ONLY}
    resnet, batches = resnet.double(), stream[:48].double().split(16)
    methods = [ttabench.create("tent+membn", resnet, renorm=renorm, **options) for renorm in (True, False)]
    renormed, detached, tent = (
        torch.stack([method(images) for images in batches])
        for method in (*methods, ttabench.create("tent", resnet, lr=0.01))
    )
    torch.testing.assert_close(renormed, tent)
    torch.testing.assert_close(detached[0], tent[0])
    assert not torch.allclose(detached[1], tent[1], atol=1e-3)
