"""Find the values from outside a function that its bytecode reads."""

import builtins
import dis
import functools
import importlib
import importlib.util
import itertools
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from ._origins import is_library, package_of

# Through these, a function can reach code that its bytecode does not name.
_LOOKUPS = {
    "eval": eval,
    "exec": exec,
    "globals": globals,
    "__import__": __import__,
    "import_module": importlib.import_module,
    "sys.modules": sys.modules,
}


class Library(NamedTuple):
    """Stands for a library that need not be imported to be told apart."""

    package: str


class _Names(NamedTuple):
    #: Each global with the attributes that follow it, such as ("np", "linalg", "norm").
    dotted: list[tuple[str, ...]]
    #: (module, level, names) of each import statement.
    imports: list[tuple[str, int, tuple[str, ...]]]
    appended_to: set[str]


def references(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """The closure's variables, and the globals and imports that a function names."""
    names = _names(function.__code__)
    for name, value in itertools.chain(_closure(function), _globals(function, names)):
        # A list that the function fills is its log, and would differ after every call.
        if not (name in names.appended_to and isinstance(value, list)):
            yield name, value


def _closure(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # Not assigned yet.
            yield name, cell.cell_contents


def _globals(function: FunctionType, names: _Names) -> Iterator[tuple[str, Any]]:
    scope = function.__globals__
    if is_library(home := scope.get("__name__")):
        yield "", Library(package_of(home))
        return
    for name, *attributes in names.dotted:
        value = scope.get(name, getattr(builtins, name, None))
        if package_of(home) != "skbci":
            _refuse_lookup(function, value, attributes)
        while attributes and isinstance(value, ModuleType) and not is_library(value.__name__):
            value = getattr(value, attributes.pop(0), None)
        # Import machinery sets these, and differently in a worker.
        if name not in ("__file__", "__name__"):
            yield name, value
    for module, level, members in names.imports:
        with suppress(ImportError):
            full_name = importlib.util.resolve_name("." * level + module, scope.get("__package__"))
            yield full_name, _imported(full_name, members)


def _imported(module_name: str, members: tuple[str, ...]) -> Any:
    if is_library(module_name):
        return Library(package_of(module_name))
    module = __import__(module_name, fromlist=members)
    return [getattr(module, member, None) for member in members] or module


def _refuse_lookup(function: FunctionType, value: Any, attributes: list[str]) -> None:
    if attributes and value.__class__ is ModuleType:
        value = vars(value).get(attributes[0])
    for name, lookup in _LOOKUPS.items():
        if value is lookup:
            raise TypeError(f"{function.__qualname__} finds code by name, through {name}")


@functools.lru_cache(maxsize=4096)
def _names(code: CodeType) -> _Names:
    names = _Names([], [], set())
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for index, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"):
            following = itertools.takewhile(_is_attribute, steps[index + 1 :])
            dotted = step.argval, *(attribute.argval for attribute in following)
            if dotted[1:] == ("append",):
                names.appended_to.add(step.argval)
            if step.opname != "LOAD_DEREF":
                names.dotted.append(dotted)
        elif step.opname == "IMPORT_NAME":
            level, members = steps[index - 2].argval, steps[index - 1].argval
            names.imports.append((step.argval, level, members or ()))
    for inner in (_names(value) for value in code.co_consts if isinstance(value, CodeType)):
        names.dotted.extend(inner.dotted)
        names.imports.extend(inner.imports)
        names.appended_to.update(inner.appended_to)
    return names


def _is_attribute(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_ATTR", "LOAD_METHOD")
