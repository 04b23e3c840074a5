"""Run the TSE-RL paper's experiments on a MOABB dataset: ``python -m skbci.reproduce --help``."""

import argparse
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone
from sklearn.utils import Bunch
from torch.utils.flop_counter import FlopCounterMode

from . import NeuralClassifier, Stream, TSEWindowSelector
from .backbones import BACKBONES
from .datasets import make_motor_imagery
from .evaluation import evaluate_imagery
from .imagery import PUBLISHED_RECIPE, SlidingWindowClassifier

_PUBLISHED_BACKBONES = [name for name in BACKBONES if name != "logpower"]
_TABLES = ("within", "across", "cost", "ablation", "sweep")
_ABLATIONS: dict[str, dict[str, Any]] = {
    "RL": {"mask": False, "history": 0},
    "RL + mask": {"history": 0},
    "RL + history": {"mask": False},
    "RL + mask + history": {},
    "RL + mask + LSTM history": {"history_encoder": "lstm"},
}
_SWEEP = {"window": (0.5, 1.0, 1.5, 2.0), "stride": (0.05, 0.1, 0.2, 0.4), "history": (1, 3, 5, 9)}
_HIGHEST_SFREQ = 250.0


def main(argv: Sequence[str] | None = None) -> None:
    """Run the tables asked for, printing each and writing it as CSV."""
    options = _parser().parse_args(argv)
    data = _load(options.dataset, options.subjects)
    folder = options.output / options.dataset
    folder.mkdir(parents=True, exist_ok=True)
    for table in options.tables:
        if table == "cost":
            results = summary = _costs(data, options)
        else:
            results = _accuracies(table, data, options, folder / "cache")
            keys = [
                key for key in ("parameter", "value", "protocol", "estimator") if key in results
            ]
            by_seed = results.drop(columns="subject").groupby([*keys, "seed"], sort=False).mean()
            grouped = by_seed.groupby(keys, sort=False)
            summary = grouped.mean().assign(accuracy_sd=grouped["accuracy"].std())
        results.to_csv(folder / f"{table}.csv", index=table == "cost")
        print(
            f"\n{options.dataset}: {table} ({folder / table}.csv)\n{summary.round(3).to_string()}"
        )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m skbci.reproduce",
        description="The TSE-RL paper's protocols. Run it again to resume after an interruption.",
    )
    add = parser.add_argument
    add("dataset", help="'simulated', or a class in moabb.datasets, such as BNCI2014_001")
    tables = "within: Tables II, III; across: IV; cost: V; ablation: VI; sweep: Figure 4"
    add("--tables", nargs="+", choices=_TABLES, default=_TABLES, help=tables)
    add("--backbones", nargs="+", choices=BACKBONES, default=_PUBLISHED_BACKBONES,
        help="the ablation and the sweep use the first")  # fmt: skip
    add("--subjects", nargs="+", type=int)
    add("--seeds", nargs="+", type=int, default=[0, 1, 2])
    add("--max-epochs", type=int, help="the paper used 300; by default each backbone's own")
    add("--device", default="cpu")
    add("--n-jobs", type=int)
    add("--output", type=Path, default=Path("skbci-results"))
    return parser


def _load(name: str, subjects: list[int] | None) -> Bunch:
    if name == "simulated":
        n_subjects = max(subjects or [9])
        data = make_motor_imagery(144, n_subjects=n_subjects, n_days=2, sfreq=128, random_state=0)
        kept = np.isin(data.subject, subjects or data.subject)
        return Bunch(sfreq=data.sfreq, **{k: data[k][kept] for k in ("X", "y", "subject", "day")})
    import moabb.datasets
    from moabb.paradigms import MotorImagery

    if not isinstance(getattr(moabb.datasets, name, None), type):
        raise SystemExit(f"{name!r} is not in moabb.datasets. Try BNCI2014_001, or 'simulated'.")
    dataset = getattr(moabb.datasets, name)()
    events = list(dataset.event_id)
    if name == "PhysionetMI":
        dataset.feet_runs, events = [], ["left_hand", "right_hand"]
    subjects = subjects or dataset.subject_list
    seconds = min(4.0, dataset.interval[1] - dataset.interval[0])
    paradigm = MotorImagery(events=events, n_classes=len(events), tmax=seconds)
    # Subject by subject and in single precision: OpenBMI would not fit in memory otherwise.
    parts = []
    for subject in subjects:
        epochs, y, meta = paradigm.get_data(dataset, [subject], return_epochs=True)
        if epochs.info["sfreq"] > _HIGHEST_SFREQ:
            epochs.resample(_HIGHEST_SFREQ)
        parts.append(
            (epochs.get_data(units="uV").astype(np.float32), y, meta.subject, meta.session)
        )
    X, y, subject, day = map(np.concatenate, zip(*parts, strict=True))
    return Bunch(X=X, y=y, subject=subject, day=day, sfreq=epochs.info["sfreq"])


