"""Rules for estimator parameters, and the limits on what a request may cost."""

import math
from collections.abc import Callable
from dataclasses import field
from typing import Any

import numpy as np

Rule = Callable[[str, Any], Any]

MAX_BYTES = 16 * 2**30


def checked(default: Any, rule: Rule) -> Any:
    """Declare a parameter of an estimator, with the rule that ``fit`` holds it to."""
    return field(default=default, metadata={"rule": rule})


def number(
    low: float = -math.inf, high: float = math.inf, *, above: bool = False, whole: bool = False
) -> Rule:
    """A finite number from ``low`` (or just ``above`` it) to ``high``."""

    def check(name: str, value: Any) -> float:
        try:
            result = float(value)
        except (TypeError, ValueError):
            result = math.nan
        inside = (result > low if above else result >= low) and result <= high
        if not (inside and math.isfinite(result)) or (whole and not result.is_integer()):
            kind = "a whole number" if whole else "a number"
            bounds = f"{'(' if above else '['}{low:g}, {high:g}]"
            raise ValueError(f"{name} must be {kind} in {bounds}; got {value!r}.")
        return int(result) if whole else result

    return check


def count(low: int, high: float = 1e9) -> Rule:
    return number(low, high, whole=True)


positive = number(0, above=True)


def optional(rule: Rule) -> Rule:
    return lambda name, value: None if value is None else rule(name, value)


def one_of(*options: Any) -> Rule:
    def check(name: str, value: Any) -> Any:
        if value not in options:
            raise ValueError(f"{name} must be one of {options}; got {value!r}.")
        return value

    return check


flag = one_of(True, False)


def several(rule: Rule, length: int | None = None) -> Rule:
    """A sequence whose items pass ``rule``; a lone value counts as a sequence of one."""

    def check(name: str, value: Any) -> tuple[Any, ...]:
        items = tuple(rule(name, item) for item in np.atleast_1d(value).tolist())
        if not items or length not in (None, len(items)):
            raise ValueError(f"{name} must hold {length or 'one or more'} values; got {value!r}.")
        return items

    return check


def check_size(n_values: float, what: str, remedy: str) -> None:
    """Refuse to allocate ``n_values`` single-precision numbers past the limit."""
    if 4 * n_values > MAX_BYTES:
        raise ValueError(
            f"{what} would need {4 * n_values / 2**30:,.0f} GiB, past the limit of "
            f"{MAX_BYTES // 2**30} GiB. {remedy}"
        )


def check_below_nyquist(name: str, highest: float, sfreq: float) -> None:
    if highest >= sfreq / 2:
        raise ValueError(
            f"{name} reaches {highest:g} Hz, but at sfreq={sfreq:g} frequencies must stay below "
            f"the Nyquist frequency, {sfreq / 2:g} Hz. Lower {name}, or check sfreq."
        )
