"""What users really call, on one thread unless said: ``python -m benchmarks.interfaces``."""

import argparse
import functools
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib
import mne
import numpy as np
import torch
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import skbci
from skbci import datasets, evaluation, plotting
from skbci.backbones import BACKBONES
from .reporting import processor, write_table
from .speed.timing import timed


def trajectory_pipeline(data, device="cpu"):
    return make_pipeline(
        skbci.ERSPTransformer(sfreq=data.sfreq, tmin=data.tmin, device=device),
        skbci.CNNLSTMVelocityRegressor(random_state=0, device=device),
        skbci.ResidualSACCorrector(random_state=0, device=device),
    )


def latency(model, trials, lead_in, size):
    """Median and 99th percentile in ms, over the pushes that give an output."""
    stream, times = skbci.Stream(model), []
    for trial in trials:
        stream.reset()
        stream.push(trial[:, :lead_in])
        for start in range(lead_in, trial.shape[1] - size + 1, size):
            seconds, output = timed(lambda chunk=trial[:, start : start + size]: stream.push(chunk))
            times += [seconds] * bool(len(output))
    return "{:.2f} ms median, {:.2f} ms at the 99th percentile".format(
        *1000 * np.percentile(times, [50, 99])
    )


def calls():
    from moabb.evaluations import CrossSessionEvaluation
    from moabb.paradigms import LeftRightImagery

    rows = []

    def measure(call, function):
        seconds, result = timed(function)
        rows.append({"Call": call, "Time": f"{seconds:.3g} s"})
        print(rows[-1], flush=True)
        return result

    for statement in "import skbci", "from skbci import TSEWindowSelector":
        measure(
            f"`{statement}`",
            lambda s=statement: subprocess.run([sys.executable, "-c", s], check=True),
        )
    data = datasets.make_motor_imagery(288, duration=4.004, random_state=0)
    X, y = data.X, data.y
    skbci.SlidingWindowClassifier(sfreq=250).fit(X[:100, :3], y[:100])  # loads the libraries
    measure(
        "`CausalBandpass.fit_transform`, 288 x 22 x 1001",
        lambda: skbci.CausalBandpass(sfreq=250).fit_transform(X),
    )
    measure("`DomainAligner.fit_transform`", lambda: skbci.DomainAligner().fit_transform(X))
    measure(
        "`SlidingWindowClassifier.fit`", lambda: skbci.SlidingWindowClassifier(sfreq=250).fit(X, y)
    )
    selector = skbci.TSEWindowSelector(sfreq=250, random_state=0)
    measure("`TSEWindowSelector.fit`", lambda: selector.fit(X, y))
    decision = measure("its `decide` or `predict`", lambda: selector.decide(X))
    measure("its `transform`", lambda: selector.transform(X))
    with_agent = (
        selector if not selector.fell_back_ else selector.set_params(fallback=False).fit(X, y)
    )
    rows.append(
        {
            "Call": "its `Stream.push`, 100 ms (target 5 ms)",
            "Time": latency(with_agent, X[:100], 250, 25),
        }
    )
    measure(
        "`plot_decision_process`",
        lambda: plotting.plot_decision_process(selector, X, y).canvas.draw(),
    )
    measure("`plot_actions`", lambda: plotting.plot_actions(decision).canvas.draw())
    dense = datasets.make_motor_imagery(45, n_channels=64, sfreq=160, duration=3, random_state=0)
    small = skbci.TSEWindowSelector(sfreq=160, fallback=False, time_cost=0, random_state=0).fit(
        dense.X, dense.y
    )
    rows.append({"Call": "`Stream.push` on 64 channels", "Time": latency(small, dense.X, 160, 16)})

    reaches = datasets.make_reaching(tracker_rate=62.5, random_state=0)
    R, velocity, pipeline = reaches.X[:128], reaches.y[:128], trajectory_pipeline(reaches)
    images = measure(
        "`ERSPTransformer.fit_transform`, 128 x 17 x 875",
        lambda: pipeline[0].fit_transform(R, velocity),
    )
    measure(
        "`RidgeVelocityRegressor.fit`", lambda: skbci.RidgeVelocityRegressor().fit(images, velocity)
    )
    decoded = measure(
        "`CNNLSTMVelocityRegressor.fit`", lambda: pipeline[1].fit_transform(images, velocity)
    )
    measure("`ResidualSACCorrector.fit`", lambda: pipeline[2].fit(decoded, velocity))
    measure("their pipeline's `predict`", lambda: pipeline.predict(R))
    rows.append(
        {
            "Call": "its `Stream.push`, 16 ms (target 2 ms)",
            "Time": latency(pipeline, R[:20], 376, 4),
        }
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.skbci"
        measure("its `save`, first in a process", lambda: skbci.save(pipeline, path))
        measure("its `load`", lambda: skbci.load(path))
        days = datasets.make_motor_imagery(96, n_days=2, random_state=0)
        dataset = datasets.as_moabb_dataset(days.X, days.y, days=days.day, sfreq=250)
        moabb = CrossSessionEvaluation(
            paradigm=LeftRightImagery(), datasets=[dataset], hdf5_path=folder
        )
        measure(
            "MOABB across two days of 96 trials",
            lambda: moabb.process({"tse": skbci.TSEWindowSelector(sfreq=250)}),
        )
    ridge = skbci.RidgeVelocityRegressor(sfreq=250, tmin=reaches.tmin)
    measure(
        "FDG and FRL with both controls, 5 days, ridge",
        lambda: evaluation.evaluate_trajectories(
            ridge, reaches.X, reaches.y, days=reaches.day, protocols=["FDG", "FRL"]
        ),
    )
    write_table("calls", rows, f"One thread of an {processor()}, on simulated data.")


def backbones():
    X, y = datasets.make_motor_imagery(576, duration=4.004, return_X_y=True, random_state=0)
    rows = []
    for name, kind in BACKBONES.items():
        selector = skbci.TSEWindowSelector(name, sfreq=250, random_state=0)
        seconds, _ = timed(lambda model=selector: model.fit(X[:288], y[:288]))
        report = evaluation.decision_report(selector.decide(X[288:]), y[288:])
        rows.append(
            {
                "Backbone": f"`{name}`",
                "Parameters": f"{sum(p.numel() for p in kind(22, 250, 4, 250).parameters()):,}",
                "Shortest window (s)": f"{kind.shortest:g}",
                "Selector fit (s)": f"{seconds:.0f}",
                "Accuracy, all windows (%)": f"{100 * report['all_windows_accuracy']:.0f}",
            }
        )
    write_table("backbones", rows)


def parallel():
    """Needs both cores to itself."""
    X, y = datasets.make_motor_imagery(120, return_X_y=True, random_state=0)
    selector = skbci.TSEWindowSelector(sfreq=250, random_state=0)

    def validate(n_jobs):
        return cross_val_score(selector, X, y, cv=4, n_jobs=n_jobs, scoring="neg_log_loss")

    def search(n_jobs):
        grid = GridSearchCV(
            selector,
            {"window": [0.8, 1.0]},
            cv=2,
            n_jobs=n_jobs,
            refit=False,
            scoring="neg_log_loss",
        )
        return grid.fit(X, y).cv_results_["mean_test_score"]

    search(2), selector.fit(X, y)  # starts the workers and loads the libraries
    rows = []
    for call, function in ("`cross_val_score`", validate), ("`GridSearchCV`", search):
        (one, first), (two, second) = (timed(lambda n=n, f=function: f(n)) for n in (1, 2))
        rows.append(
            {
                "Call, 120 trials": call,
                "One thread (s)": f"{one:.1f}",
                "`n_jobs=2` (s)": f"{two:.1f}",
                "Ratio": f"{one / two:.2f}",
                "Largest difference in score": f"{np.abs(first - second).max():.1g}",
            }
        )
    write_table("parallel", rows)


def search():
    data = datasets.make_reaching(random_state=0)
    train, pipeline = data.day == 1, trajectory_pipeline(data)
    pipeline.fit(data.X[train], data.y[train])
    seconds, (best, study) = timed(
        lambda: evaluation.search_corrector(pipeline[1].out_of_fold_, data.y[train])
    )
    new = pipeline[:-1].predict(data.X[~train])
    rows = [
        {
            "Corrector": name,
            "Validation r": f"{value:.3f}",
            "r on days 2-5": f"{model.score(new, data.y[~train]):.3f}",
        }
        for name, value, model in [
            ("Defaults", study.trials[0].value, pipeline[-1]),
            ("Winner", study.best_value, best),
        ]
    ]
    n_pruned = sum(trial.state.name == "PRUNED" for trial in study.trials)
    chosen = ", ".join(f"`{name}={value:.3g}`" for name, value in study.best_params.items())
    note = f"200 candidates took {seconds / 60:.0f} minutes on one thread; {n_pruned} were pruned."
    write_table("search", rows, f"{note} The winner has {chosen or 'the defaults'}.")


def gpu():
    """Each fit on the GPU, beside the same fit on one thread of the same machine."""

    def selector(estimator):
        return lambda device: skbci.TSEWindowSelector(
            estimator, sfreq=250, device=device, random_state=0
        )

    X, y = datasets.make_motor_imagery(2880, return_X_y=True, random_state=0)
    reaches = datasets.make_reaching(n_days=1, random_state=0)
    jobs = [
        (f"`TSEWindowSelector({name!r})`, {n} trials", selector(name), X[:n], y[:n])
        for name, n in [("auto", 288), ("auto", 2880), ("eegnet", 288), ("eegconformer", 288)]
    ]
    trajectory = functools.partial(trajectory_pipeline, reaches)
    jobs.append(("Trajectory pipeline, 128 trials", trajectory, reaches.X, reaches.y))
    for name in "auto", "eegnet":  # starts CUDA and its libraries
        skbci.SlidingWindowClassifier(name, sfreq=250, device="cuda").fit(X[:20], y[:20])
    rows = []
    for call, build, X, y in jobs:
        cpu, cuda = (timed(functools.partial(build(on).fit, X, y))[0] for on in ("cpu", "cuda"))
        times = {"One thread (s)": cpu, "GPU (s)": cuda, "Ratio": cpu / cuda}
        rows.append({"Fit": call} | {name: f"{value:.1f}" for name, value in times.items()})
        print(rows[-1], flush=True)
    machine = f"{torch.cuda.get_device_name()} beside an {processor()}"
    write_table("gpu", rows, f"{machine}, with PyTorch {torch.__version__}. Simulated data.")


def main():
    parts = {part.__name__: part for part in (calls, backbones, parallel, search, gpu)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts)[:-1])
    matplotlib.use("agg")
    mne.set_log_level("ERROR")
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for name in parser.parse_args().parts:
            parts[name]()


if __name__ == "__main__":
    main()
