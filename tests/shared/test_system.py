"""What Windows and power cuts do to files."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tefd_bayes import cli
from tefd_bayes._shared.files import atomic_write


def test_a_brief_sharing_violation_is_waited_out(monkeypatch):
    replace, refusals = os.replace, [PermissionError(13, "in use by another process")] * 3

    def busy(*paths):
        if refusals:
            raise refusals.pop()
        replace(*paths)

    monkeypatch.setattr(os, "replace", busy)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    with atomic_write("state") as file:
        file.write(b"new")
    assert (Path("state").read_bytes(), refusals) == (b"new", [])


def test_windows_expands_patterns_of_files_but_not_of_tags(monkeypatch):
    for name in ("LAB-1.csv", "LAB-2.csv"):
        Path(name).touch()
    given = []
    monkeypatch.setattr(cli.click.Group, "main", lambda self, args: given.extend(args))
    monkeypatch.setattr(sys, "argv", ["tefd", "fit", "*.csv", "--ignore", "LAB-*"])
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        cli.main()
    assert given == ["fit", "LAB-1.csv", "LAB-2.csv", "--ignore", "LAB-*"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_emptied_cache_file_is_compiled_again(suffix):
    code = "from tefd_bayes._shared.jit import kernel\nprint(kernel(lambda x: x + 1)(1))"
    Path("script.py").write_text(code)
    paths = {"NUMBA_CACHE_DIR": "cache", "PYTHONPATH": str(Path(cli.__file__).parents[2])}
    for _ in range(2):
        assert (
            subprocess.check_output([sys.executable, "script.py"], env=os.environ | paths).strip()
            == b"2"
        )
        [cached] = Path("cache").rglob(f"*.{suffix}")
        assert cached.stat().st_size
        cached.write_bytes(b"")
