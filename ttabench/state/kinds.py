"""How each built-in kind of object is taken apart, and put together again without running any of its own code."""

import inspect
import io
import logging
import random
import re
import threading
import types
import weakref
import zlib
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cache, partial
from itertools import chain
from pathlib import PurePath
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ttabench.data.source_data import SourceData
from ttabench.errors import InputError

Content = tuple[Any, Any]  # facts that JSON can hold, and the objects that this one refers to
_by_class: Any = cache  # mypy does not know that classes can be hashed


class Unsavable(InputError):
    """Part of the state cannot be captured for certain. The argument says what."""

    def __str__(self) -> str:
        return f"it holds {self.args[0]}"


@dataclass(frozen=True)
class Kind:
    """`make` and `fill` get the class or the object, the facts, a function for the children, and the run's device."""

    read: Callable[[Any], Content]
    make: Callable[..., Any] | None = None  # without it, the object must have been there from the start
    fill: Callable[..., Any] | None = None  # without it, its content must not change
    memory: Callable[[Any], Tensor | None] = lambda _: None  # the bytes that it owns


@_by_class
def _native(cls: type) -> Any:
    """The nearest ancestor that is not written in Python, and so may hold more than its attributes."""
    immutable = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
    return next(c for c in cls.__mro__ if c.__flags__ & immutable or inspect.isbuiltin(vars(c).get("__new__")))


def _blank(cls: type, *_: Any) -> Any:
    return _native(cls).__new__(cls)


def _read_mapping(mapping: Any) -> Content:
    factory = [mapping.default_factory] if isinstance(mapping, defaultdict) else []
    return None, [*chain.from_iterable(_native(type(mapping)).items(mapping)), *factory]


def _fill_mapping(mapping: Any, _: Any, children: Any, __: str) -> None:
    native, items = _native(type(mapping)), children()
    if isinstance(mapping, defaultdict):
        mapping.default_factory = items.pop()
    native.clear(mapping)
    for key, value in zip(items[::2], items[1::2], strict=True):
        native.__setitem__(mapping, key, value)


def _read_set(members: Any) -> Content:
    if not all(type(member) in (str, int) for member in members):  # twins would walk them in different orders
        raise Unsavable("a set of objects")
    return sorted(members, key=repr), ()


def _read_tensor(tensor: Tensor) -> Content:
    is_plain = type(tensor) in (Tensor, nn.Parameter) and tensor.layout == torch.strided and not tensor.is_quantized
    if not is_plain or tensor.is_conj() or tensor.is_neg() or tensor.is_meta:
        raise Unsavable("a special kind of tensor")
    if tensor.grad_fn or tensor._backward_hooks or tensor._post_accumulate_grad_hooks:
        raise Unsavable("a tensor with a hook, or one that was not detached")
    facts = [tensor.storage_offset(), list(tensor.shape), list(tensor.stride()), tensor.requires_grad]
    return facts, [tensor.untyped_storage(), tensor.dtype, tensor.grad]


def _make_tensor(cls: type, facts: Any, children: Any, _: str) -> Tensor:
    storage, dtype, _ = children()
    values = torch.empty(0, dtype=dtype, device=storage.device).set_(storage, *facts[:3])
    return nn.Parameter(values, facts[3]) if cls is nn.Parameter else values.requires_grad_(facts[3])


def _fill_tensor(tensor: Tensor, facts: Any, children: Any, device: str) -> None:
    tensor.data = _make_tensor(Tensor, facts, children, device).data
    tensor.requires_grad_(facts[3]).grad = children()[2]


def _storage_bytes(storage: Any) -> Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _read_storage(storage: Any) -> Content:
    return [storage.device.type, storage.nbytes(), zlib.crc32(_storage_bytes(storage).cpu().numpy().data)], ()


def _place(kind: str, device: str) -> torch.device:
    """A run may resume on another GPU."""
    return torch.device("cpu" if kind == "cpu" else device)


def _numeric(dtype: Any) -> np.dtype:
    if (dtype := np.dtype(dtype)).kind not in "biufc":
        raise Unsavable("an array of things other than numbers")
    return dtype


def _array_bytes(array: np.ndarray) -> Tensor | None:
    if isinstance(array.base, np.ndarray):
        return None
    if array.size and not np.may_share_memory(array, array.ravel("K")):
        raise Unsavable("an array that views a part of something else")
    return torch.from_numpy(array.ravel("K").view(np.uint8)) if array.flags.writeable else torch.tensor([])


def _read_array(array: np.ndarray) -> Content:
    layout = [list(array.shape), _numeric(array.dtype).str, list(array.strides)]
    if isinstance(array.base, np.ndarray):
        return [*layout, array.ctypes.data - array.base.ctypes.data], [array.base]
    return [*layout, zlib.crc32(array.ravel("K").view(np.uint8).data)], ()


def _make_array(cls: type, facts: Any, children: Any, _: str) -> np.ndarray:
    shape, dtype, strides, offset = facts
    view = {"buffer": base[0].ravel("K"), "offset": offset} if (base := children()) else {}
    return np.ndarray(shape, _numeric(dtype), strides=strides, **view)


