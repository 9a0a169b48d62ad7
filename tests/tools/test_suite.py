import getpass
import json
import platform
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tensel as ts
from tensel._runtime import tuning_cache
from tensel._runtime.tuning import Tuner
from tensel._tools import bench_report
from tensel._tools.bench_report import BudgetFigures
from tensel._tools.suite import case, kernels, run
from tensel._tools.suite.networks import Network, networks_for
from tensel._tools.suite.oracle import expected_of
from tensel._tools.suite.peers import find_peers
from tensel._tools.suite.texture_job import texture_job

NETWORKS = networks_for(0)
PARTS = ("default", "half", "frames", "texture_job", "tuned")
TINY = Network(
    "tiny", (12, 8), lambda layers, x: [layers.conv(x, 3, gain=0.1) + x], gives_picture=True, is_sliced=True
)


@pytest.fixture
def suite(cli, monkeypatch):
    """Runs the command on a tiny network, and gives what it printed and its report."""
    for measure in ("flops_per_second", "bytes_per_second"):
        monkeypatch.setattr(bench_report, measure, lambda ctx: 1e9)
    monkeypatch.setattr(run, "networks_for", lambda rate: [TINY])
    for share in ("_TIMING", "_FRAMES", "_TEXTURE_JOB"):
        monkeypatch.setattr(run, share, 0)
    monkeypatch.setitem(sys.modules, "torch", None)

    def run_suite(*arguments, status=0):
        said = cli("bench", "--suite", *arguments, status=status)
        (path,) = Path().glob("*.json")
        return said, json.loads(path.read_text())

    return run_suite


def test_the_report_is_whole_and_names_nobody(suite, monkeypatch, tmp_path):
    monkeypatch.setattr(tuning_cache, "cache_folder", lambda: tmp_path / "tuning")
    said, report = suite()
    tiny = report["networks"]["tiny"]
    assert "All results match onnxruntime." in said
    assert (report["wrong"], report["stopped_in"]) == ([], None)
    assert all(tiny[part]["error"] <= tiny[part]["tolerance"] for part in PARTS)
    assert tiny["default"]["flops"] == 2 * 3 * 3 * 12 * 8
    assert tiny["default"]["error"] < 1e-5 < tiny["half"]["error"]
    assert tiny["tuned"]["share_of_variants_tried"] == 1
    assert tiny["texture_job"]["reading_back"]["onnxruntime, CPU"]["fault"] is None
    assert ["PyTorch" in line for line in report["left_out"]] == [True]
    assert not (tmp_path / "tuning").exists()
    words = set(json.dumps(report).replace('"', " ").split())
    assert not words & {getpass.getuser(), platform.node()}
    assert not any(str(folder) in word for word in words for folder in (Path.home(), tmp_path, sys.prefix))


def test_results_that_are_not_numbers_still_give_a_report(suite, monkeypatch):
    monkeypatch.setattr(ts.Tensor, "numpy", lambda tensor: np.full(tensor.shape, np.nan, np.float32))
    _, report = suite(status=1)
    assert report["networks"]["tiny"]["default"]["error"] is None


def test_one_wrong_value_fails_every_part(suite, monkeypatch):
    def shifted(model, feeds):
        expected = expected_of(model, feeds)
        (output,) = expected.outputs.values()
        output[0, 1, 5, 7] += 0.1 if output[0, 1, 5, 7] < 0.5 else -0.1
        return expected

    monkeypatch.setattr(case, "expected_of", shifted)
    said, report = suite("-o", "report.json", status=1)
    assert [line.split(":")[0] for line in report["wrong"]] == [f"tiny, {part}" for part in PARTS]
    assert "WRONG: tiny, default" in said
    assert "All results match" not in said


def test_a_part_that_cannot_run_is_wrong_and_the_others_go_on(suite, monkeypatch):
    def refuse(case, seconds):
        raise ts.DeviceError("The shader does not compile.")

    monkeypatch.setattr(kernels, "half", refuse)
    _, report = suite(status=1)
    assert report["wrong"] == ["tiny, half: it did not run. The shader does not compile."]
    assert "tuned" in report["networks"]["tiny"]


