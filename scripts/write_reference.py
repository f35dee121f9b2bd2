"""Print docs/reference.md, from the methods themselves: python scripts/write_reference.py > docs/reference.md"""

import inspect
from collections.abc import Iterator
from typing import Any

from ttabench import options
from ttabench.registry import METHODS

INTRODUCTION = """\
# Method reference

<!-- Written by scripts/write_reference.py -->

"Checked against" means that the method gives that code's outputs on a tiny network, batch by batch, in `tests/traces`.
The defaults are for ImageNet. [Presets](writing-a-method.md#options) replace them for other data and models.
Names compose, as in `eta+membn` or `tent+membn+pbrs`: a loss, then
[a normaliser and a wrapper](writing-a-method.md#composition).

Where a method's authors published no setting for CIFAR or for ViTs, the presets take that of the AWS paper or of
mariodoebler/test-time-adaptation, or else the defaults stand.
Your own images (`--data`) get the presets for the model only.
"""


def spelt(value: Any) -> str:
    if inspect.isfunction(value):
        return str(value.__doc__)
    if isinstance(value, bool | None):
        return {True: "true", False: "false", None: "null"}[value]
    return f"{value:g}" if isinstance(value, float) else str(value)


def section(name: str) -> Iterator[str]:
    method = METHODS.load(name)
    yield f"## {name}"
    yield inspect.cleandoc(method.__doc__)
    if citation := inspect.getdoc(inspect.getmodule(method)):
        yield citation
    yield f"Standing: {method.standing}.{' Needs source data.' * options.takes(method, 'source')}"
    if hasattr(method, "caveat"):
        yield method.caveat
    if declared := options.declared(method):
        rows = [f"| `{key}` | {spelt(each.default)} | {options.wording(each.hint)} |" for key, each in declared.items()]
        yield "\n".join(["| Option | Default | Takes |", "|---|---|---|", *rows])
    presets = {words or "any": chosen for words, chosen in getattr(method, "presets", {}).items()}
    if hasattr(method, "partner_presets"):
        presets["the loss before it"] = method.partner_presets
    if presets:
        rows = [
            f"| {words} | {'; '.join(f'`{key}` {spelt(value)}' for key, value in chosen.items())} |"
            for words, chosen in presets.items()
        ]
        yield "\n".join(["| Preset for | Sets |", "|---|---|", *rows])


if __name__ == "__main__":
    print(INTRODUCTION, "\n\n".join(part for name in METHODS.entries() for part in section(name)), sep="\n")
