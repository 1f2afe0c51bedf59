import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from joblib import parallel_config

import tefd_bayes as tb
from tefd_bayes.cli import main
from tefd_bayes.fleet import diagnose_fleet

NORMAL = "..2026-03-03"
SEAL = ("P-3", "worn seal", "2026-03-04 08:00..2026-03-04 23:00")


def pump(number):
    """Return five days of a pump with offsets and gains of its own. P-3 and P-11 leak."""
    rng = np.random.default_rng(number)
    values = rng.normal(size=(1440, 1)) + 0.5 * rng.normal(size=(1440, 4))
    if start := {3: 960, 11: 1200}.get(number):
        values[start : start + 180] += [-4, 0, 3, 0]
    values = values * rng.uniform(0.7, 1.4, 4) + rng.uniform(20, 80, 4)
    times = pd.date_range("2026-03-01", periods=1440, freq="5min", name="time")
    return pd.DataFrame(values.round(3), times, ["flow", "head", "heat", "amps"])


@pytest.fixture(scope="module")
def pumps():
    return {f"P-{number}": pump(number) for number in range(20)}


@pytest.fixture
def few(pumps):
    return {name: pumps[name] for name in ("P-2", "P-3", "P-11")}


def tefd(*arguments, code=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stdout


def test_the_faulty_pumps_rank_first_and_a_sister_names_the_fault(pumps):
    pumps = pumps | {"P-11": pumps["P-11"].iloc[:, ::-1]}
    table = diagnose_fleet(pumps, normal=NORMAL, faults=[SEAL]).to_frame()
    assert dict(table[["asset", "fault"]][:2].values) == {"P-3": "worn seal", "P-11": "worn seal"}
    assert table["severity"].is_monotonic_decreasing


def test_a_dask_cluster_gives_the_same(few):
    from distributed import Client

    expected = diagnose_fleet(few, normal=NORMAL, faults=[SEAL]).to_records()
    cluster = {
        "n_workers": 2,
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with Client(**cluster), parallel_config(backend="dask"):
        assert diagnose_fleet(few, normal=NORMAL, faults=[SEAL], n_jobs=-1).to_records() == expected


def test_a_folder_and_an_asset_column_give_the_same_and_models_are_kept(few):
    Path("pumps").mkdir()
    for name, table in few.items():
        table.to_csv(f"pumps/{name}.csv")
    pd.concat(few, names=["asset"]).sort_index(level="time").to_csv("all.csv")
    options = ["--json", "--jobs", "1", "--normal", NORMAL, "--fault", "{}:{}={}".format(*SEAL)]
    found = tefd("fleet", "pumps", *options, "--models", "models", "--table", "pumps/ranks.csv")
    assert found == tefd("fleet", "all.csv", *options)
    assert found == tefd(
        "fleet", "pumps", *options[:3], "--models", "models", "--exit-code", code=3
    )
    lines = map(json.loads, tefd("watch", "all.csv", "--once", "-m", "models").splitlines())
    assert {line["asset"] for line in lines if line["fault"] == "worn seal"} == {"P-3", "P-11"}


def test_a_bad_export_hides_no_other(few):
    few["P-3"].to_csv("P-3.csv")
    Path("P-4.csv").write_text("time,flow\n")
    said = tefd("fleet", ".", "--normal", NORMAL, "--jobs", "1", code=2).splitlines()
    assert said[1].split()[:2] == ["1", "P-3"]
    assert "not diagnosed" in said[2]
    assert "no rows" in said[2]
    tefd("fleet", "P-3.csv", "--normal", NORMAL, "--table", "P-4.csv", code=2)
    assert Path("P-4.csv").read_text() == "time,flow\n"
    with pytest.raises(tb.InputError, match="'P-3', but there is no such asset"):
        diagnose_fleet({"P-2": few["P-2"]}, normal=NORMAL, faults=[SEAL])


def test_names_stay_text(few):
    table = few["P-3"].rename(columns={"flow": "<script>"})
    fleet = diagnose_fleet({"=1+<script>/..": table}, normal=NORMAL)
    fleet.save("fleet.csv")
    fleet.save_models("models")
    assert "<script>" not in fleet.to_html()
    assert "Look at =1+&lt;script&gt;/.. first" in fleet.to_html()
    assert pd.read_csv("fleet.csv")["asset"][0] == "'=1+<script>/.."
    assert [path.name for path in Path("models").iterdir()] == ["=1+%3Cscript%3E%2F...tefd"]


def test_without_a_normal_period_each_asset_finds_its_own(few):
    Path("pumps").mkdir()
    for name, table in few.items():
        table.to_csv(f"pumps/{name}.csv")
    said = tefd("fleet", "pumps", "--json", "--jobs", "1", "--fault", "{}:{}={}".format(*SEAL))
    found = {asset["asset"]: asset for asset in json.loads(said)}
    assert {name: asset["events"] for name, asset in found.items()} == {
        "P-2": 0,
        "P-3": 1,
        "P-11": 1,
    }
    assert found["P-3"]["sentence"].startswith("From 2026-03-04 08:00")
    assert found["P-11"]["sentence"].startswith("From 2026-03-05 04:00")
    assert found["P-11"]["fault"] == "worn seal"
