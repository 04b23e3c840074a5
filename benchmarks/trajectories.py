"""Trajectory decoding beside its controls: ``python -m benchmarks.trajectories``."""

import argparse

import joblib
import numpy as np
import pandas as pd
from scipy import signal
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skbci
from skbci.datasets import make_reaching
from skbci.kinematics import PUBLISHED_DECODER
from skbci.metrics import trajectory_correlation, trajectory_rmse
from . import recordings
from .reporting import CACHE, spread, write_table

SEEDS = 0, 1, 2
FULL = "**Default pipeline**"


def ridge(features, y, new_features):
    """The peer: scikit-learn's ridge on ``(trials, steps, features)``, penalised by trial folds.

    Returns out-of-fold outputs and those for the new trials.
    """

    def fit_predict(train, other):
        n_steps = y.shape[1]
        folds = [
            tuple((part[:, None] * n_steps + np.arange(n_steps)).ravel() for part in fold)
            for fold in KFold(3, shuffle=True, random_state=0).split(train)
        ]
        alphas = len(train) * n_steps * np.logspace(-2, 1, 4)
        model = make_pipeline(StandardScaler(), RidgeCV(alphas, cv=folds))
        model.fit(np.vstack(features[train]), np.vstack(y[train]))
        return model.predict(np.vstack(other)).reshape(len(other), n_steps, -1)

    out_of_fold = np.empty(y.shape)
    for train, held_out in KFold(5, shuffle=True, random_state=0).split(y):
        out_of_fold[held_out] = fit_predict(train, features[held_out])
    return out_of_fold, fit_predict(np.arange(len(y)), new_features)


def causal_ridge(decoded, y, new):
    """The peer corrector: for each step, ridge on everything decoded so far."""
    scale, steps = decoded.std(axis=(0, 1)), []
    for step in range(y.shape[1]):
        past, new_past = ((x[:, : step + 1] / scale).reshape(len(x), -1) for x in (decoded, new))
        model = RidgeCV(np.logspace(-1, 4, 11), alpha_per_target=True).fit(past, y[:, step])
        steps.append(model.predict(new_past))
    return np.stack(steps, axis=1)


def split_of(name, seed, index):
    if name.startswith("iackd"):
        data = recordings.iackd()
        if name == "iackd-central":
            data.X = data.X[:, np.isin(data.ch_names, recordings.SENSORIMOTOR)]
        return data, data.run != index + 1
    if name == "planted":
        data = recordings.planted_reaching(recordings.SUBJECTS_WITH_FEET[index], seed)
        return data, np.arange(len(data.X)) < 128
    data = make_reaching(random_state=seed)
    return data, data.day == 1


def peer_features(name, data, ersp):
    if name.startswith("iackd"):
        # The trailing 160 ms mean potential.
        return signal.lfilter(np.ones(16) / 16, 1, data.X)[..., 20::4].swapaxes(1, 2)
    # The slow potential and five band powers, each averaged over the last ten columns.
    rows = ersp.transform(data.X)
    bands = [rows[:, :, band].mean(axis=2) for band in np.split(np.arange(40), [1, 7, 13, 20, 30])]
    return signal.lfilter(np.ones(10) / 10, 1, np.hstack(bands))[..., 39:].swapaxes(1, 2)


def run_split(name, seed, index):
    data, train = split_of(name, seed, index)
    y, y_test, outputs = data.y[train], data.y[~train], {}
    ersp = skbci.ERSPTransformer(sfreq=data.sfreq, tmin=data.tmin).fit(data.X[train], y)
    images = ersp.transform(data.X)

    def decode(decoder, images=images, order=slice(None)):
        decoder.set_params(random_state=seed)
        return decoder.fit_transform(images[train][order], y), decoder.predict(images[~train])

    def correct(pair, **options):
        corrector = skbci.ResidualSACCorrector(random_state=seed, **options)
        return corrector.fit(pair[0], y).predict(pair[1])

    outputs["Mean trajectory (no EEG)"] = np.broadcast_to(y.mean(axis=0), y_test.shape)
    if seed == 0 or name == "simulated":
        shuffle = np.random.default_rng(seed).permutation(len(y))
        outputs["Default pipeline, shuffled EEG"] = correct(
            decode(skbci.CNNLSTMVelocityRegressor(), order=shuffle)
        )
    features = peer_features(name, data, ersp)
    peer = ridge(features[train], y, features[~train])
    outputs["Ridge (peer)"] = peer[1]
    outputs["Ridge + causal ridge (peer)"] = causal_ridge(peer[0], y, peer[1])
    if name == "simulated":
        power = skbci.ERSPTransformer(sfreq=data.sfreq, tmin=data.tmin, freqs=range(1, 41))
        plain = decode(
            skbci.CNNLSTMVelocityRegressor(**PUBLISHED_DECODER),
            power.fit(data.X[train], y).transform(data.X),
        )
        outputs["Paper's plain decoder"] = plain[1]
        outputs["Plain decoder + SAC, paper's observation"] = correct(plain, history=0, init="zero")
        outputs["Plain decoder + default corrector"] = correct(plain)
    linear, ours = decode(skbci.RidgeVelocityRegressor()), decode(skbci.CNNLSTMVelocityRegressor())
    outputs["Linear path alone"] = linear[1]
    outputs["Linear path + causal ridge"] = causal_ridge(linear[0], y, linear[1])
    outputs["Linear path + default corrector"] = correct(linear)
    outputs["Default decoder"] = ours[1]
    outputs["Default decoder + causal ridge"] = causal_ridge(ours[0], y, ours[1])
    outputs["Default pipeline, no SAC updates"] = correct(ours, max_updates=0)
    outputs[FULL] = correct(ours)
    place = {"task": name, "seed": seed, "split": index}
    return [place | {"method": method} | scores(y_test, out) for method, out in outputs.items()]


