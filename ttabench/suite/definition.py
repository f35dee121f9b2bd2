"""What a suite says, once it is read."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ttabench.errors import blame
from ttabench.report.spec import Presentation
from ttabench.suite.keys import Options


@dataclass(frozen=True, kw_only=True)
class Suite:
    name: str
    description: str = ""
    dataset: str = ""
    data: Path | None = None
    data_root: Path | None = None
    source: Path | None = None
    domains: list[str] = field(default_factory=list)  # none: all of the dataset's
    severity: list[int] = field(default_factory=list)  # none: the highest
    samples: int | None = None
    model: list[Any] = field(default_factory=list)
    checkpoint: Path | None = None
    head: str | None = None
    setting: list[str] = field(default_factory=lambda: ["continual"])
    batch_size: list[int] = field(default_factory=lambda: [64])
    seeds: list[int] = field(default_factory=lambda: [0])
    methods: list[Any] = field(default_factory=list)
    device: str | None = None
    precision: str = "fp32"
    compile: bool = False
    keep_features: bool = False
    selection: str = ""  # where the options were chosen, if by a search: "held-out" or "test"
    options: Options = field(default_factory=dict)  # the file's
    overrides: Options = field(default_factory=dict)  # the user's
    methods_chosen: bool = False
    label: str = ""  # of its methods' rows
    report: Presentation = field(default_factory=Presentation)
    origins: dict[str, str] = field(default_factory=dict)  # the file and line of each key and option
    written: "Suite | None" = None  # this leaf without the flags
    changes: tuple[str, ...] = ()  # how the flags alter the protocol
    parts: tuple["Suite", ...] = ()

    @property
    def leaves(self) -> tuple["Suite", ...]:
        """The plain suites that make up this one, each with one dataset and one model. Only they decide what runs."""
        return self.parts or (self,)

    @property
    def is_a_papers(self) -> bool:
        """Those are the built-in suites in a paper's folder. A file's name has no folder."""
        return "/" in self.name

    def at(self, key: str) -> AbstractContextManager[None]:
        """Begin any error inside with the file and the line of this key or option."""
        return blame(self.origins[key]) if self.origins.get(key) else nullcontext()
