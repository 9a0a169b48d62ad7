import ml_dtypes
import numpy as np
import onnx
import pytest

import tensel as ts
from tests.support.graphs import classifier, parse
from tests.support.platforms import symlink


def save_split(proto, path, location="m.onnx.data"):
    path.parent.mkdir(exist_ok=True)
    options = {"location": location, "size_threshold": 0, "convert_attribute": True}
    onnx.save(proto, path, save_as_external_data=True, **options)
    return path


def rewrite_records(path, **values):
    proto = onnx.load(path, load_external_data=False)
    for tensor in proto.graph.initializer:
        for entry in tensor.external_data:
            entry.value = values.get(entry.key, entry.value)
    path.write_bytes(proto.SerializeToString())


@pytest.fixture
def path(tmp_path):
    return save_split(classifier(), tmp_path / "mes modèles" / "m.onnx")


def assert_whole(source):
    assert ts.load(source).to_onnx() == ts.load(classifier()).to_onnx()


def test_data_is_found_beside_the_model_from_any_directory(path, monkeypatch):
    monkeypatch.chdir(path.parents[1])
    assert_whole(path)
    assert_whole("mes modèles/m.onnx")


def test_a_subfolder_written_on_windows(path):
    (path.parent / "weights").mkdir()
    (path.parent / "m.onnx.data").rename(path.parent / "weights" / "all")
    rewrite_records(path, location=".\\weights\\all")
    assert_whole(path)


def test_links_as_in_the_hubs_cache(path, tmp_path):
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    for name in ("m.onnx", "m.onnx.data"):
        symlink((path.parent / name).rename(path.parent / f"blob {len(name)}"), snapshot / name)
    assert_whole(snapshot / "m.onnx")


def test_packed_types_and_constant_nodes(tmp_path):
    def model():
        body = "s = Constant <value_float = 0.5> () k = DequantizeLinear(q, s) y = Add(x, k)"
        return parse(
            f"g (float[3] x) => (float[3] y) {{ {body} }}", opset=21, q=np.array([-3, 1, 7], ml_dtypes.int4)
        )

    (weights,) = ts.load(save_split(model(), tmp_path / "m.onnx")).to_onnx().graph.initializer
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(weights), [-1.5, 0.5, 3.5])


def test_bytes_and_protos_do_not_read_the_working_directory(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    for source in (path.read_bytes(), onnx.load(path, load_external_data=False)):
        with pytest.raises(ts.ModelError, match=r"'m\.onnx\.data'.*by its path"):
            ts.load(source)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "missing"),
        (bytes(2000), "truncated"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
    ],
    ids=["missing", "cut", "pointer"],
)
def test_a_bad_side_file_is_named(path, contents, message):
    side = path.parent / "m.onnx.data"
    side.unlink()
    if contents:
        side.write_bytes(contents)
    with pytest.raises(ts.ModelError, match=rf"'m\.onnx\.data'.*{message}"):
        ts.load(path)


@pytest.mark.parametrize(
    "location", ["../outside", "..\\outside", "sub/../../outside", "{}", "C:outside", "link"]
)
def test_data_cannot_leave_the_folder(path, tmp_path, location):
    outside = (path.parent / "m.onnx.data").rename(tmp_path / "outside")
    if location == "link":
        symlink(outside, path.parent / "link")
    rewrite_records(path, location=location.format(outside))
    with pytest.raises(ts.ModelError, match="outside the model's folder"):
        ts.load(path)


@pytest.mark.parametrize("values", [{"offset": "-4"}, {"offset": "x"}, {"length": "4"}, {"location": ""}])
def test_bad_records(path, values):
    rewrite_records(path, **values)
    with pytest.raises(ts.ModelError, match="bad external data record"):
        ts.load(path)
