"""What a new user runs: the import, the README, the demo and the examples."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from skbci import demo

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.filterwarnings("ignore")


def test_importing_the_estimators_loads_neither_moabb_nor_matplotlib():
    script = """
import sys, skbci
skbci.TSEWindowSelector, skbci.ERSPTransformer, skbci.DomainAligner, skbci.Stream, skbci.save
skbci.datasets.make_reaching, skbci.metrics
print(sorted({"moabb", "matplotlib"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_the_readmes_code_runs_as_written(capsys):
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL):
        exec(block, {})
    scores = [float(line.split()[0]) for line in capsys.readouterr().out.splitlines()]
    assert len(scores) == 2
    assert min(scores) > 0.6


def test_the_demo_labels_its_results_and_says_where_its_figures_are(tmp_path, capsys):
    demo.main(["--trials", "12", "--figures", str(tmp_path)])
    plt.close("all")
    printed = capsys.readouterr().out
    assert printed.count("SIMULATED") == 2
    assert all(text in printed for text in ("All windows", "Mean trajectory", str(tmp_path)))
    assert len(list(tmp_path.glob("*.png"))) == 6


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_each_example_runs_small(script, request, monkeypatch, capsys):
    if script.stem == "study_iackd":
        request.getfixturevalue("recordings")
    monkeypatch.setenv("SKBCI_QUICK", "1")
    runpy.run_path(str(script), run_name="__main__")
    plt.close("all")
    printed = capsys.readouterr().out
    assert re.search(r"\d\.\d", printed)
    assert "nan" not in printed.lower().split()
