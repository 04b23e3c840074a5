"""Which covariance the aligner whitens by."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skbci import DomainAligner, Stream
from .. import cases

NOISE = np.random.default_rng(0).standard_normal((40, 4, 400))
# Half the trials have variance 1, and half 4.
UNEVEN = NOISE * np.repeat([1, 2], 20)[:, None, None]


@pytest.mark.parametrize(("metric", "mean"), [("euclid", 2.5), ("riemann", 2.0)])
@pytest.mark.parametrize("subjects", [None, np.repeat([0, 1], 20)], ids=["trials", "domains"])
def test_the_reference_is_the_arithmetic_or_the_geometric_mean(metric, mean, subjects):
    aligner = DomainAligner(metric).fit(UNEVEN, subjects=subjects)
    assert_allclose(aligner.whitener_, np.eye(4) / np.sqrt(mean), atol=0.02)


def test_shrinkage_adds_its_share_of_the_mean_power():
    aligner = DomainAligner(shrinkage=0.5).fit(3 * NOISE)
    assert_allclose(aligner.whitener_, np.eye(4) / np.sqrt(9 * 1.5), atol=0.01)


def test_a_calibration_reaches_a_running_stream_at_its_next_trial():
    aligner, new = DomainAligner().fit(cases.imagery()[0]), 1.5 * cases.imagery(seed=1)[0]
    stream = Stream(aligner)
    before = stream.push(new[0])
    aligner.adapt(new)
    stream.reset()
    after = stream.push(new[0])
    assert_allclose(after, aligner.transform(new)[0], atol=1e-5)
    assert before.std() / after.std() == pytest.approx(1.5, abs=0.05)
