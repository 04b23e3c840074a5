"""Store fitted models in files that run no code when they are opened."""

import os
import pickle
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sklearn import model_selection
from sklearn.utils.validation import check_is_fitted

from skbci import __version__
from skbci._core.pipelines import check_steps_agree
from ._format_1 import from_format_1
from ._values import flatten, rebuild

#: Raise this, and add a tested migration in ``load``, when a value in ``_layout`` changes.
FORMAT_VERSION = 2


def save(fitted: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator or pipeline to one file, atomically.

    Parameters
    ----------
    fitted : estimator or Pipeline
        The model. Callbacks are not stored.
    path : path-like
        An existing file is replaced only once the new one is complete, and keeps its permissions.
    """
    import skops.io  # slow to import

    check_is_fitted(fitted)
    check_steps_agree(fitted)
    content = {"skbci_format": FORMAT_VERSION, "written_by": __version__, "model": flatten(fitted)}
    try:
        data = skops.io.dumps(content)
    except (RuntimeError, TypeError) as error:
        raise TypeError(
            f"A classifier of your own holds something that skops cannot store ({error}). If it "
            "wraps a torch module, pass that module as the estimator; otherwise use joblib."
        ) from error
    try:
        # skops stores functions and classes by name. pickle proves that a name leads back to them.
        pickle.dumps(content)
        skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    except (pickle.PicklingError, AttributeError, ImportError, TypeError, ValueError) as error:
        raise TypeError(
            f"The file could never be loaded ({error}). Define each function and class of the "
            "model at the top level of a module, without lambda, and fit again."
        ) from error
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".skbci-") as folder:
        draft = Path(folder) / target.name
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def load(path: str | os.PathLike[str], trusted: Iterable[str | type] | str | type = ()) -> Any:
    """Read a model written by :func:`save`.

    Parameters
    ----------
    path : path-like
        The file.
    trusted : list of classes or of their dotted names
        Types from outside skbci and scikit-learn that the file may build, such as your own
        classifier or module. An error lists any that are missing.

    Returns
    -------
    estimator or Pipeline
        Ready to predict, on any device.
    """
    import skops.io
    from skops.io.exceptions import UntrustedTypesFoundException

    given = [trusted] if isinstance(trusted, str | type) else trusted
    given = [*given, *(x for x in vars(model_selection).values() if hasattr(x, "get_n_splits"))]
    names = [x if isinstance(x, str) else f"{x.__module__}.{x.__qualname__}" for x in given]
    foreign = f"{path} is not a model written by skbci.save, or is truncated or damaged."
    try:
        content = skops.io.load(path, trusted=names)
    except UntrustedTypesFoundException as error:
        raise ValueError(
            f"{path} holds types that skbci does not know. {error} If you wrote the file or "
            "trust its author, name them in load(path, trusted=[...])."
        ) from None
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, EOFError) as error:
        raise ValueError(f"{foreign} Save the model again. ({error})") from error
    if not isinstance(content, dict) or not isinstance(content.get("skbci_format"), int):
        raise ValueError(f"{foreign} Open it with the library that wrote it.")
    if content["skbci_format"] > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format {content['skbci_format']}, from a newer skbci; this one reads up "
            f"to format {FORMAT_VERSION}. Upgrade skbci."
        )
    model = content["model"]
    try:
        return rebuild(from_format_1(model) if content["skbci_format"] == 1 else model, names)
    except KeyError as error:
        raise ValueError(f"{foreign} Save the model again. (It lacks {error}.)") from error
