import zipfile
from pathlib import Path

import numpy as np
import pytest

from tefd_bayes import InputError
from tefd_bayes._shared import archive
from tefd_bayes._shared.files import atomic_write

STATE = {"weights": np.arange(6.0).reshape(2, 3), "nest": [{"n": np.int64(3)}, None, "é"]}


def read(path="m.zip"):
    return archive.read_archive(path, {"thing": dict})


def test_state_survives_the_round_trip():
    archive.write_archive("m.zip", "thing", STATE)
    np.testing.assert_equal(read(), STATE)


def test_any_damaged_byte_is_harmless_or_named():
    archive.write_archive("m.zip", "thing", STATE)
    content = Path("m.zip").read_bytes()
    for place in range(len(content)):
        damaged = bytearray(content)
        damaged[place] ^= 0xFF
        Path("bad.zip").write_bytes(damaged)
        try:
            np.testing.assert_equal(read("bad.zip"), STATE)
        except InputError as error:
            assert "bad.zip" in str(error)


def test_another_kind_or_a_newer_format_is_refused():
    archive.write_archive("m.zip", "other", STATE)
    with pytest.raises(InputError, match="holds a other"):
        read()
    with zipfile.ZipFile("m.zip", "w") as file:
        file.writestr("manifest.json", '{"format": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        read()


def test_size_limit_holds_both_ways(monkeypatch):
    archive.write_archive("m.zip", "thing", STATE)
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="limit"):
        read()
    with pytest.raises(InputError, match="limit"):
        archive.write_archive("m.zip", "thing", STATE)


def test_a_failed_write_leaves_the_old_file_and_nothing_else():
    Path("out").write_text("old")
    with pytest.raises(OSError, match="full"), atomic_write("out") as file:
        file.write(b"new")
        raise OSError("disk full")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out", "old")]
