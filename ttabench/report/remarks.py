"""The notes that a table's layout calls for: what differs between its cells, and what its means are over."""

from collections.abc import Iterator

from ttabench.errors import some
from ttabench.report.caption import differences, facts, wording
from ttabench.report.layouts import Sheet, revisits
from ttabench.report.result import Result, grouped


def remarks(sheet: Sheet, *, timed: bool) -> Iterator[str]:
    made = [result for result in sheet.results if result.rows]
    yield from _protocols(sheet, made)
    yield from option_remarks(sheet, made)
    if any(row["frozen"] for result in made for row in result.rows):
        adapted = dict.fromkeys(row["domain"] for result in made for row in result.rows if not row["frozen"])
        yield f"Only the unseen domains count, predicted with no updates after adapting on {some(adapted, 20)}."
    if sheet.layout == "domain":
        yield from (f"A domain's figure is its mean over the {what}." for what in {*map(revisits, made)} - {""})
    if sources := dict.fromkeys(filter(None, (each.cell["source"] for each in made if each.cell.get("declared")))):
        yield f"Source images are from {some(sources)}."
    if timed:
        yield from device_remarks(made)


def device_remarks(results: list[Result]) -> Iterator[str]:
    if devices := sorted({row["device"] for result in results for row in result.rows} - {""}):
        yield f"Costs were measured on {' and '.join(devices)}{', and so cannot be compared' * (len(devices) > 1)}."


def _protocols(sheet: Sheet, made: list[Result]) -> Iterator[str]:
    """What the caption leaves out, because it differs between sections, columns or rows."""
    varying = {name for name, values in facts(made).items() if len(values) > 1} - {sheet.layout}
    by_column = sheet.layout in ("dataset", "model")
    places = grouped(made, lambda result: (result.section, sheet.columns[result] if by_column else ""))
    usual, exceptions = {}, []
    for place, same in places.items() if varying else ():
        sources = [result for result in same if result.is_source] or same
        keys = {result.key for result in sources}
        own = facts([result for result in same if result.key in keys])
        unsaid = varying - {"setting"} if same[0].columns["setting"] in place[0].split(", ") else varying
        usual[" ".join(filter(None, place))] = {name: values for name, values in own.items() if name in unsaid}
        # A row that is named by the options in which it differs needs no note.
        unusual = (each for each in same if each.key not in keys and not any("." in name for name in each.variant))
        for label, odd in grouped(unusual, lambda each: each.label).items():
            peers = [each for each in sources if each.columns["batch_size"] == odd[0].columns["batch_size"]] or sources
            stated = wording({name: values for name, values in facts(odd).items() if values != own.get(name)})
            fields = differences([peers[0], odd[0]])
            exceptions.append(f"{label} differs from {peers[0].label} in {fields}{f': {stated}' * bool(stated)}.")
    # Each fact is stated once, with all the places that share it.
    triples = [(place, name, tuple(values)) for place, own in usual.items() for name, values in own.items()]
    holders = {fact: [place for place, *_ in same] for fact, same in grouped(triples, lambda each: each[1:]).items()}
    for names, shared in grouped(holders, lambda fact: tuple(holders[fact])).items():
        if stated := wording({name: list(values) for name, values in shared}):
            yield f"{', '.join(names) or 'In this table'}: {stated}."
    yield from exceptions


def option_remarks(sheet: Sheet, made: list[Result]) -> Iterator[str]:
    for (section, label), own in grouped(made, lambda result: (result.section, result.label)).items():
        name = f"{label} ({section})" if section else label
        if own[0].cell.get("searched") and own[0].cell.get("declared"):
            won = {
                sheet.columns.get(each, ""): " ".join(f"{key}={value}" for key, value in each.cell["searched"].items())
                for each in own
                if each.status == "ok"
            }
            choices = [f"{text} at {column}" if column else text for column, text in won.items()]
            yield from [f"Selected for {name}: {', '.join(choices)}."] * bool(won)
        elif sheet.layout != "option" and not own[0].cell.get("declared"):
            every = list({result.columns["options"]: result.options for result in own}.values())
            if names := [key for key in every[0] if len({str(options.get(key)) for options in every}) > 1]:
                yield f"The columns of {name} differ in its {', '.join(names)}."
    overridden = (result.label for result in made if result.cell.get("declared") and result.cell["overridden"])
    if labels := dict.fromkeys(overridden):
        yield f"Overridden, and so not a reproduction: {some(labels, 20)}."