def scores(y, output):
    r = trajectory_correlation(y, output, per_axis=True)
    return dict(zip("xyz", r, strict=True)) | {"r": r.mean(), "rmse": trajectory_rmse(y, output)}


def run_corrector(name, seed):
    """Correctors on one decoder's errors."""
    if name.startswith("IACKD"):
        data = recordings.iackd()
        data.y = np.load(recordings.data_folder() / "iackd/s3_left.npz")["y"][
            :, :: IACKD_STRIDES[name]
        ]
        trains = [data.run != run for run in range(1, 5)]
    else:
        data = make_reaching(random_state=seed, **SIMULATED[name])
        trains = [data.day == 1]
    rows = []
    for train in trains:
        context = 0 if "memoryless" in name else 39
        decoder = skbci.RidgeVelocityRegressor(
            sfreq=data.sfreq, tmin=data.tmin, context=context, random_state=seed
        )
        y, y_test = data.y[train], data.y[~train]
        decoded, new = decoder.fit_transform(data.X[train], y), decoder.predict(data.X[~train])
        outputs = {"Decoded": new, "Causal ridge": causal_ridge(decoded, y, new)}
        outputs["Corrector"] = (
            skbci.ResidualSACCorrector(random_state=seed).fit(decoded, y).predict(new)
        )
        if name.startswith("All"):
            clockless = skbci.ResidualSACCorrector(use_time=False, random_state=seed).fit(
                decoded, y
            )
            outputs["No clock, by trial"] = clockless.predict(new)
            outputs["No clock, one stream"] = clockless.predict(new.reshape(1, -1, 3)).reshape(
                new.shape
            )
        place = {"task": name, "seed": seed}
        rows += [
            place | {"method": method} | scores(y_test, out) for method, out in outputs.items()
        ]
    return rows


IACKD_STRIDES = {"IACKD, 22 steps": 8, "IACKD, 44 steps": 4, "IACKD, 176 steps": 1}
SIMULATED = {
    "Simulated, 20 steps": {"tracker_rate": 10},
    "Simulated, 120 steps": {},
    "Simulated, 300 steps": {"tracker_rate": 150},
    "All directions": {"directions": "all"},
    "All directions, memoryless decoder": {"directions": "all"},
}


def cell(rows, column, digits=3):
    return spread(rows.groupby("seed")[column].mean(), digits)


def write_decoder_tables(results):
    def methods(name):
        return results[results["task"] == name].groupby("method", sort=False)

    central = dict(list(methods("iackd-central")))
    iackd = [
        {
            "Method": method,
            "r on x, nine central channels": cell(central[method], "x"),
            "r on x, all channels": cell(rows, "x"),
            "The same, run 4": cell(rows[rows["split"] == 3], "x"),
            "r, all axes": cell(rows, "r"),
            "RMSE (m/s)": cell(rows, "rmse", 4),
        }
        for method, rows in methods("iackd")
    ]
    write_table("trajectories-iackd", iackd)
    for name in "planted", "simulated":
        table = [
            {"Method": method}
            | {f"r on {axis}": cell(rows, axis) for axis in "xyz"}
            | {"r": cell(rows, "r"), "RMSE (m/s)": cell(rows, "rmse", 4)}
            for method, rows in methods(name)
        ]
        write_table(f"trajectories-{name}", table)


def write_corrector_tables(results):
    means = results.groupby(["task", "method"], sort=False)[["r", "rmse"]].mean()
    text = means.apply("{0[r]:.3f} / {0[rmse]:.4f}".format, axis=1).unstack(sort=False)
    text = text.rename_axis("Errors (r / RMSE in m/s)").reset_index()
    clockless = text["No clock, by trial"].notna()
    write_table("corrector", text[~clockless].dropna(axis=1))
    write_table("corrector-no-clock", text[clockless])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n-jobs", type=int, default=2)
    parallel = joblib.Parallel(parser.parse_args().n_jobs, verbose=5)
    memory = joblib.Memory(CACHE, verbose=0)

    def run(function, jobs):
        parts = parallel(joblib.delayed(memory.cache(function))(*job) for job in jobs)
        return pd.DataFrame([row for rows in parts for row in rows])

    splits = [
        (name, seed, run)
        for name in ("iackd", "iackd-central")
        for seed in SEEDS
        for run in range(4)
    ]
    # Each seed has its own person.
    splits += [(name, seed, seed) for name in ("planted", "simulated") for seed in SEEDS]
    write_decoder_tables(run(run_split, splits))
    names = [*IACKD_STRIDES, *SIMULATED]
    write_corrector_tables(run(run_corrector, [(name, seed) for name in names for seed in SEEDS]))


if __name__ == "__main__":
    from benchmarks import trajectories  # so that worker processes can find its functions

    trajectories.main()
