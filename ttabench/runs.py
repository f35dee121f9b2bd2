"""One cell of a suite's grid, and all that identifies it."""

import json
import platform
import re
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from ttabench.compose import Composition, Values
from ttabench.data.loading import Batch, stream_batches
from ttabench.data.source_data import SourceData
from ttabench.devices import device_model
from ttabench.identity import code_digest, method_digest, tensor_digest
from ttabench.models.traits import input_normalisation
from ttabench.results import FORMAT
from ttabench.setups import Order
from ttabench.storage import digest, file_digest
from ttabench.streams import Stretch
from ttabench.subjects import Subject
from ttabench.suite.definition import Suite


@dataclass(frozen=True, eq=False)
class Run:
    suite: Suite
    subject: Subject
    order: Order
    method: Composition
    values: Values
    batch_size: int
    device: str
    obstacle: str = ""  # why the model cannot carry the method, if it cannot
    cells: list[Any] = field(default_factory=list)  # those of the suite that this run answers

    def batches(self, stretches: Iterable[Stretch]) -> Generator[Batch, None, None]:
        return stream_batches(stretches, self.subject.data.images, self.subject.geometry, self.batch_size, self.device)

    @property
    def source(self) -> SourceData | None:
        return self.subject.source if self.method.uses_source else None

    @cached_property
    def description(self) -> dict[str, Any]:
        """The columns that all of this run's rows share, but for its id and its suite."""
        subject, data = self.subject, self.subject.data
        scopes = {"data": data.options, "setting": self.order.options, "head": subject.head_options}
        scopes["images"] = subject.source_framing
        return {
            "format": FORMAT,
            "dataset": Path(self.suite.dataset).name,
            "model": subject.name,
            "setting": self.order.name,
            "method": self.method.name,
            "options": _json(self.method.flatten(self.values)),
            "batch_size": self.batch_size,
            "seed": self.order.seed,
            "rows": self.order.rows,
            "origin": data.dataset.origin,
            "head": subject.head,
            "images": str(subject.geometry),
            "normalisation": input_normalisation(subject.draft),
            "precision": self.suite.precision,
            "protocol": _json({f"{scope}.{key}": v for scope, chosen in scopes.items() for key, v in chosen.items()}),
            "model_hash": subject.digest[:12],
            "data_hash": data.fingerprint[:12],
            "uses_source": self.source is not None,
            "caveat": self.method.caveat,
        }

    @cached_property
    def hashes(self) -> dict[str, Any]:
        is_live = not all(isinstance(model, str) for model in self.suite.model)
        files = [value for value in self.method.flatten(self.values).values() if isinstance(value, Path)]
        return {
            "weights": self.subject.digest,
            # A module from Python may depend on the program's variables, which only its outputs show.
            "model_outputs": tensor_digest(self.subject.example_logits) if is_live else None,
            "data": self.subject.data.fingerprint,
            "sample_order": self.order.digest,
            "source_data": self.source and self.source.fingerprint,
            "option_files": [file_digest(path) for path in files if path.is_file()],
            "method_source": method_digest(*(part.build for part in self.method.parts)),
            "ttabench_source": code_digest(),
        }

    @cached_property
    def id(self) -> str:
        return digest(self.description, self.hashes, self.code_hash, self.suite.keep_features)[:16]

    @cached_property
    def code_hash(self) -> str:
        """Of what decides the result, is in no other column, and is the same for every seed."""
        hashes = {name: value for name, value in self.hashes.items() if name not in ("sample_order", "weights", "data")}
        return digest(hashes, _versions(), torch.device(self.device).type, self.suite.compile)[:12]

    @cached_property
    def batches_digest(self) -> str:
        """Of the batches and of the arithmetic: a frozen model gives the same outputs in all runs that share it."""
        content = [self.hashes[name] for name in ("data", "sample_order", "model_outputs", "ttabench_source")]
        machine = device_model(self.device), torch.get_num_threads(), _versions()
        return digest(
            content, self.subject.geometry, self.batch_size, self.suite.precision, self.suite.compile, machine
        )

    def folder(self, out: Path) -> Path:
        return out / re.sub(r"[^\w+-]+", "_", f"{self.description['dataset']}-{self.method.name}-{self.id}")

    @property
    def columns(self) -> dict[str, Any]:
        outside = {"suite": self.suite.name, "selection": self.suite.selection, "code_hash": self.code_hash}
        return {"run": self.id, **outside, **self.description}

    @property
    def provenance(self) -> dict[str, Any]:
        return self.columns | {
            "options": self.method.flatten(self.values),
            "protocol": json.loads(self.description["protocol"]),
            "domains": [domain.name for domain in self.subject.data.domains],
            "hashes": self.hashes,
            "versions": {"python": platform.python_version(), **_versions()},
            "device": self.device,
            "device_model": device_model(self.device),
            "compile": self.suite.compile,
            "threads": torch.get_num_threads(),
        }


def _json(values: dict[str, Any]) -> str:
    return json.dumps(values, default=lambda value: getattr(value, "__qualname__", None) or str(value))


@cache
def _versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in ("ttabench", "torch", "torchvision", "timm", "numpy", "pillow")}
