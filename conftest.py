"""Settings for the tests and the docstring examples alike."""

import os
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(autouse=True)
def _work_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    """Return the folder of public data sets, which are not ours to distribute."""
    folder = Path(os.environ.get("TEFD_DATA", Path(__file__).parents[1] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no public data sets: name their folder in TEFD_DATA")
    return folder
