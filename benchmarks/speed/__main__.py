import argparse
import json
import os
import warnings

# Some machines pin an old OpenBLAS kernel, which would slow the peers that use NumPy.
for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
    os.environ.pop(name, None)
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


def main():
    import mne
    import torch

    from ..reporting import CACHE, processor, write_table
    from . import agents, networks, signals
    from .timing import Race

    jobs = {
        "ersp": signals.ersp,
        "eegnet": networks.eegnet,
        "backbones": networks.other_backbones,
        "riemann": signals.riemann,
        "policy": agents.window_policy,
        "window": networks.one_window,
        "cnn-lstm": networks.cnn_lstm,
        "sac": agents.corrector,
    }
    parser = argparse.ArgumentParser(description="Time each job beside its peer.")
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs, help="rerun only these")
    chosen = parser.parse_args().jobs
    warnings.simplefilter("ignore")
    mne.set_log_level("ERROR")
    CACHE.mkdir(exist_ok=True)
    paths = {name: CACHE / f"speed-{name}.json" for name in jobs}
    for name in chosen:
        races = []
        for race in jobs[name]():
            print(f"{race.theirs / race.ours:.1f}x", race, flush=True)
            races.append(race._replace(agrees=bool(race.agrees)))
        paths[name].write_text(json.dumps(races))

    rows = []
    for path in filter(os.path.exists, paths.values()):
        for race in (Race(*fields) for fields in json.loads(path.read_text())):
            ratio, at_least = race.theirs / race.ours, ">" * race.capped
            met = ratio >= race.target and race.agrees
            rows.append(
                {
                    "Job": race.job,
                    "Peer": race.peer,
                    "Shape": race.shape,
                    "skbci (s)": f"{race.ours:.3g}",
                    "Peer (s)": f"{at_least}{race.theirs:.3g}",
                    "Ratio": f"{at_least}{ratio:.1f}",
                    "Target": f"{race.target:g}" + ("" if met else ", **missed**"),
                    "Check (skbci / peer)": race.check + ("" if race.agrees else ", **differs**"),
                }
            )
    write_table("speed", rows, f"One thread of an {processor()}, PyTorch {torch.__version__}.")


main()
