"""Tell installed libraries, which change only on disk, from code that a user may redefine."""

import functools
import hashlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

# Libraries even when run from a checkout: following their code would take minutes.
_LARGE = frozenset({"mne", "moabb", "numpy", "pandas", "scipy", "sklearn", "torch"})
# Py_TPFLAGS_IMMUTABLETYPE: a compiled type, which may have no name to be imported by.
_IMMUTABLE = 1 << 8


def package_of(module_name: str | None) -> str:
    return (module_name or "").partition(".")[0]


def is_library(module_name: str | None) -> bool:
    """skbci is not one, so that its code is followed wherever it is installed."""
    package = package_of(module_name)
    if package in ("", "__main__", "skbci"):
        return False
    if package in _LARGE:
        return True
    places = _places(package)
    if package in sys.stdlib_module_names:
        # A user's code.py or signal.py can shadow the standard one.
        return all(place.is_relative_to(sys.base_prefix) for place in places)
    return any({"site-packages", "dist-packages"} & set(place.parts) for place in places)


def is_exported(definition: Any) -> bool:
    """Whether a library holds this function or class under the definition's own name."""
    if not is_library(definition.__module__):
        return False
    if isinstance(definition, type) and definition.__flags__ & _IMMUTABLE:
        return True
    found = sys.modules.get(definition.__module__)
    for name in definition.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is definition


def release(package: str) -> str:
    """A digest of a package's source files, which can change under one version number."""
    if package in sys.stdlib_module_names:
        return str(sys.version_info[:2])
    # A package that has changed since this process first saw it may be running as either.
    return _first_sources(package) + ("" if package in _LARGE else _sources(package))


def _sources(package: str) -> str:
    digest = hashlib.sha256()
    for place in _places(package):
        for path in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
            digest.update(path.read_bytes())
    return digest.hexdigest()


_first_sources = functools.cache(_sources)


def _places(package: str) -> list[Path]:
    """A package's folders, or a lone module's file, found without importing it."""
    if package in sys.modules:
        spec = getattr(sys.modules[package], "__spec__", None)
    else:
        spec = importlib.util.find_spec(package)
    if spec is None:
        return []
    own_file = [spec.origin] if spec.has_location and spec.origin else []
    return [Path(place) for place in spec.submodule_search_locations or own_file]
