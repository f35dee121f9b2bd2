"""Saying in words which protocol a table's numbers come from."""

import json
from contextlib import suppress
from typing import Any

Record = dict[str, Any]

# The columns in which results must agree to share a table, and what a note calls each.
PROTOCOL = {
    "dataset": "dataset",
    "origin": "origin",
    "data_hash": "data (its domains, severity, samples or content)",
    "model": "model",
    "model_hash": "model weights or code",
    "head": "head",
    "setting": "setting",
    "batch_size": "batch size",
    "images": "image size",
    "normalisation": "normalisation",
    "precision": "precision",
    "protocol": "protocol",
}
_ORIGINS = {"generated": "generated corruptions, not the official set", "user": "own images"}
_PHRASES = {
    "setting.shuffle=True": "seeded order per domain",
    "setting.shuffle=False": "stored order",
    "data.subset=standard": "from the standard 5,000",
    "data.subset=all": "from all 50,000",
    "head.shots=None": "all source images",
}


def caption(records: list[Record]) -> str:
    first = records[0]

    def values(column: str) -> list[Any]:
        return sorted({record[column] for record in records if record.get(column) is not None})

    samples, seeds = values("samples"), values("seed")
    dataset = f" on {first['dataset']}" if first["dataset"] else ""
    origin = f" ({_ORIGINS.get(first['origin'], first['origin'])})" if first["origin"] else ""
    facts = [
        ("model {}", first["model"]),
        ("{} head", first["head"] if first["head"] != "linear" else None),
        ("{} setting", first["setting"]),
        ("severity {}", "/".join(map(str, values("severity")))),
        ("{} images per domain", " to ".join(f"{count:,}" for count in sorted({*samples[:1], *samples[-1:]}))),
        ("batch {}", first["batch_size"]),
        ("mean of seeds {}" if len(seeds) > 1 else "seed {}", ", ".join(map(str, seeds))),
        ("images {}", first["images"]),
        ("normalisation {}", first["normalisation"]),
        ("{}", first["precision"]),
        *(("{}", _phrase(f"{name}={value}", first)) for name, value in _protocol(first).items()),
    ]
    stated = "; ".join(template.format(value) for template, value in facts if value)
    return f"Error (%){dataset}{origin}{': ' * bool(stated)}{stated}."


def _phrase(option: str, record: Record) -> str:
    is_moot = option.startswith("data.subset=") and record["origin"] == "generated"
    return "" if is_moot else _PHRASES.get(option, option)


def differences(groups: list[list[Record]]) -> str:
    """The fields in which these tables' protocols differ."""
    firsts = [group[0] for group in groups]
    names = [name for column, name in PROTOCOL.items() if len({first[column] for first in firsts}) > 1]
    chosen = [_protocol(first) for first in firsts]
    keys = dict.fromkeys(key for each in chosen for key in each)
    options = [key for key in keys if len({str(each.get(key)) for each in chosen}) > 1]
    return ", ".join([name for name in names if name != "protocol"] + options)


def _protocol(record: Record) -> dict[str, Any]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(record["protocol"] or "{}"))
    return {"protocol": record["protocol"]}  # someone else's file may put anything there
