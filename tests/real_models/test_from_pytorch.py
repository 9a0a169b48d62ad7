"""Runs the code of docs/from-pytorch.md, against PyTorch itself. Opt in with --slow.

TENSEL_TORCH_PYTHON names the interpreter that exports, if this one lacks torch and onnxscript.
"""

import os
import subprocess
import sys

import numpy as np
import pytest

import tensel as ts
from tests.demos import looks

# Fresh norms have weights of 1 and biases of 0, which would hide a port that forgot them.
TRAIN = "\nfor weight in net.norm.parameters(): nn.init.uniform_(weight, 0.5, 1.5)"
ANSWER = """
scene = torch.from_numpy(np.load("scene.npy")).permute(2, 0, 1)[None] / 255
np.save("answer.npy", net(scene)[0].permute(1, 2, 0).detach().numpy())
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [{}, {"dynamo=True": "dynamo=False", "dynamic_shapes": "dynamic_axes"}, {"external_data=False,": ""}],
    ids=["as written", "torchscript", "external data"],
)
def test_the_page(ctx, tmp_path, monkeypatch, changes):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ts, "create_context", lambda: ctx)
    export, keep, *app = looks.snippets("from-pytorch.md")
    for old, new in {"  # load your weights here": TRAIN, **changes}.items():
        assert old in export
        export = export.replace(old, new)
    scene = np.random.default_rng(0).integers(0, 256, (30, 44, 3), np.uint8)
    np.save("scene.npy", scene)
    ts.save_image(ts.texture_from_image(ctx, scene), "scene.png")
    (tmp_path / "export.py").write_text(export + keep + ANSWER)
    subprocess.run([os.environ.get("TENSEL_TORCH_PYTHON", sys.executable), "export.py"], check=True)

    names = {}
    exec("".join(app), names)
    assert names["model"].inputs[0].shape == ("batch", 3, "height", "width")
    drawn = ts.image_from_texture(names["result"])[..., :3]
    np.testing.assert_allclose(drawn, 255 * np.load("answer.npy"), atol=0.51)
    with ts.Worker(ts.load("filter.tensel"), ctx) as ported, np.load("sample.npz") as sample:
        np.testing.assert_allclose(ported.run(sample["rgb"])[0], sample["filtered"], atol=1e-5, strict=True)
