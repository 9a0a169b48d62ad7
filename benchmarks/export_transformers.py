"""Writes the two transformers of docs/speed.md, with seeded weights, which cost as much as trained ones.

    python benchmarks/export_transformers.py FOLDER

It needs `pip install --group export`, and not tensel.
"""

import sys
from pathlib import Path

import torch
import transformers

torch.manual_seed(0)
DINO = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=224)
SEGFORMER = transformers.SegformerConfig(num_labels=150)  # its defaults are B0's
MODELS = {
    "dinov2_small.onnx": (transformers.Dinov2Model(DINO), 224),
    "segformer_b0.onnx": (transformers.SegformerForSemanticSegmentation(SEGFORMER), 512),
}


class FirstOutput(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, pixels):
        return self.model(pixel_values=pixels)[0]


for name, (model, side) in MODELS.items():
    for weights in model.parameters():  # new biases are zero and new scales one, which an exporter drops
        weights.data += 0.02 * torch.randn_like(weights)
    example = (torch.zeros(1, 3, side, side),)
    torch.onnx.export(FirstOutput(model).eval(), example, Path(sys.argv[1], name), external_data=False)
