"""Digest data together with the code that it would run, alike in every process.

Pickle, and so ``joblib.hash``, knows a function or class by its name alone, and a tensor by its
address. Here they count by what they hold. In doubt two digests differ, which costs only time.
"""

import copyreg
import functools
import hashlib
import io
import os
import pickle
import threading
import weakref
import zipfile
from collections.abc import Iterable
from contextvars import ContextVar
from pathlib import PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

from ._origins import is_exported, is_library, package_of, release
from ._references import Library, references

_PLAIN = (type(None), bool, int, float, complex, str, bytes)
_DEFINITIONS = (FunctionType, type, ModuleType)
# Whether two of these are one object is an accident of the interpreter, and they hold no cycle.
_BY_VALUE = (tuple, frozenset, CodeType, np.dtype, np.generic)
# They cannot be pickled, and hold nothing that a result depends on.
_INERT = (
    type(threading.Lock()),
    type(threading.RLock()),
    threading.local,
    ContextVar,
    weakref.WeakKeyDictionary,
    weakref.WeakSet,
)
# A fit may well write to these, and would then never be found again.
_LOG_SUFFIXES = ("", ".log", ".txt")
# Without file and line, which change when a notebook's cell is run again.
_CODE_FIELDS = (
    *("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_exceptiontable"),
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_flags"),
)


class Fingerprinter:
    """Call it on a value for a hex digest. It raises TypeError where it cannot see inside.

    Each function, class and file is read when first met, so use one instance for one study.
    ``libraries`` says whether another release of a library changes the digest.
    """

    def __init__(self, *, libraries: bool = True) -> None:
        self._release = functools.cache(release if libraries else str)
        self._definitions: dict[Any, str] = {}
        self._files: dict[str, bytes] = {}

    def __call__(self, value: Any) -> str:
        return self._digest((value, Library("skbci")), whole=False)

    def _digest(self, root: Any, whole: bool) -> str:
        digest, pending = hashlib.sha256(), [root]
        # Holding each object keeps its id from being used again.
        seen: dict[int, tuple[int, Any]] = {}
        while pending:
            value = pending.pop()
            if type(value) in _PLAIN:
                digest.update(f"{value!r},".encode() + self._named_file(value))
            elif isinstance(value, memoryview):
                digest.update(hashlib.sha256(value).digest())
            elif isinstance(value, Library):
                pending += [value.package, self._release(value.package)]
            elif isinstance(value, _DEFINITIONS) and not whole:
                if value not in self._definitions:
                    self._definitions[value] = self._digest(value, whole=True)
                digest.update(self._definitions[value].encode())
            elif id(value) in seen:
                digest.update(b"@%d," % seen[id(value)][0])
            else:
                if not isinstance(value, _BY_VALUE):
                    seen[id(value)] = len(seen), value
                parts = list(_parts(value))
                digest.update(b"(%d," % len(parts))
                pending += parts
        return digest.hexdigest()

    def _named_file(self, value: Any) -> bytes:
        """The digest of the file that a text names, such as stored weights."""
        if not isinstance(value, str):
            return b""
        if value not in self._files:
            self._files[value] = b""
            if os.path.isfile(value) and not _is_log(value):
                with open(value, "rb") as file:
                    self._files[value] = hashlib.file_digest(file, "sha256").digest()
        return self._files[value]


def _is_log(path: str) -> bool:
    # A stored model is an archive, whatever its name.
    return os.path.splitext(path)[1] in _LOG_SUFFIXES and not zipfile.is_zipfile(path)


