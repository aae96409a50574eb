import numpy as np
import pytest

import gtn
from gtn import nn


@pytest.mark.parametrize("dilation", [2, 5])
def test_a_dilated_window_stays_inside_its_sample(rng, dilation):
    samples, layer = [rng.normal(size=(length, 2)) for length in (7, 1, 12, 3)], nn.Conv1d(3, dilation=dilation)
    with nn.initializing():
        found = layer.forward_batch(nn.Batch.pack(samples))
    padded = [np.pad(x, [(dilation, dilation), (0, 0)]) for x in samples]
    taps = layer.weight.data[:, 0]
    expected = [sum(x[i * dilation :][: len(x) - 2 * dilation] @ taps[i] for i in range(3)) for x in padded]
    np.testing.assert_allclose(found.values, np.concatenate(expected), atol=1e-6)


def test_a_residual_block_adds_its_input_and_has_sound_gradients(rng):
    x = rng.normal(size=(2, 5, 3)).astype(np.float32)
    np.testing.assert_allclose(nn.Residual([nn.Tanh()])(x), x + np.tanh(x), rtol=1e-6)
    network = [nn.Residual([nn.Conv1d(3, dilation=2), nn.Tanh()]), nn.Residual([nn.Conv1d(3, dilation=3)])]
    gtn.testing.check_transformer(gtn.FrameRecognizer(network, "ab"), list(x))
    with nn.initializing(), pytest.raises(gtn.GTNError, match="Give the last of them 3 channels"):
        nn.Residual(nn.Linear(4))(x)


def test_spec_augment_follows_the_key_alone(rng):
    x, layer = rng.random((2, 40, 100, 1), np.float32), nn.SpecAugment(bands=6, frames=8, colour=0.1, noise=0.4)
    np.testing.assert_array_equal(layer(x), x)
    together = layer(x, [(1,), (2,)])
    np.testing.assert_array_equal(together[1:], layer(x[1:], [(2,)]))
    assert (together[1:] != layer(x[1:], [(3,)])).mean() > 0.5


def test_spec_augment_hides_whole_bands_and_frames(rng):
    x = rng.random((20, 40, 100, 1), np.float32)
    hidden = (nn.SpecAugment(bands=6, frames=8)(x, [(key,) for key in range(20)]) != x)[..., 0]
    bands, frames = hidden.all(axis=2), hidden.all(axis=1)
    assert (hidden == bands[:, :, None] | frames[:, None]).all()
    assert 6 < bands.sum(axis=1).max() <= 12 and 8 < frames.sum(axis=1).max() <= 16


def test_muon_evens_out_a_matrix_and_moves_the_rest_as_adam_does(rng):
    left, _, right = np.linalg.svd(rng.normal(size=(48, 16)), full_matrices=False)
    gradients = {"matrix": (left * np.geomspace(1, 0.02, 16) @ right).reshape(3, 16, 16), "bias": rng.normal(size=16)}
    ours, adams = ({name: nn.Parameter(np.zeros_like(x)) for name, x in gradients.items()} for _ in range(2))
    nn.Muon(0.1).step(ours, gradients, 1)
    nn.Adam(0.1).step(adams, gradients, 1)
    step = left.T @ ours["matrix"].data.reshape(48, 16) @ right.T / (-0.1 * 0.2 * 48**0.5)
    np.testing.assert_allclose(step, np.diag(np.diag(step)), atol=1e-9)
    np.testing.assert_allclose(np.diag(step), 1, atol=0.35)
    np.testing.assert_array_equal(ours["bias"].data, adams["bias"].data)
