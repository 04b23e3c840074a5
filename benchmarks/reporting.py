"""Write a benchmark's figures where the docs include them."""

import platform
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
CACHE = ROOT / "benchmarks" / "output"


def write_table(name, table, note=""):
    """Print ``table`` and write it as Markdown to docs/results/``name``.md."""
    text = pd.DataFrame(table).to_markdown(index=False, disable_numparse=True)
    text += f"\n\n{note}\n" if note else "\n"
    print(f"\n{name}\n{text}", flush=True)
    (ROOT / "docs" / "results").mkdir(exist_ok=True)
    (ROOT / "docs" / "results" / f"{name}.md").write_text(text)


def spread(values, digits=3, scale=1):
    """Mean ± standard deviation."""
    values = scale * pd.Series(values, dtype=float).dropna()
    if values.empty:
        return ""
    varies = len(values) > 1 and values.std() > 1e-9
    return f"{values.mean():.{digits}f}" + (f" ± {values.std():.{digits}f}" if varies else "")


def processor():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor()