def _parts(value: Any) -> Iterable[Any]:
    """What a value is made of, led by its kind."""
    if type(value) in (tuple, list):
        return type(value).__name__, *value
    if type(value) in (set, frozenset):
        return "set", *sorted(value, key=repr)
    if type(value) in (dict, MappingProxyType):
        return "dict", *value.items()
    if isinstance(value, _DEFINITIONS):
        return _definition_parts(value)
    match value:
        case CodeType():
            return "code", *(getattr(value, field) for field in _CODE_FIELDS)
        case MethodType():
            return "method", value.__func__, value.__self__
        case staticmethod() | classmethod():
            return type(value), value.__func__
        case property():
            return type(value), value.fget, value.fset, value.fdel
        case weakref.ref():
            return "reference", value()
        case PurePath():
            return "path", str(value)
        case np.ma.MaskedArray():
            return "masked", value.data, np.ma.getmaskarray(value)
        case np.ndarray():
            return _array_parts(value)
        case torch.Tensor():
            return _tensor_parts(value)
        case torch.nn.Module() if not isinstance(value, torch.jit.ScriptModule):
            # A parametrized module refuses to be pickled, and an RNN comes back in another order.
            return type(value), *sorted(vars(value).items())
    is_output = isinstance(value, io.IOBase) and (value.closed or not value.readable())
    if is_output or isinstance(value, _INERT):
        return ("inert",)
    return _pickled_parts(value)


def _definition_parts(definition: Any) -> Iterable[Any]:
    if isinstance(definition, ModuleType):
        if is_library(definition.__name__):
            return "module", definition.__name__, Library(package_of(definition.__name__))
        return "module", *_members(definition)
    exported = is_exported(definition)
    name = (definition.__module__, definition.__qualname__) if exported else definition.__name__
    library = Library(package_of(definition.__module__)) if exported else None
    if isinstance(definition, type):
        members = [pair for pair in _members(definition) if not exported or _is_patch(pair[1])]
        return "class", name, library, type(definition), definition.__bases__, *members
    if exported:
        return "function", name, library
    defaults = definition.__defaults__, definition.__kwdefaults__
    own = definition.__code__, defaults, vars(definition)
    return "function", name, *own, *references(definition)


def _members(owner: Any) -> list[tuple[str, Any]]:
    """A class's or module's attributes, less the interpreter's own bookkeeping."""
    return [
        (name, value)
        for name, value in sorted(vars(owner).items())
        if name != "_abc_impl"
        and (not name.startswith("__") or callable(value) or isinstance(value, classmethod))
    ]


def _is_patch(member: Any) -> bool:
    """Whether a library class's member is a function that a user has put there."""
    home = member.__globals__.get("__name__") if isinstance(member, FunctionType) else None
    return home is not None and not is_library(home)


def _array_parts(array: np.ndarray) -> Iterable[Any]:
    plain = np.asarray(array).ravel()
    values = plain.tolist() if array.dtype.hasobject else plain.view(np.uint8).data
    # joblib hands large arrays to its workers as memory maps.
    subclass = type(array) is not np.ndarray and not isinstance(array, np.memmap)
    extras = subclass and (type(array), getattr(array, "__dict__", None))
    return "array", str(array.dtype), array.shape, values, extras


def _tensor_parts(tensor: torch.Tensor) -> Iterable[Any]:
    if torch.nn.parameter.is_lazy(tensor):
        return ("lazy tensor",)
    values = tensor.detach().cpu().to_dense().contiguous().flatten().view(torch.uint8).numpy()
    return "tensor", str(tensor.dtype), tuple(tensor.shape), tensor.requires_grad, values


def _pickled_parts(value: Any) -> Iterable[Any]:
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if not isinstance(reduced, str):
            # The fourth and fifth parts iterate over a container's items.
            return "object", *reduced[:3], *(list(items or ()) for items in reduced[3:5])
        if hasattr(value, "__wrapped__"):
            return "wrapper", type(value), value.__wrapped__
        # Compiled code, known by a name that pickle has found to lead back to it.
        home = getattr(value, "__module__", None)
        return "named", pickle.dumps(value, 4), is_library(home) and Library(package_of(home))
    except Exception as error:
        raise TypeError(f"a {type(value).__name__} in it cannot be read ({error})") from error