def _listed(state: Any) -> Any:
    if isinstance(state, dict):
        return {key: _listed(value) for key, value in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state


def _read_cell(cell: types.CellType) -> Content:
    return None, [cell.cell_contents] if cell != types.CellType() else []


def _holding(*names: str, make: Callable[..., Any] | None = None) -> Kind:
    return Kind(
        lambda thing: (None, [getattr(thing, name, None) for name in names]),
        make and (lambda _, __, children, ___: make(*children())),
    )


def _partial(*fields: Any) -> partial:
    made: Any = partial(len)
    made.__setstate__((*fields, None))  # unlike the constructor, this keeps the very tuple and dict
    return made


_DTYPES = {str(dtype): dtype for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)}
CONSTANT = Kind(lambda _: (None, ()))
_MAPPING = Kind(_read_mapping, _blank, _fill_mapping)
_KINDS: dict[Any, Kind] = {
    object: Kind(CONSTANT.read, _blank),
    types.SimpleNamespace: Kind(CONSTANT.read, _blank),
    **dict.fromkeys([dict, OrderedDict, defaultdict], _MAPPING),
    list: Kind(lambda items: (None, list.copy(items)), _blank, lambda x, _, children, __: list.__init__(x, children())),
    deque: Kind(
        lambda items: (items.maxlen, list(deque.__iter__(items))),
        _blank,
        lambda items, limit, children, _: deque.__init__(items, children(), limit),
    ),
    tuple: Kind(lambda items: (None, items), lambda cls, _, children, __: _native(cls).__new__(cls, children())),
    set: Kind(_read_set, _blank, lambda members, words, *_: set.__init__(members, words)),
    frozenset: Kind(_read_set),
    slice: _holding("start", "stop", "step", make=slice),
    range: _holding("start", "stop", "step", make=range),
    bytes: Kind(lambda raw: (raw.hex(), ()), lambda _, text, *__: bytes.fromhex(text)),
    Tensor: Kind(_read_tensor, _make_tensor, _fill_tensor),
    torch.UntypedStorage: Kind(
        _read_storage,
        lambda _, facts, __, device: torch.UntypedStorage(facts[1], device=_place(facts[0], device)),
        lambda storage, facts, *_: storage.nbytes() == facts[1] or storage.resize_(facts[1]),
        _storage_bytes,
    ),
    torch.dtype: Kind(lambda dtype: (str(dtype), ()), lambda _, name, *__: _DTYPES[name]),
    torch.device: Kind(lambda device: (device.type, ()), lambda _, kind, __, device: _place(kind, device)),
    np.ndarray: Kind(_read_array, _make_array, lambda *_: None, _array_bytes),
    np.generic: Kind(
        lambda scalar: ([_numeric(scalar.dtype).str, scalar.tobytes().hex()], ()),
        lambda _, facts, *__: np.frombuffer(bytes.fromhex(facts[1]), _numeric(facts[0]))[0],
    ),
    torch.Generator: Kind(
        lambda source: ([source.device.type, source.get_state().numpy().tobytes().hex()], ()),
        lambda _, facts, __, device: torch.Generator(_place(facts[0], device)),
        lambda source, facts, *_: source.set_state(torch.frombuffer(bytearray.fromhex(facts[1]), dtype=torch.uint8)),
    ),
    random.Random: Kind(
        lambda source: (list(source.getstate()[1]), ()),
        lambda *_: random.Random(),
        lambda source, state, *_: source.setstate((source.VERSION, tuple(state), source.gauss_next)),
    ),
    np.random.RandomState: Kind(
        lambda source: (_listed(source.get_state(legacy=False)), [source._bit_generator]),
        lambda _, __, children, ___: np.random.RandomState(*children()),
        lambda source, state, *_: source.set_state(state),
    ),
    np.random.Generator: _holding("bit_generator", make=np.random.Generator),
    np.random.BitGenerator: Kind(
        lambda bits: ([_listed(bits.state), getattr(bits.seed_seq, "n_children_spawned", 0)], ()),
        fill=lambda bits, facts, *_: setattr(bits, "state", facts[0]),
    ),
    types.CellType: Kind(_read_cell, fill=lambda cell, _, children, __: setattr(cell, "cell_contents", *children())),
    types.MethodType: _holding("__func__", "__self__", make=types.MethodType),
    types.BuiltinMethodType: _holding("__self__"),
    partial: _holding("func", "args", "keywords", make=_partial),
    property: _holding("fget", "fset"),
    **dict.fromkeys([staticmethod, classmethod], _holding("__func__")),
    weakref.ref: Kind(lambda reference: (None, [reference()])),
}
# These hold nothing that bears on a result and can change.
_CONSTANTS = (
    *(SourceData, Enum, PurePath, re.Pattern, logging.Logger, io.TextIOWrapper, complex, np.dtype, np.ufunc),
    *(
        torch.jit.ScriptFunction,
        torch.memory_format,
        type(np.sum),
        type(threading.Lock()),
        type(threading.RLock()),
        types.EllipsisType,
    ),
    *(types.GenericAlias, types.UnionType, types.GetSetDescriptorType, types.MemberDescriptorType),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, type(np.random.RandomState.randn)),
    type(vars(inspect.Arguments)["args"]),  # a named tuple's field
)
_FAMILIES = (Tensor, torch.UntypedStorage, tuple, np.generic, random.Random, np.random.BitGenerator, weakref.ref)


@_by_class
def kind_of(cls: type) -> Kind:
    if issubclass(cls, _CONSTANTS) or cls.__module__ == "typing":
        return CONSTANT
    family = next((family for family in _FAMILIES if issubclass(cls, family)), _native(cls))
    if family not in _KINDS:
        raise Unsavable(f"an object of type {cls.__qualname__}")
    return _KINDS[family]


@_by_class
def slots(cls: type) -> dict[str, Any]:
    members = (item for each in cls.__mro__ if "__slots__" in vars(each) for item in vars(each).items())
    return {name: member for name, member in members if isinstance(member, types.MemberDescriptorType)}
