"""The names under which each estimator's fitted state is stored. They are the file format.

A file holds only these names, flat, such as "guard.level". So a class may be renamed, moved or
nested elsewhere, and a renamed attribute is listed as ``stored_name=attribute``. To add, drop or
change a stored value, raise ``FORMAT_VERSION`` and migrate.
"""

from collections.abc import Sequence
from typing import Any

import skbci
from skbci._core.signal.framer import Framer
from skbci._core.signal.guard import Guard
from skbci._core.signal.offsets import OffsetRule
from skbci._core.signal.repair import GainRule
from skbci._core.signal.stand_ins import StandIns
from skbci._core.validation.eeg import Recording
from skbci._core.validation.history import History
from skbci._core.validation.likeness import Likeness
from skbci.imagery.decision.agent import Agent
from skbci.imagery.decision.deciders import Decider
from skbci.imagery.decision.observation import Observer
from skbci.imagery.decision.policy import PolicyShape
from skbci.imagery.decision.rule import RuleDecider
from skbci.imagery.frames.conditioning import Conditioner
from skbci.imagery.scores.bank.blend import Blend
from skbci.imagery.scores.bank.drift import Drift
from skbci.imagery.scores.bank.learner import Learner, Paths
from skbci.imagery.scores.bank.model import CovarianceModel
from skbci.imagery.scores.bank.references import BandReferences
from skbci.imagery.scores.bank.space import Space
from skbci.imagery.scores.first_stage import FirstStage
from skbci.imagery.scores.network import NetworkModel
from skbci.imagery.scores.user import UserModel
from skbci.imagery.seen import Seen
from skbci.kinematics.correction.agents import Correction
from skbci.kinematics.correction.environment import Senses
from skbci.kinematics.decoding.network import NetworkShape
from skbci.kinematics.decoding.ridge_path import RidgePath
from skbci.kinematics.decoding.scaling import Scaling
from skbci.kinematics.decoding.seen_trials import SeenTrials
from skbci.kinematics.decoding.training import CNNLSTMModel
from skbci.kinematics.frames.spectrogram import Spectrogram
from skbci.preprocessing._calibration import Calibration
from skbci.preprocessing._class_mix import ClassPatterns


class Part:
    """Some stored values, and the class that holds them today.

    ``inner`` gives the attributes that hold other parts: one that may be absent, a tuple of which
    the first that fits is taken, or a list for a tuple of all that are present.
    """

    def __init__(self, name: str, kind: Any, stored: str = "", **inner: Any) -> None:
        self.name, self.kind, self.inner = name, kind, inner
        pairs = (entry.partition("=") for entry in stored.split())
        self.attributes = {f"{name}.{key}": attribute or key for key, _, attribute in pairs}

    def write(self, value: Any) -> dict[str, Any]:
        stored = {key: getattr(value, attribute) for key, attribute in self.attributes.items()}
        for attribute, options in self.inner.items():
            held = getattr(value, attribute)
            for item in held if isinstance(options, list) else [held]:
                for part in _each_of(options):
                    stored |= part.write(item) if type(item) is part.kind else {}
        return stored

    def read(self, stored: dict[str, Any]) -> dict[str, Any]:
        """The values of the class's attributes."""
        values = {attribute: stored[key] for key, attribute in self.attributes.items()}
        for attribute, options in self.inner.items():
            found = [
                part.kind(**part.read(stored)) for part in _each_of(options) if part.is_in(stored)
            ]
            values[attribute] = (
                tuple(found) if isinstance(options, list) else next(iter(found), None)
            )
        return values

    def is_in(self, stored: dict[str, Any]) -> bool:
        return not self.attributes or not self.attributes.keys().isdisjoint(stored)


def _each_of(options: Any) -> Sequence[Part]:
    return [options] if isinstance(options, Part) else options


def _fitted(name: str, stored: str, **inner: Any) -> tuple[str, Part]:
    """A public estimator, whose attributes end in an underscore."""
    names = " ".join(f"{key}={key}_" for key in ["n_features_in", *stored.split()])
    return name, Part("fitted", getattr(skbci, name), names, **inner)


_STAND_INS = Part("stand_ins", StandIns, "covariance noise")
_GUARD = Part("guard", Guard, "watch span level floor ceiling jump", stand_ins=_STAND_INS)
_RECORDING = Part(
    "recording",
    Recording,
    "n_channels n_times sfreq tmin ch_names amplitude band rows",
    history=Part("history", History, "reference highpass lowpass"),
    likeness=Part("likeness", Likeness, "n_samples averaged edges powers core"),
    guard=_GUARD,
)
_FRONT_END = {
    "guard": _GUARD,
    "offset": Part("offset", OffsetRule, "n_samples least follows_from memory"),
    "gain_rule": Part("gain", GainRule, "sample usual tolerance"),
}

