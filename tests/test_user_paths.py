"""What a new user runs: the import, the README, the demo and the examples."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose

from skbci import demo
from skbci.evaluation import bits_per_minute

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


def numbers(pattern, printed):
    """All the numbers in the groups of the first line that matches ``pattern``."""
    found = re.search(f"^ *{pattern}$", printed, re.MULTILINE)
    assert found, f"No line matches {pattern!r} in:\n{printed}"
    return [float(text) for text in " ".join(found.groups()).split()]


def summary(printed):
    """A study's r, and its RMSE, on x, y, z and overall for each protocol."""
    protocols = ["FDG", "SAT", "FRL", "WSR", "mean trajectory", "shuffled EEG"]
    table = np.array([numbers(rf"(?:all +)?{name} ([-.\d ]+)", printed) for name in protocols])
    assert table.shape == (6, 8)
    assert_allclose(table[:, [3, 7]], table.reshape(6, 2, 4)[..., :3].mean(axis=2), atol=2e-3)
    return [pd.DataFrame(half, protocols, [*"xyz", "overall"]) for half in np.hsplit(table, 2)]


def check_motor_imagery(printed, figures):
    names = "accuracy", "seconds", "bits_per_minute", "kept_share", "all_windows_accuracy"
    accuracy, seconds, bits, kept, plain = (
        numbers(rf"{name} +(\S+)", printed)[0] for name in names
    )
    assert min(accuracy, plain) > 0.6
    assert 1 < seconds <= 4
    assert bits == pytest.approx(bits_per_minute(accuracy, 2, seconds), rel=0.01)
    assert f"Fell back to all windows: {kept == 1}" in printed
    _, point = figures[2].axes[0].lines
    assert_allclose(point.get_xydata(), [[seconds, 100 * accuracy]], atol=1e-3)


def check_reaching(printed, figures):
    decoded, corrected, mean = (
        np.array(numbers(rf"{name}: r on x, y, z = \[(.*)\]", printed))
        for name in ("decoded", "corrected", "mean")
    )
    # Only the EEG tells left from right, whereas every reach goes ahead.
    assert min(decoded[0], corrected[0]) > 0.2 > abs(mean[0])
    assert min(corrected[1], mean[1]) > 0.9 > decoded[1] > 0.7
    assert [len(figure.axes[0].lines) for figure in figures[:2]] == [4, 4]


def check_moabb(printed, figures):
    scores = r" \{'selector': (\S+), 'tangent space': (\S+)\}"
    # Ten training trials are too few to beat chance for sure.
    assert all(0.3 < score <= 1 for score in numbers("Within" + scores, printed))
    selector, tangent_space = numbers("Across" + scores, printed)
    assert selector > 0.75
    assert tangent_space > 0.6


def check_grid_search(printed, figures):
    assert re.fullmatch(r"Most bits per minute: \{'(window|stride|history)': [.\d]+\}\n", printed)
    swept = [ax.lines[0].get_xdata().tolist() for ax in figures[0].axes[::2]]
    assert swept == [[0.5, 1, 2], [0.1, 0.25, 0.5], [1, 5]]
    # Twelve training trials are too few to beat chance for sure.
    accuracy, kept = (
        np.concatenate([ax.lines[0].get_ydata() for ax in figures[0].axes[first::2]])
        for first in (0, 1)
    )
    assert accuracy.mean() > 45
    assert 5 < kept.min() < kept.max() < 95


def check_own_recordings(printed, figures):
    plain, adapted = (numbers(rf"Day 2{how}: (\S+)", printed)[0] for how in ("", ", adapted"))
    assert adapted >= plain > 0.8
    first, second = numbers(r"r in each fold: \[(.*)\]", printed)
    assert min(first, second) > 0.2


def check_own_network(printed, figures):
    assert numbers(r"Accuracy: (\S+)", printed)[0] > 0.6
    loss = figures[0].axes[0].lines[0].get_ydata()
    assert len(loss) == 30
    assert loss[-1] < loss[0] / 2


