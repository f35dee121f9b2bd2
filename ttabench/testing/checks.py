"""The checks themselves."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from ttabench.compose import Composition
from ttabench.errors import InputError, Unsupported, describe
from ttabench.identity import model_digest
from ttabench.models.traits import model_tags
from ttabench.protocols import Method
from ttabench.seeding import seed_everything
from ttabench.speed.working import working_copy
from ttabench.testing import miniatures

# A batch of one and a short batch, each with more to follow: their harm often shows only in the next.
_BATCHES = (8, 8, 1, 8, 3, 8)


@dataclass
class Verdict:
    method: str
    passed: list[str] = field(default_factory=list)  # the models
    refused: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        sections = {"ok": self.passed, "n/a": self.refused, "FAIL": self.faults}
        lines = [f"  {word:4}  {line}" for word, section in sections.items() for line in section]
        return "\n".join([f"{self.method}: {'fails' if self.faults else 'conforms'}", *lines])


class _Fault(Exception):
    pass


def assert_conforms(method: str | type, /, **options: Any) -> None:
    """For a plugin's own tests."""
    if (verdict := check_method(method, **options)).faults:
        raise AssertionError(str(verdict))


def check_method(method: str | type, /, **options: Any) -> Verdict:
    """Try a method on each tiny model that it accepts. Its `check_options` come before the `options` given here."""
    composition = Composition.parse(method, host="tent")
    given = composition.route(options)
    for part in composition.parts:
        given[part.name] = getattr(part.build, "check_options", {}) | given[part.name]
    verdict, source = Verdict(composition.name), miniatures.source_data()
    for name, model in miniatures.models():
        values = composition.resolve(given, {"imagenet", *model_tags(model)})

        def build(model: nn.Module = model, values: Any = values) -> Method:
            seed_everything(0)
            return composition.build(working_copy(model), values, source)

        try:
            before = model_digest(model), copy.deepcopy(source.tensors)
            faults = list(_faults(build))
            if model_digest(model) != before[0] or not all(map(torch.equal, source.tensors, before[1])):
                faults.append("it changed the source model or the source data")
        except Unsupported as error:
            verdict.refused.append(f"{name}: {error}")
            continue
        except InputError:
            raise
        except Exception as error:
            faults = [str(error) if isinstance(error, _Fault) else f"it could not be built: {describe(error)}"]
        verdict.faults += [f"{name}: {fault}" for fault in faults]
        verdict.passed += [name] * (not faults)
    if not verdict.passed and not verdict.faults:
        verdict.faults.append("it refuses every model, so nothing was checked")
    return verdict


def _faults(build: Callable[[], Method]) -> Iterator[str]:
    expected = _outputs(build(), _BATCHES)
    if not torch.equal(_outputs(build(), _BATCHES), expected):
        yield "the same seed gave another result: it has its own random numbers, or state that outlives it"
        return
    waiting, other = build(), build()
    _outputs(other, (1, 1, 8), first_seed=100)  # which also starts a stream with a batch of one
    if not torch.equal(_outputs(waiting, _BATCHES), expected):
        yield "running one instance changed another's result: they share state"


def _outputs(method: Method, sizes: Sequence[int], first_seed: int = 1) -> Tensor:
    seed_everything(0)
    outputs = []
    for step, size in enumerate(sizes):
        images, where = miniatures.images(size, first_seed + step), f"batch {step + 1} of sizes {list(sizes)}"
        try:
            logits = method(given := images.clone())
        except Exception as error:
            raise _Fault(f"{where} raised {describe(error)}") from error
        if not isinstance(logits, Tensor) or logits.shape != (size, miniatures.CLASSES):
            found = list(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise _Fault(f"{where} gave {found}, not logits of shape {[size, miniatures.CLASSES]}")
        if not logits.isfinite().all():
            raise _Fault(f"{where} gave logits that are not finite")
        if not torch.equal(given, images):
            raise _Fault(f"{where} had its images changed in place")
        outputs.append(logits.detach().clone())
    return torch.cat(outputs)