_REFERENCES = Part("bands", BandReferences, "length kernels whiteners loadings")
_LEARNER = Part(
    "learner",
    Learner,
    "mean variance prior own recent n_own distance waiting waiting_codes",
    space=Part("space", Space, "tiles stages edges ignores_level sharpens"),
    blend=Part("blend", Blend, "promise usual products agreements n_trials between"),
    paths=Part("paths", Paths, "scores codes"),
    drift=Part("drift", Drift, "chances offsets variances trusted"),
)
_READOUT = "stages coef intercept temperature"
_NETWORK = "backbone arguments n_channels length n_classes sfreq lead weights curves"
_FIRST_STAGE = Part(
    "first_stage",
    FirstStage,
    conditioner=Part("conditioner", Conditioner, "scale limits sos", **_FRONT_END),
    windows=Part("windows", Framer, "length stride=hop first"),
    models=[
        Part("readout", CovarianceModel, _READOUT, references=_REFERENCES, learner=_LEARNER),
        Part("network", NetworkModel, _NETWORK),
        Part("user_model", UserModel, "classifier length n_classes"),
    ],
)
_OBSERVER = Part("observer", Observer, "state n_windows mean scale reliability")
_POLICY = Part(
    "policy", PolicyShape, "n_inputs history history_size history_encoder sees_own_state"
)
_RULE = "action_weights mask rule least_reliability trial_evidence"
_DECIDERS = (
    Part("agent", Agent, "action_weights mask weights", observer=_OBSERVER, shape=_POLICY),
    Part("rule", RuleDecider, _RULE, observer=_OBSERVER),
    Part("all_windows", Decider, "action_weights"),
)
_CLASSIFIER = {"recording_": _RECORDING, "stage_": _FIRST_STAGE, "decider_": _DECIDERS}
_ADAPTIVE = {"seen_": Part("seen", Seen, "fitted adapted"), **_CLASSIFIER}

_SPECTROGRAM = Part(
    "spectrogram",
    Spectrogram,
    "bank has_slow_row scale floor baseline spread own_baseline settled fill ahead",
    steps=Part("steps", Framer, "hop first lead context delay"),
    **_FRONT_END,
)
_SCALING = "context image_mean image_spread target_mean target_spread fill"
_SEEN = Part("seen_trials", SeenTrials, "fingerprints decoded")
_DECODER = {"scaling_": Part("scaling", Scaling, _SCALING), "seen_": _SEEN}
_RIDGE_PATH = Part("ridge_path", RidgePath, "bands lags coef")
_LAYERS = "n_channels n_freqs width n_axes filters lstm_sizes dropout linear_path"
_SHAPE = Part("layers", NetworkShape, _LAYERS)
_CNN_LSTM = Part("cnn_lstm", CNNLSTMModel, "weights share curves", shape=_SHAPE, path=_RIDGE_PATH)
_SENSES = "target_mean target_spread decoded_mean decoded_spread retention memory_spread n_steps"
_AGENTS = "n_agents sizes weights linear axes last_step keeps_rest"
_CORRECTION = Part("correction", Correction, _AGENTS, senses=Part("senses", Senses, _SENSES))
_VALIDATED = "flat_targets corrected_axes fell_back n_updates validation curves"

_ESTIMATORS = [
    _fitted("CausalBandpass", "sos passes_offset", recording_=_RECORDING),
    _fitted(
        "DomainAligner",
        "whitener offset spectrum",
        recording_=_RECORDING,
        patterns_=Part(
            "class_patterns", ClassPatterns, "classes shares means filters scatter noise wander"
        ),
        recent_=Part("recent_trials", Calibration, "before matrices members"),
    ),
    _fitted("FilterBankClassifier", "classes band curves", **_ADAPTIVE),
    _fitted("NeuralClassifier", "classes band curves", **_CLASSIFIER),
    _fitted("SlidingWindowClassifier", "classes band curves", **_ADAPTIVE),
    _fitted("TSEWindowSelector", "classes band curves fell_back validation rule", **_ADAPTIVE),
    _fitted("ERSPTransformer", "freqs step times", recording_=_RECORDING, plan_=_SPECTROGRAM),
    _fitted("RidgeVelocityRegressor", "flat_targets ersp", model_=_RIDGE_PATH, **_DECODER),
    _fitted("CNNLSTMVelocityRegressor", "flat_targets", model_=_CNN_LSTM, **_DECODER),
    _fitted("MeanTrajectoryRegressor", "flat_targets context mean rows", recording_=_RECORDING),
    _fitted("ResidualSACCorrector", _VALIDATED, correction_=_CORRECTION),
]
LAYOUTS = dict(_ESTIMATORS)
