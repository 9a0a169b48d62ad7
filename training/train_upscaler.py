"""Trains assets/upscale_x2.onnx from nothing, on the CPU, on pictures that it generates.

python training/train_upscaler.py [--steps N] [-o FILE]
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from optimiser import Soap
from pictures import Pair, collage_pairs, rendered_pairs

# Multiples of four, because the kernels work on four channels at a time.
CHANNELS = (3, 16, 12, 12, 12)
CROP = 32
BATCH = 8


class Upscaler(torch.nn.Module):
    """Works at half size, and predicts how each of a pixel's four children differs from it."""

    def __init__(self) -> None:
        super().__init__()
        self.convs = torch.nn.ModuleList(torch.nn.Conv2d(a, b, 3, padding=1) for a, b in pairwise(CHANNELS))
        with torch.no_grad():
            # Features start as edge detectors, blind to brightness; the output starts as no change.
            self.convs[0].weight -= self.convs[0].weight.mean((2, 3), keepdim=True)
            self.convs[-1].weight *= 0.1
            for conv in self.convs:
                conv.bias.zero_()

    def forward(self, small: torch.Tensor) -> torch.Tensor:
        features = small
        for conv in self.convs[:-1]:
            features = conv(features).relu()
        return torch.pixel_shuffle(self.convs[-1](features) + small.repeat_interleave(4, dim=1), 2)

    def to_onnx(self) -> onnx.ModelProto:
        weights = {name: value.contiguous().numpy() for name, value in self.state_dict().items()}
        weights["repeat"] = np.eye(3, dtype=np.float32).repeat(4, axis=0)[..., None, None]
        nodes = [helper.make_node("Conv", ["image", "repeat"], ["nearest"])]
        value = "image"
        for index in range(len(self.convs)):
            if index:
                nodes.append(helper.make_node("Relu", [value], [value := f"relu{index}"]))
            inputs = [value, f"convs.{index}.weight", f"convs.{index}.bias"]
            nodes.append(helper.make_node("Conv", inputs, [value := f"conv{index}"], pads=[1] * 4))
        nodes.append(helper.make_node("Add", [value, "nearest"], ["children"]))
        nodes.append(helper.make_node("DepthToSpace", ["children"], ["upscaled"], blocksize=2, mode="CRD"))
        graph = helper.make_graph(
            nodes,
            "upscale_x2",
            [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, "height", "width"])],
            [
                helper.make_tensor_value_info(
                    "upscaled", onnx.TensorProto.FLOAT, [1, 3, "height_x2", "width_x2"]
                )
            ],
            [numpy_helper.from_array(array, name) for name, array in weights.items()],
        )
        return helper.make_model(
            graph, producer_name="tensel", ir_version=8, opset_imports=[helper.make_opsetid("", 17)]
        )


def random_batch(pairs: list[Pair], rng: np.random.Generator) -> list[torch.Tensor]:
    crops = []
    for index in rng.integers(len(pairs), size=BATCH):
        small, large = pairs[index]
        y, x = rng.integers(np.array(small.shape[:2]) - CROP + 1)
        turns, order = rng.integers(4), rng.permutation(3)
        pair = small[y : y + CROP, x : x + CROP], large[2 * y : 2 * (y + CROP), 2 * x : 2 * (x + CROP)]
        crops.append([np.rot90(crop, turns)[..., order] for crop in pair])
    return [torch.from_numpy(np.stack(side)).permute(0, 3, 1, 2) / 255 for side in zip(*crops, strict=True)]


def train(pairs: list[Pair], steps: int, rng: np.random.Generator) -> Upscaler:
    network = Upscaler().to(memory_format=torch.channels_last)
    optimiser = Soap(network.parameters(), lr=4e-3)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda i: min((i + 1) / 100, 1 - i / steps))
    errors = []
    for step in range(1, steps + 1):
        small, large = random_batch(pairs, rng)
        squared = (network(small) - large).square().mean((1, 2, 3))
        optimiser.zero_grad()
        # The root keeps crops of harsh edges from drowning out those of soft detail.
        (squared + 1e-6).sqrt().mean().backward()
        optimiser.step()
        schedule.step()
        errors.append(squared.mean().item())
        if step % 1000 == 0:
            print(f"step {step}: {-10 * np.log10(np.mean(errors[-1000:])):.2f} dB", flush=True)
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20000)
    parser.add_argument(
        "-o", "--output", type=Path, default=Path(__file__).parents[1] / "assets/upscale_x2.onnx"
    )
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    pairs = [*rendered_pairs(120, rng), *collage_pairs(80, rng)]
    model = train(pairs, options.steps, rng).to_onnx()
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, options.output)


if __name__ == "__main__":
    main()