def check_trajectory_study(printed, figures):
    r, rmse = summary(printed)
    assert r.loc[["FDG", "SAT", "WSR"], "y"].min() > 0.55
    assert r.loc[["FRL", "mean trajectory"], "y"].min() > 0.9
    assert rmse.loc["FRL", "y"] < 0.7 * rmse.loc["FDG", "y"]
    assert r.loc["FDG", ["x", "z"]].mean() > 0.1 > r.loc["mean trajectory", ["x", "z"]].abs().max()
    titles = re.findall(r"(\w+): mean \(SD\) over 3 subjects; diff is FRL less each", printed)
    assert titles == ["r", "rmse", "r"]
    for name in "FDG", "WSR", "mean trajectory", "shuffled EEG":
        (difference,) = numbers(rf"{name} .*\) +([-+]\S+) .*", printed)
        assert difference == pytest.approx(r["overall"]["FRL"] - r["overall"][name], abs=2e-3)


def check_optuna(printed, figures):
    candidates = [rf"{number} +(\S+) +COMPLETE" for number in (0, 1)]
    later = [rf"r on day 2, {name}: (\S+)" for name in ("default", "best")]
    assert all(0.7 < numbers(line, printed)[0] < 1 for line in candidates + later)


def check_live(printed, figures):
    trials = re.findall(r"(\w+_hand): decided +(\w+_hand) after (\S+) s", printed)
    assert len(trials) == 15
    assert sum(label == decision for label, decision, _ in trials) >= 13
    assert all(1 <= float(seconds) <= 3 for *_, seconds in trials)


def check_dask(printed, figures):
    assert numbers(r"\{'window': (?:0.5|1.0)\} (\S+)", printed)[0] > 0.7


def check_ten_trials(printed, figures):
    names = "Ten trials alone", "The lab's model, no labels", "Both", "Both, adapting"
    alone, unlabelled, both, adapting = (numbers(rf"{name}: (\S+)", printed)[0] for name in names)
    assert "SIMULATED" in printed
    assert min(unlabelled, both, adapting) > 0.7
    assert both >= alone
    for ax in figures[0].axes:
        prior, own, peer = (curve[0].get_ydata() for curve in ax.containers)
        assert (len(prior), len(own), len(peer)) == (2, 1, 1)
        assert prior.min() > 70
        assert prior[1] > peer[0]


def check_iackd(printed, figures):
    r = summary(printed)[0]["x"]
    assert r[["FDG", "SAT", "FRL"]].min() > 0.12 > r[["mean trajectory", "shuffled EEG"]].max()


# Each example's check, and the y labels of each of its figures.
EXAMPLES = {
    "plot_01_motor_imagery": (
        check_motor_imagery,
        [
            ["Frequency (Hz)", "Trials (%)", "P(true class)", "ERD/ERS (%)"],
            ["Trial (sorted)"],
            ["Accuracy (%)"],
        ],
    ),
    "plot_02_reaching": (
        check_reaching,
        [
            [f"{axis} velocity (m/s)" for axis in "xyz"],
            ["y (m)"],
            ["Frequency (Hz)", "Power change (dB)"],
            ["Loss", "Pearson r", "RMSE (SDs of the target)"],
        ],
    ),
    "plot_03_moabb": (check_moabb, []),
    "plot_04_grid_search": (check_grid_search, [["Accuracy (%)", "Windows kept (%)"] * 3]),
    "plot_05_own_recordings": (check_own_recordings, []),
    "plot_06_own_network": (check_own_network, [["Loss", "Mean return"]]),
    "plot_07_trajectory_study": (
        check_trajectory_study,
        [
            ["Pearson r"],
            [f"r, FRL less {name}" for name in ("FDG", "SAT", "WSR")] + ["Subjects"] * 3,
        ],
    ),
    "plot_08_optuna": (check_optuna, []),
    "plot_09_live": (check_live, []),
    "plot_10_dask": (check_dask, []),
    "plot_11_ten_trials": (check_ten_trials, [["Accuracy (%)"] * 2]),
    "study_iackd": (check_iackd, [["Pearson r"]]),
}


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_each_example_prints_and_draws_its_results(script, request, monkeypatch, capsys):
    check, labels = EXAMPLES[script.stem]
    if script.stem == "study_iackd":
        request.getfixturevalue("recordings")
    monkeypatch.setenv("SKBCI_QUICK", "1")
    plt.close("all")
    request.addfinalizer(lambda: plt.close("all"))
    # A user's module draws its first weights from torch's global generator.
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        runpy.run_path(str(script), run_name="__main__")
    printed, figures = capsys.readouterr().out, list(map(plt.figure, plt.get_fignums()))
    assert "nan" not in printed.lower().split()
    assert [[ax.get_ylabel() for ax in figure.axes] for figure in figures] == labels
    assert all(ax.has_data() for figure in figures for ax in figure.axes)
    check(printed, figures)
