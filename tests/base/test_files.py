import errno
import os
from contextlib import suppress

import pytest

import tensel as ts
from tensel._base.files import note_input, protecting_inputs, replacing, write_atomically
from tests.support.full_disk import file_size_limit
from tests.support.platforms import symlink


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old é.bin"
    path.write_bytes(b"old")
    yield path
    assert not list(tmp_path.glob(".*")), "a temporary file is left"


def test_the_old_file_stays_until_the_block_ends(old):
    old.chmod(0o600)
    mode = old.stat().st_mode
    with replacing(old) as file:
        file.write(b"?ew" * 10_000)
        file.seek(0)
        file.write(b"n")
        assert old.read_bytes() == b"old"
    assert (old.read_bytes(), old.stat().st_mode) == (b"new" + b"?ew" * 9_999, mode)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), ValueError(), ConnectionResetError(errno.ECONNRESET)])
def test_the_blocks_own_error_passes_unchanged(old, error):
    with pytest.raises(type(error)), replacing(old) as file:
        file.write(bytes(100_000))
        raise error
    assert old.read_bytes() == b"old"


@pytest.mark.parametrize("size", [200, 100_000], ids=["buffered", "direct"])
@pytest.mark.parametrize("swallowed", [(), (OSError,)])
def test_a_failed_write_is_an_error_even_if_the_writer_hides_it(old, size, swallowed):
    with (
        pytest.raises(ts.InputError, match=r"old é.bin.*too large"),
        file_size_limit(100),
        replacing(old) as file,
        suppress(*swallowed),
    ):
        file.write(bytes(size))
    assert old.read_bytes() == b"old"


def test_an_input_is_protected_by_every_name_and_only_within_the_block(old, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("USERPROFILE" if os.name == "nt" else "HOME", str(tmp_path))
    symlink(old, "soft")
    os.link(old, "hard")
    symlink(tmp_path, "folder")
    with protecting_inputs():
        note_input("soft")
        note_input("absent")
        for name in (old, old.name, f"~/{old.name}", "soft", "hard", f"folder/./{old.name}"):
            with pytest.raises(ts.InputError, match="destroy an input"):
                write_atomically(name, b"new")
        write_atomically("other", b"new")
    assert old.read_bytes() == b"old"
    write_atomically("soft", b"new")
    assert old.read_bytes() == b"new"
