"""Describing how an object graph differs from what it was, and making the same changes to a twin."""

import inspect
import json
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from types import FunctionType
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from ttabench.blocks import normalisers
from ttabench.hooks import HARNESS_PREFIX
from ttabench.state.code import CODE, Code
from ttabench.state.kinds import CONSTANT, Kind, Unsavable, kind_of, slots
from ttabench.storage import digest

_ATOMS = frozenset([type(None), bool, int, float, str])
_LARGEST_COUNT = 2**48
_ALWAYS_KNOWN = (
    *("builtins", "collections", "functools", "numpy", "random", "types"),
    *("torch", "torch._C", "torch.nn.parameter", "torch.return_types", "torch.storage"),
)
# What a method may pick up as it runs: a defaultdict's factory, or a normaliser.
_ALWAYS_THERE = (list, dict, set, int, float, *filter(inspect.isfunction, vars(normalisers).values()))

# An object's class, facts, children and attributes. A child is an atom, or [the number of another object].
Record = tuple[str, Any, list[Any], dict[str, Any]]


@dataclass
class _Node:
    thing: Any
    kind: Kind
    record: Record


@dataclass(frozen=True)
class Changes:
    origin: str  # the digest of the graph that they apply to
    records: dict[int, Record]  # of the objects that are new or have changed
    memories: dict[int, Tensor]  # the bytes of those that own some


