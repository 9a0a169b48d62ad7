import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import tensel as ts
import tensel.functional as F

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
AMD = (
    "Shader Stats: SGPRS: 80 VGPRS: {} Code Size: 3628 LDS: 0 Scratch: 0 Max Waves: {} Spilled SGPRs: 0 "
    "Spilled VGPRs: {} PrivMem VGPRs: 0"
)
INTEL = "CS SIMD{} shader: 512 inst, 2 loops, 9000 cycles, {}:7 spills:fills, 30 sends"


@pytest.fixture
def statistics(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    import shader_statistics

    return shader_statistics


@pytest.mark.parametrize(
    ("maker", "messages", "faults"),
    [
        ("amd", [AMD.format(84, 3, 0), "another message"], []),
        ("amd", [AMD.format(128, 2, 0)], ["few waves"]),
        ("amd", [AMD.format(256, 1, 9)], ["spills", "few waves"]),
        ("intel", [INTEL.format(8, 0), INTEL.format(16, 0)], []),
        ("intel", [INTEL.format(8, 5)], ["spills"]),
    ],
)
def test_spills_and_few_waves_are_faults(statistics, maker, messages, faults):
    assert statistics.faults_of(statistics.figures_in(messages, maker)) == faults


def test_a_silent_compiler_is_no_pass(statistics):
    with pytest.raises(SystemExit, match="no statistics"):
        statistics.figures_in([], "amd")


def test_folders_and_bundles_are_opened(statistics, tmp_path):
    (tmp_path / "b.onnx").write_bytes(b"model")
    (tmp_path / "notes.txt").touch()
    with zipfile.ZipFile(tmp_path / "a.task", "w") as bundle:
        bundle.writestr("inner.tflite", b"inner")
        bundle.writestr("labels.txt", b"")
    found = list(statistics.models([tmp_path]))
    assert found == [("a.task/inner.tflite", b"inner"), ("b.onnx", tmp_path / "b.onnx")]


@pytest.mark.slow
def test_both_compilers_pass_a_small_shader_and_fail_a_greedy_one(statistics, tmp_path):
    if not all(shim.exists() for shim, _ in statistics.stand_ins.SHIMS.values()):
        pytest.skip("run benchmarks/shader_statistics.py once, to set up the stand-in compilers")
    # Every value is needed both before and after their sum, so all are held at once.
    loads = "".join(f"float v{k} = sin(src(i + {k}));" for k in range(300))
    total = "+".join(f"v{k}" for k in range(300))
    chain = "".join(f"s = cos(s) * v{k};" for k in range(300))
    for name, body, status in (
        ("small", "return src(i + 1);", 0),
        ("greedy", f"{loads} float s = {total}; {chain} return s;", 1),
    ):
        graph = ts.FunctionalGraph()
        x = graph.add_input("float32", (4096,))
        graph.compile(F.glsl(body, shape=x.shape, src=x)).save(tmp_path / f"{name}.tensel")
        command = [BENCHMARKS / "shader_statistics.py", tmp_path / f"{name}.tensel", "--json", tmp_path]
        assert subprocess.run([sys.executable, *command, "--allow-glsl"], check=False).returncode == status
        for chip in ("amd-renoir", "intel-tgl"):
            (row,) = json.loads((tmp_path / f"{chip}.json").read_text())
            assert (row["spills"] > 0) == status
