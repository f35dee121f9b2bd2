"""One cell of a suite's grid, and all that identifies it."""

import json
import platform
import re
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from ttabench.compose import Composition, Values
from ttabench.devices import device_model
from ttabench.identity import code_digest, method_digest, tensor_digest
from ttabench.models.traits import input_normalisation
from ttabench.protocols import Method
from ttabench.results import FORMAT
from ttabench.setups import Order, Subject
from ttabench.storage import digest, file_digest
from ttabench.suite import Suite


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

    def build_method(self) -> Method:
        return self.method.build(self.subject.model(self.device), self.values, self.subject.source, self.device)

    @cached_property
    def description(self) -> dict[str, Any]:
        """The columns that all of this run's rows share, but for its id and its suite."""
        subject, data = self.subject, self.subject.data
        scopes = {"data": data.options, "setting": self.order.options, "head": subject.head_options}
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
            "uses_source": self.method.uses_source and subject.source is not None,
            "caveat": self.method.caveat,
        }

    @cached_property
    def hashes(self) -> dict[str, Any]:
        source = self.subject.source
        is_live = not all(isinstance(model, str) for model in self.suite.model)
        files = [value for value in self.method.flatten(self.values).values() if isinstance(value, Path)]
        return {
            "weights": self.subject.digest,
            # A module from Python may depend on the program's variables, which only its outputs show.
            "model_outputs": tensor_digest(self.subject.example_logits) if is_live else None,
            "data": self.subject.data.fingerprint,
            "sample_order": self.order.digest,
            "source_data": source.fingerprint if source and self.method.uses_source else None,
            "option_files": [file_digest(path) for path in files if path.is_file()],
            "method_source": method_digest(*(part.build for part in self.method.parts)),
            "ttabench_source": code_digest(),
        }

    @cached_property
    def id(self) -> str:
        return digest(self.description, self.hashes, _versions(), torch.device(self.device).type)[:16]

    def folder(self, out: Path) -> Path:
        return out / re.sub(r"[^\w+-]+", "_", f"{self.description['dataset']}-{self.method.name}-{self.id}")

    @property
    def columns(self) -> dict[str, Any]:
        return {"run": self.id, "suite": self.suite.name, **self.description}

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
            "threads": torch.get_num_threads(),
        }


def _json(values: dict[str, Any]) -> str:
    return json.dumps(values, default=lambda value: getattr(value, "__qualname__", None) or str(value))


@cache
def _versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in ("ttabench", "torch", "torchvision", "timm", "numpy", "pillow")}
