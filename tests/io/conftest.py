from pathlib import Path

import pandas as pd
import pytest

from tefd_bayes.io import read_table


@pytest.fixture(scope="session")
def inputs():
    """Made-up values in the layouts that plants export."""
    return Path(__file__).parent / "inputs"


@pytest.fixture
def clean(inputs):
    table = pd.read_csv(inputs / "clean.csv", index_col=0, parse_dates=True)
    return table.set_axis(table.index.as_unit("us"))


@pytest.fixture
def read():
    """Save some text or bytes, and read them as a table."""

    def save_and_read(content, reader=read_table, **options):
        Path("export").write_bytes(content.encode() if isinstance(content, str) else content)
        return reader("export", **options)

    return save_and_read