class Origin:
    """All that `roots` reach at this moment, numbered in an order that is the same for every twin.

    Changes are made in place, so whatever shares an object, or a tensor's memory, goes on sharing it.
    """

    def __init__(self, roots: list[Any], plugins: Iterable[Any], device: str) -> None:
        self._roots, self._code, self._device = [roots, *_ALWAYS_THERE], Code(plugins), device
        self._numbers: dict[int, int] = {}
        self._light: dict[int, Any] = {}
        self._heavy: WeakValueDictionary[int, Any] = WeakValueDictionary()  # so that a dropped tensor is freed
        self._texts: list[str] = []
        nodes = self._walk()
        for number, node in nodes.items():
            self._numbers[id(node.thing)] = number
            (self._heavy if isinstance(node.thing, Tensor | torch.UntypedStorage) else self._light)[number] = node.thing
        self._texts = [repr(node.record) for node in nodes.values()]
        self._modules = {*_ALWAYS_KNOWN, *(type(node.thing).__module__ for node in nodes.values())}
        self.digest = digest([_essence(node.record) for node in nodes.values()])

    def is_intact(self) -> bool:
        with suppress(Unsavable):
            return not self.changes().records
        return False

    def changes(self) -> Changes:
        nodes = self._walk()
        changed = {n: node for n, node in nodes.items() if n >= len(self._texts) or repr(node.record) != self._texts[n]}
        memories = {n: memory for n, node in nodes.items() if (memory := node.kind.memory(node.thing)) is not None}
        spans = sorted((str(m.device), m.data_ptr(), m.data_ptr() + len(m)) for m in memories.values() if len(m))
        if any(one[0] == other[0] and one[2] > other[1] for one, other in pairwise(spans)):
            raise Unsavable("memory that a tensor and an array share")
        addresses = {id(node.thing) for node in nodes.values()} | {start for _, start, _ in spans}
        for number, node in changed.items():
            cls, (_, _, children, attributes) = type(node.thing), node.record
            if any(type(value) is int and value in addresses for value in (*children, *attributes.values())):
                raise Unsavable("the address of an object, as id() gives it")
            if any(type(value) is int and abs(value) > _LARGEST_COUNT for value in children):
                raise Unsavable("what seems to be a hash, which another process would not reproduce")
            if isinstance(node.thing, set) and int in map(type, node.thing):
                raise Unsavable("a set of numbers, whose order depends on its history")
            if number >= len(self._texts):
                shares_attributes = id(getattr(node.thing, "__dict__", attributes)) in addresses
                if not node.kind.make or shares_attributes or self._find(node.record[0]) is not cls:
                    raise Unsavable(f"a new object of type {cls.__qualname__}")
            elif isinstance(node.thing, CODE):
                raise Unsavable(f"a global variable or class attribute that {node.thing.__name__} uses")
        records = {number: node.record for number, node in changed.items()}
        return Changes(self.digest, records, {number: memories[number] for number in changed if number in memories})

    def apply(self, records: dict[int, Record], memory: Callable[[int], Tensor]) -> None:
        """Make the changes that a twin described. If this raises an error, the graph is spoilt."""
        things = self._light | dict(self._heavy)

        def get(value: Any) -> Any:
            if not isinstance(value, list):
                return value
            if (number := value[0]) not in things:
                cls = self._find(records[number][0])
                things[number] = use(kind_of(cls).make, cls, number)
            return things[number]

        def use(function: Any, subject: Any, number: int) -> Any:
            _, facts, children, _ = records[number]
            return function(subject, facts, lambda: list(map(get, children)), self._device)

        for number, (_, _, _, attributes) in records.items():  # first, as a key's hash may depend on them
            _set_attributes(get([number]), {name: get(value) for name, value in attributes.items()})
        for number in records:
            if (kind := kind_of(type(things[number]))).fill:
                use(kind.fill, things[number], number)
            if (target := kind.memory(things[number])) is not None and len(target):
                target.copy_(memory(number))
        if json.dumps(self.changes().records) != json.dumps(records):
            raise Unsavable("something that could not be put back as it was")

    def _find(self, name: str) -> Any:
        """The class of a new object. It must come from a module that the graph already used, and run no code."""
        module, _, path = name.replace("builtins:method", "types:MethodType").partition(":")
        with suppress(KeyError, TypeError):
            cls = reduce(lambda owner, part: vars(owner)[part], path.split("."), sys.modules[module])
            is_known = module in self._modules or module.startswith("ttabench.blocks.")
            if is_known and isinstance(cls, type) and not hasattr(cls, "__del__"):
                return cls
        raise Unsavable(f"a new object of type {path}")

    def _walk(self) -> dict[int, _Node]:
        numbers: dict[int, int] = {}
        queue: list[Any] = []

        def refer(thing: Any) -> Any:
            if type(thing) in _ATOMS:
                return thing
            if id(thing) not in numbers:
                old = self._numbers.get(id(thing), -1)
                is_old = old in self._light or self._heavy.get(old) is thing
                numbers[id(thing)] = old if is_old else len(self._texts) + len(queue)
                queue.append(thing)
            return [numbers[id(thing)]]

        nodes = {}
        refer(self._roots)
        for thing in queue:
            cls = type(thing)
            kind = Kind(self._code.read) if isinstance(thing, CODE) else kind_of(cls)
            facts, children = kind.read(thing)
            is_open = isinstance(thing, FunctionType) or not (kind is CONSTANT or isinstance(thing, CODE))
            attributes = {name: refer(value) for name, value in _attributes(thing).items()} if is_open else {}
            if self._code.is_users(cls.__module__):
                refer(cls)
            record = f"{cls.__module__}:{cls.__qualname__}", facts, list(map(refer, children)), attributes
            nodes[numbers[id(thing)]] = _Node(thing, kind, record)
        return nodes


def _attributes(thing: Any) -> dict[str, Any]:
    own = getattr(thing, "__dict__", {})
    found = {name: value for name, value in own.items() if not name.startswith(HARNESS_PREFIX)}
    for name, slot in slots(type(thing)).items():
        with suppress(AttributeError):
            found[name] = slot.__get__(thing)
    return found


def _set_attributes(thing: Any, attributes: dict[str, Any]) -> None:
    if isinstance(thing, CODE):
        raise Unsavable("changed code")
    own = slots(type(thing))
    for name in _attributes(thing).keys() - own.keys():
        del vars(thing)[name]
    for name, value in attributes.items():
        if name in own:
            own[name].__set__(thing, value)
        else:
            vars(thing)[name] = value


def _essence(record: Record) -> Any:
    """What twins must agree in. Their numbers may be clock readings, and their paths the working directory."""
    name, facts, children, attributes = record
    values = (*children, *attributes.values())
    return name, facts, [v for v in values if isinstance(v, list) or (isinstance(v, str) and not v.startswith(os.sep))]
