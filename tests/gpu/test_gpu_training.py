"""Networks and runs on a real GPU, against the same on the CPU."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import gtn
import toy_task
from gtn import nn


def differentiate(layer, device, samples):
    params = {path: each for path, each in nn.parameters(layer).items() if not each.frozen}

    def total(*arrays):
        with nn.bound(params, arrays):
            y = layer.forward_batch(nn.Batch.pack(samples, [(0, 0, n) for n in range(len(samples))])).values
        assert y.device.type == device
        return (y * y).sum()

    value, gradients = gtn.get_backend("torch", device=device).value_and_grad(total, [p.data for p in params.values()])
    return value, *gradients


def test_layers_give_the_cpus_gradients(real_gpu, rng, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    samples = [rng.normal(size=(8, width, 2)).astype(np.float32) for width in (9, 34, 14, 7)]
    convolutions = [nn.Conv2d(4, 5, stride=2), nn.ReLU(), nn.MaxPool(), nn.GroupNorm(2), nn.Conv1d(6), nn.GELU()]
    network = nn.Sequential([*convolutions, nn.Residual([nn.LayerNorm(), nn.Conv1d(6), nn.Dropout(0.2)]), nn.Linear(3)])
    with nn.initializing(0):
        network.forward_batch(nn.Batch.pack(samples))
    for found, expected in zip(*(differentiate(network, on, samples) for on in (real_gpu, "cpu")), strict=True):
        assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


def test_a_torch_module_keeps_its_statistics_and_its_dropout_follows_the_keys(real_gpu, rng):
    module = torch.nn.Sequential(torch.nn.Conv2d(1, 2, 3), torch.nn.BatchNorm2d(2), torch.nn.Dropout())
    layer, samples = nn.TorchModule(module), list(rng.random((3, 8, 12, 1), np.float32))
    first, second = (differentiate(layer, real_gpu, samples)[0] for _ in range(2))
    assert first == pytest.approx(second)
    assert layer.weights["1.num_batches_tracked"].data == 2


def test_a_recipe_learns_as_on_the_cpu_and_its_run_opens_there(real_gpu, tmp_path):
    (recipe := tmp_path / "toy.yaml").write_text(toy_task.RECIPE)
    runs = [gtn.train(recipe, tmp_path / on, ["backend=torch", f"device={on}"], quiet=True) for on in (real_gpu, "cpu")]
    found, expected = (run.predict(toy_task.frames_of("cab", 0.1)) for run in runs)
    assert found.text == "cab"
    assert found.confidence == pytest.approx(expected.confidence, abs=1e-3)


@pytest.mark.parametrize(
    ("backend", "device", "message"),
    [("torch", "cuda:99", "finds"), ("torch", "gpu", "no device 'gpu'"), ("autograd", "cuda", "backend=torch")],
)
def test_a_device_that_cannot_be_had_is_named(backend, device, message):
    with pytest.raises(gtn.GTNError, match=message):
        gtn.get_backend(backend, device=device)
