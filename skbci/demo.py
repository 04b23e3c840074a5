"""Train both pipelines on simulated EEG and show each beside its baseline."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import make_pipeline

import skbci
from skbci import datasets, evaluation, metrics, plotting


def main(argv: Sequence[str] | None = None) -> None:
    """Run the demo: ``python -m skbci.demo``."""
    parser = argparse.ArgumentParser(prog="python -m skbci.demo", description=__doc__)
    parser.add_argument("--figures", type=Path, default=Path("skbci-demo"), help="output folder")
    parser.add_argument("--trials", type=int, default=128, help="reaches a day; imagery has twice")
    options = parser.parse_args(argv)
    start = time.perf_counter()
    figures = _imagery(2 * options.trials) | _reaching(options.trials)
    options.figures.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.suptitle("Simulated data", fontsize="small")
        figure.savefig(options.figures / f"{name}.png", dpi=120)
    print(
        f"Done in {time.perf_counter() - start:.0f} s. Figures are in {options.figures.resolve()}"
    )


def _imagery(n_trials: int) -> dict[str, Any]:
    print("Motor imagery, SIMULATED: trained on day 1, tested on day 2", flush=True)
    data = datasets.make_motor_imagery(n_trials, n_days=2, random_state=0)
    train, test = data.day == 1, data.day == 2
    X, y, rows, decisions = data.X[test], data.y[test], {}, {}
    selector = skbci.TSEWindowSelector(sfreq=data.sfreq, random_state=0, verbose=True)
    for time_cost in selector.time_cost, 0.1:
        name = f"Selector, time_cost={time_cost}"
        selector.set_params(time_cost=time_cost).fit(data.X[train], data.y[train])
        decisions[name] = selector.decide(X)
        report = evaluation.decision_report(decisions[name], y)
        whole = report["all_windows_accuracy"], decisions[name].window_time[-1]
        rows["All windows (baseline)"] = whole
        rows[name + " (fell back)" * selector.fell_back_] = report["accuracy"], report["seconds"]
    rows["Fixed cut-off at that time"] = report["cutoff_accuracy"], report["seconds"]
    table = pd.DataFrame(rows, index=["accuracy", "seconds"]).T
    table["bits/min"] = evaluation.bits_per_minute(table["accuracy"], 2, table["seconds"])
    _show(table)
    return {
        "decision_process": plotting.plot_decision_process(selector, X, y),
        "actions": plotting.plot_actions(decisions[name]),
        "accuracy_vs_time": plotting.plot_accuracy_vs_time(decisions, y),
    }


def _reaching(n_trials: int) -> dict[str, Any]:
    print("Reaching, SIMULATED: trained on day 1, tested on days 2-5", flush=True)
    data = datasets.make_reaching(n_trials, random_state=0)
    train, test = data.day == 1, data.day > 1
    pipeline = make_pipeline(
        skbci.ERSPTransformer(sfreq=data.sfreq, tmin=data.tmin),
        skbci.CNNLSTMVelocityRegressor(random_state=0, verbose=True),
        skbci.ResidualSACCorrector(random_state=0, verbose=True),
    ).fit(data.X[train], data.y[train])
    y, decoded = data.y[test], pipeline[:-1].predict(data.X[test])
    corrected = pipeline[-1].predict(decoded)
    mean = skbci.MeanTrajectoryRegressor().fit(data.X[train], data.y[train]).predict(data.X[test])
    both = "CNN-LSTM + SAC" + " (fell back)" * pipeline[-1].fell_back_
    outputs = {"Mean trajectory (no EEG)": mean, "CNN-LSTM": decoded, both: corrected}
    rows = {
        name: [
            *metrics.trajectory_correlation(y, output, per_axis=True),
            metrics.trajectory_correlation(y, output),
            metrics.trajectory_rmse(y, output),
        ]
        for name, output in outputs.items()
    }
    _show(pd.DataFrame(rows, index=["r x", "r y", "r z", "r", "RMSE m/s"]).T)
    return {
        "trajectories": plotting.plot_trajectories(y, decoded, corrected, mean, step=data.step),
        "paths": plotting.plot_paths(y, decoded, corrected, mean, step=data.step),
        "training": plotting.plot_training_curves(pipeline),
    }


def _show(table: pd.DataFrame) -> None:
    print(table.round(3).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