def _models(backbone: str, data: Bunch, options: argparse.Namespace) -> tuple[Any, Any]:
    """The mean over all windows, and the published selector."""
    network = NeuralClassifier(backbone, max_epochs=options.max_epochs)
    common = {"sfreq": data.sfreq, "device": options.device}
    return (
        SlidingWindowClassifier(network, **common),
        TSEWindowSelector(network, **common, **PUBLISHED_RECIPE),
    )


def _accuracies(table: str, data: Bunch, options: argparse.Namespace, cache: Path) -> pd.DataFrame:
    def run(estimators: dict[Any, Any], protocol: str) -> pd.DataFrame:
        return evaluate_imagery(
            estimators,
            data.X,
            data.y,
            subjects=data.subject,
            days=data.day,
            protocol=protocol,
            seeds=options.seeds,
            n_jobs=options.n_jobs,
            cache=cache,
            verbose=True,
        ).assign(protocol=protocol)

    if table in ("within", "across"):
        estimators = {"skbci default": TSEWindowSelector(sfreq=data.sfreq, device=options.device)}
        for name in options.backbones:
            estimators[name], estimators[f"{name} + TSE-RL"] = _models(name, data, options)
        return run(estimators, table)
    plain, selector = _models(options.backbones[0], data, options)
    protocols = ["within", "across"] if len(np.unique(data.subject)) > 1 else ["within"]
    if table == "ablation":
        rows = {name: clone(selector).set_params(**change) for name, change in _ABLATIONS.items()}
        return pd.concat([run({"no RL": plain, **rows}, protocol) for protocol in protocols])
    shortest = BACKBONES[options.backbones[0]].shortest
    swept = {
        (name, value): clone(selector).set_params(**{name: value})
        for name, values in _SWEEP.items()
        for value in values
        if name != "window" or value >= shortest
    }
    results = pd.concat([run(swept, protocol) for protocol in protocols])
    names, values = zip(*results["estimator"], strict=True)
    return results.assign(estimator="TSE-RL", parameter=names, value=values)


def _costs(data: Bunch, options: argparse.Namespace) -> pd.DataFrame:
    """Parameters, operations and live time for one window, without and with the agent."""
    brief = argparse.Namespace(max_epochs=1, device=options.device)
    X, y = data.X[data.subject == data.subject[0]], data.y[data.subject == data.subject[0]]
    n_channels, length, stride = X.shape[1], round(data.sfreq), round(data.sfreq / 10)
    rows = {}
    for name in options.backbones:
        network = BACKBONES[name](n_channels, length, len(set(y)), data.sfreq).eval()
        with FlopCounterMode(display=False) as counter:
            network(torch.zeros(1, n_channels, length))
        row = {
            "parameters (M)": sum(p.numel() for p in network.parameters()) / 1e6,
            "multiply-adds (M)": counter.get_total_flops() / 2e6,
        }
        plain, selector = _models(name, data, brief)
        selector.set_params(n_steps=(0, 0), cv=2)
        for column, model in ("ms", plain), ("ms with TSE-RL", selector):
            stream, times = Stream(model.fit(X, y)), []
            for trial in X[:20]:
                stream.reset()
                stream.push(trial[:, :length])
                start = time.perf_counter()
                stream.push(trial[:, length : length + stride + 1])
                times.append(time.perf_counter() - start)
            row[column] = 1000 * float(np.median(times))
        rows[name] = row
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    main()
