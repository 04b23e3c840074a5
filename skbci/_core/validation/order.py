"""The order of days and of people's names."""

import re
from typing import Any

import numpy as np
import pandas as pd


def in_order(days: np.ndarray) -> list[Any]:
    """The distinct days, earliest first.

    Numbers, dates and names that count ("day2", "day10", "2024-3-9") are sorted. Other names,
    such as "pre" and "post", keep the order of their first appearance.
    """
    distinct = list(pd.unique(days)) if days.dtype.kind in "Mm" else pd.unique(days).tolist()
    if not all(isinstance(day, str) for day in distinct):
        return sorted(distinct)
    return sorted(distinct, key=natural_key) if _count(distinct) else distinct


def natural_key(name: Any) -> list[Any]:
    """A sort key that puts "s2" before "s10": text and whole numbers in turn."""
    if not isinstance(name, str):
        return [name]
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def _count(names: list[str]) -> bool:
    """Whether names differ only in numbers whose rank is plain, unlike those of 01/02/2024."""
    keys = [natural_key(name) for name in names]
    if len({tuple(key[::2]) for key in keys}) > 1:
        return False
    varying = [column for column in zip(*keys, strict=True) if len(set(column)) > 1]
    return len(varying) <= 1 or all(re.match(r"\D*\d{4}", name) for name in names)