def test_a_run_that_is_cut_short_leaves_what_it_had(suite, monkeypatch):
    def interrupt(case, seconds):
        raise KeyboardInterrupt

    monkeypatch.setattr(kernels, "half", interrupt)
    _, report = suite(status=1)
    assert report["stopped_in"] == "Half precision: tiny"
    assert report["networks"]["tiny"]["default"]["fault"] is None


def test_it_says_what_it_left_out(suite, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.setattr("tensel._tools.suite.Suite", lambda ctx, seconds: run.Suite(ctx, 0))
    said, report = suite()
    assert "All results match ONNX's reference evaluator." in said
    assert "Left out: The texture job with onnxruntime" in said
    assert "Left out: Tuning of tiny, for lack of time" in said
    assert report["networks"]["tiny"]["texture_job"]["reading_back"] == {}


def test_saved_tuning_is_not_used_and_the_tuners_winners_are(ctx, monkeypatch):
    offered, winners = {}, Tuner.winners
    tiny = case.Case(ctx, TINY)
    with tiny.new_worker(choose=lambda key, names: offered.setdefault(key, names)[0]):
        second = {key: names[1] for key, names in offered.items() if len(names) > 1}
    monkeypatch.setattr(tuning_cache.Winners, "choose", pytest.fail)
    monkeypatch.setattr(Tuner, "winners", lambda tuner: winners(tuner) | second)
    figures = kernels.tuned(tiny, 0, 0)
    assert second
    assert {key: change["tuned"] for key, change in figures["changes"].items()} == second
    assert figures["fault"] is None


def test_another_engines_failure_is_noted_without_its_text(ctx):
    def broken(case):
        raise OSError("/home/someone/libcudnn.so is missing")

    peers, notes = {"broken": broken, "idle": lambda case: lambda picture: picture}, []
    figures = texture_job(case.Case(ctx, TINY), 0, peers, notes.append)
    assert notes == ["broken on tiny, which failed with OSError."]
    assert figures["fault"] is None
    assert "off by" in figures["reading_back"]["idle"]["fault"]


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ((), 2, "either a MODEL or --suite"),
        (("m.onnx", "--suite"), 2, "either a MODEL or --suite"),
        (("--suite", "--precision", "float32"), 2, "--precision goes only with a MODEL"),
        (("m.onnx", "-o", "r.json"), 2, "--output goes only with --suite"),
        (("--suite", "-o", "nowhere/r.json"), 1, "there is no folder"),
    ],
)
def test_bad_arguments(cli, arguments, status, said):
    assert said in cli("bench", *arguments, status=status)


def test_budget_figures():
    figures = BudgetFigures.of(2, [(8, [2, 2.5, 3, 1.5]), (4, [2, 1, 2])])
    assert figures == BudgetFigures(pytest.approx(6 / 7), 1, 1.5, (9 / 8 + 5 / 4) / 2)
    assert not figures.meet_aims
    assert BudgetFigures.of(2, [(4, [2, 2.4])]).meet_aims


@pytest.mark.parametrize("network", NETWORKS, ids=lambda network: network.name)
def test_both_oracles_agree_on_results_that_depend_on_the_picture(network, monkeypatch):
    """A network whose signal died out on the way would pass whatever its first layers computed."""
    network = replace(network, size=(64, 64))
    model, x = network.model(), case.as_input(network.picture())
    first, other = (expected_of(model, {"input_0": each}) for each in (x, 1 - x))
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    second = expected_of(network.model(), {"input_0": x})
    assert first.oracle != second.oracle
    for name, output in first.outputs.items():
        largest = np.abs(output).max()
        assert np.abs(second.outputs[name] - output).max() < 1e-5 * largest
        assert np.abs(other.outputs[name] - output).max() > 0.1 * largest


@pytest.mark.slow
@pytest.mark.parametrize("network", NETWORKS, ids=lambda network: network.name)
def test_each_network_is_right_in_every_installed_engine(ctx, network):
    each, notes = case.Case(ctx, network), []
    assert kernels.default(each, 0, {"flops_per_second": 1, "bytes_per_second": 1})["fault"] is None
    assert kernels.half(each, 0)["fault"] is None
    if network.gives_picture:
        figures = texture_job(each, 0, find_peers(print), notes.append)
        assert not any(engine["fault"] for engine in (figures, *figures["reading_back"].values()))
        assert not notes
