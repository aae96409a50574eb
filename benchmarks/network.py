"""One training step of the `digits` recipe's network on autograd, against the same network in plain PyTorch.

The strips have one width, so that PyTorch spends nothing on padding. The loss is the mean squared
segment score, so that neither side's time includes graph operations.
"""

import time
from collections.abc import Callable
from importlib.resources import files

import numpy as np
import torch
import yaml

import gtn
from gtn import nn

BATCH, HEIGHT, WIDTH = 32, 28, 88


def digits_recognizer() -> gtn.Recognizer:
    recipe = yaml.safe_load(files("gtn.recipes").joinpath("digits.yaml").read_text(encoding="utf-8"))
    options = recipe["pipeline"][1]["recognizer"]
    layers = []
    for entry in options.pop("network"):
        ((name, given),) = entry.items() if isinstance(entry, dict) else [(entry, {})]
        layers.append(nn._LAYERS[name](**given) if isinstance(given, dict) else nn._LAYERS[name](given))
    return gtn.Recognizer(layers, list("0123456789"), **options)


def torch_layer(layer: nn.Layer) -> torch.nn.Module:
    """PyTorch's counterpart of a layer, with the same first weights."""
    if isinstance(layer, nn.ReLU):
        return torch.nn.ReLU(inplace=True)
    if isinstance(layer, nn.MaxPool):
        return torch.nn.MaxPool2d(layer._size, layer._stride)
    if isinstance(layer, nn.LayerNorm):
        return ChannelNorm(len(layer.gain.data))
    weight = torch.tensor(layer.weight.data)
    if isinstance(layer, nn.Linear):
        module, weight = torch.nn.Linear(*weight.shape), weight.T
    else:
        width, height, channels, outputs = weight.shape
        padding = height // 2, width // 2
        module = torch.nn.Conv2d(channels, outputs, (height, width), layer._stride, padding)
        weight = weight.permute(3, 2, 1, 0)
    module.load_state_dict({"weight": weight, "bias": torch.tensor(layer.bias.data)})
    return torch.nn.Sequential(Columns(), module) if isinstance(layer, nn.Conv1d) else module


class ChannelNorm(torch.nn.LayerNorm):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


class Columns(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.transpose(1, 2).flatten(1, 2).unsqueeze(2)


class TorchRecognizer(torch.nn.Module):
    def __init__(self, ours: gtn.Recognizer) -> None:
        super().__init__()
        self.trunk = torch.nn.Sequential(*map(torch_layer, ours.network.layers))
        self.roles, self.output = torch_layer(ours.segments.roles), torch_layer(ours.output)
        self.widths = torch.nn.Parameter(torch.tensor(ours.segments.widths.data))
        self.to(memory_format=torch.channels_last)  # PyTorch's faster layout on a CPU

    def forward(self, images: torch.Tensor, start: torch.Tensor, end: torch.Tensor) -> torch.Tensor:
        frames = self.roles(self.trunk(images).flatten(1, 2).mT)
        hidden = self.widths.index_select(0, end - start - 1)
        for role, column in zip(frames.chunk(3, 2), (start, (start + end - 1) // 2, end - 1), strict=True):
            hidden = hidden + role.index_select(1, column * frames.shape[1] // WIDTH)
        return self.output(hidden.relu())


def fastest(step: Callable[[], float], repeats: int = 30) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        step()
        times.append(time.perf_counter() - began)
    return min(times)


def measure() -> tuple[float, float]:
    """Seconds a step, ours and PyTorch's."""
    images = np.random.default_rng(0).random((BATCH, HEIGHT, WIDTH), np.float32)
    graphs, recognizer = gtn.Segmenter()(list(images)), digits_recognizer()
    with nn.initializing(0):
        recognizer.class_scores(graphs)
    params, optimizer, peer = nn.parameters(recognizer), nn.Adam(1e-4), TorchRecognizer(recognizer)
    peer_optimizer = torch.optim.Adam(peer.parameters(), 1e-4)
    peer_inputs = torch.tensor(images[:, None]), *torch.tensor(graphs[0].attrs["span"]).long().T

    def loss(*arrays: np.ndarray) -> np.ndarray:
        with nn.bound(params, arrays):
            scores = recognizer.class_scores(graphs)
        return gtn.xp(scores).mean(scores * scores)

    def our_step() -> float:
        value, gradients = gtn.get_backend("autograd").value_and_grad(loss, [p.data for p in params.values()])
        optimizer.step(params, dict(zip(params, gradients, strict=True)), 1)
        return value

    def torch_step() -> float:
        peer_optimizer.zero_grad()
        value = peer(*peer_inputs).square().mean()
        value.backward()
        peer_optimizer.step()
        return value.item()

    # Later losses agree only if the gradients and updates did too.
    np.testing.assert_allclose([our_step() for _ in range(3)], [torch_step() for _ in range(3)], rtol=1e-3)
    return fastest(our_step), fastest(torch_step)


if __name__ == "__main__":
    ours, theirs = measure()
    print(f"gtn {1000 * ours:.1f} ms, torch {1000 * theirs:.1f} ms: {ours / theirs:.2f} times torch's time")
