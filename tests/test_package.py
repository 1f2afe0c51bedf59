import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.version import Version

import tefd_bayes as tb

HEAVY = {"arviz", "matplotlib", "numba", "pandas", "pymc", "sklearn"}


def output_of(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, text=True, env=os.environ | environment)


def test_importing_and_asking_for_help_load_nothing_heavy():
    code = """
import sys, tefd_bayes.cli
tefd_bayes.cli.main(["--help"], standalone_mode=False)
print(*sys.modules)"""
    assert not HEAVY & set(output_of(code).splitlines()[-1].split())


def test_every_public_name_exists_and_has_an_example():
    for name in tb.__all__:
        public = getattr(tb, name)
        assert not callable(public) or ">>>" in public.__doc__, name


def test_output_is_utf8_whatever_the_code_page():
    Path("export.csv").write_text("σ\n1\n2\n3\n", encoding="utf-8")
    command = [sys.executable, "-m", "tefd_bayes", "check", "--all", "export.csv"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "σ".encode() in output


@pytest.mark.skipif(Version(version("numba")) < Version("0.62"), reason="cannot hide its cache")
def test_kernels_run_where_no_cache_can_be_written():
    code = """
from tefd_bayes.features import bank
print(bank.FilterBank(1).approximations([[4.0]])[0, 0, 0], bank.filter_rows.stats.cache_path)"""
    only_there = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    assert output_of(code, NUMBA_CACHE_DIR=f"{os.devnull}/cache", **only_there) == "2.0 None\n"
