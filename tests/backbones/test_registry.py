import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from skbci._core.layers import causal_filter
from skbci.backbones import BACKBONES, layers
from .. import cases

# Millions, from Table V of Luo et al. 2026, which rounds to a thousand.
PUBLISHED = {
    "eegnet": 0.002,
    "mshallowconvnet": 0.014,
    "fbcnet": 0.002,
    "atcnet": 0.036,
    "eegconformer": 0.278,
    "tslanet": 0.366,
}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", PUBLISHED)
def test_parameter_count_is_near_the_papers(name):
    count = sum(parameter.numel() for parameter in BACKBONES[name](22, 250, 4, 250).parameters())
    assert count / 1e6 == pytest.approx(PUBLISHED[name], rel=0.07, abs=0.0008)


@pytest.mark.parametrize("name", BACKBONES)
@pytest.mark.parametrize(("sfreq", "n_channels"), [(128, 3), (250, 22), (1000, 64)])
def test_the_shared_pass_equals_window_by_window_and_is_causal(name, sfreq, n_channels):
    network = BACKBONES[name](n_channels, sfreq, 3, sfreq).eval()
    x = torch.randn(2, n_channels, 2 * sfreq)
    starts = np.array([0, 13, sfreq // 2 + 1, sfreq])
    shared = network(x, starts)
    for index, start in enumerate(starts):
        begin = max(0, start - network.lead)
        alone = network(x[..., begin : start + sfreq], np.array([start - begin]))
        assert_close(shared[:, index], alone[:, 0], atol=1e-4, rtol=0)
    x[..., 13 + sfreq :] *= 1e6
    assert torch.equal(network(x, starts)[:, :2], shared[:, :2])


@pytest.mark.parametrize("name", BACKBONES)
@pytest.mark.parametrize("sfreq", [128, 160, 250, 512, 1000])
def test_the_stated_shortest_window_works(name, sfreq):
    n_times = round(BACKBONES[name].shortest * sfreq)
    logits = BACKBONES[name](3, n_times, 2, sfreq).eval()(torch.randn(2, 3, n_times))
    assert not torch.equal(logits[0], logits[1])
    with pytest.raises(ValueError, match="too short"):
        BACKBONES[name](3, n_times - 1, 2, sfreq)


@pytest.mark.parametrize("name", BACKBONES)
def test_each_learns_a_planted_rhythm(name):
    X, y = cases.imagery(96, n_times=121, strength=2)
    model = cases.sliding(cases.network(name, max_epochs=20, batch_size=16), window=1.0)
    assert model.fit(X[:64], y[:64]).score(X[64:], y[64:]) > 0.85


@pytest.mark.parametrize(
    ("n_times", "n_taps", "advance"),
    [(300, 62, 0), (40, 62, 0), (130, 16, 8), (62, 16, 8), (200, 1, 0)],
)
def test_block_filter_is_a_convolution(n_times, n_taps, advance):
    x, kernels = torch.randn(2, 3, n_times), torch.randn(2, n_taps)
    full = np.array(
        [[np.convolve(row, k) for row in rows] for rows, k in zip(x, kernels, strict=True)]
    )
    np.testing.assert_allclose(
        causal_filter(x, kernels, advance), full[..., advance : advance + n_times], atol=1e-4
    )


@pytest.mark.parametrize("name", BACKBONES)
def test_the_short_cuts_for_one_window_change_nothing(name):
    network, x = BACKBONES[name](5, 128, 3, 128).eval(), torch.randn(2, 5, 140)
    with torch.no_grad():
        assert_close(network(x[:1]), network(x, np.array([0, 5]))[:1, 0], atol=1e-4, rtol=0)


def test_separable_front_end_equals_the_textbook_order():
    front, x = layers.SeparableFrontEnd(5, 8, 2, 31).eval(), torch.randn(3, 5, 200)
    temporal = functional.conv2d(
        functional.pad(x, (30, 0))[:, None], front.temporal.flip(1)[:, None, None]
    )
    spatial = functional.conv2d(temporal, front.spatial[:, None, :, None], groups=8)[:, :, 0]
    assert_close(front(x).transpose(0, 1), functional.elu(spatial), atol=1e-4, rtol=0)


def test_shallow_front_end_equals_two_convolutions():
    front, x = layers.ShallowFrontEnd(5, 6, 11), torch.randn(3, 5, 200)
    temporal = functional.conv2d(x[:, None], front.temporal[:, None, None])
    expected = functional.conv2d(temporal, front.spatial[..., None])[:, :, 0]
    assert_close(front(x).transpose(0, 1), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("size", "step", "stride"), [(4, 4, 25), (75, 22, 25), (100, 100, 25)])
def test_window_pool_equals_pooling_each_cut_window(size, step, stride):
    x, starts = torch.randn(2, 3, 300), np.arange(0, 200, stride)
    cut = torch.stack([x[..., start : start + 100] for start in starts], dim=2).flatten(1, 2)
    assert_close(
        layers.WindowPool(100, size, step)(x, starts), functional.avg_pool1d(cut, size, step)
    )


@pytest.mark.parametrize(("left", "dilation"), [(1, 1), (3, 2)])
def test_token_convolution_equals_conv1d(left, dilation):
    conv, x = layers.TokenConv(3, 5, 4, left, dilation), torch.randn(2, 4, 3)
    padded = functional.pad(x.mT, (left * dilation, (3 - left) * dilation))
    assert_close(
        conv(x), functional.conv1d(padded, conv.weight.mT, conv.bias, dilation=dilation).mT
    )
