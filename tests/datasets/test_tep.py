import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

from tefd_bayes import InputError
from tefd_bayes.datasets import SENSORS, load_rieth, load_tep, tep


@pytest.fixture
def braatz(tmp_path):
    """Small files with the names and layout of the real ones. Each cell holds its column."""
    folder = tmp_path / "served"
    folder.mkdir()
    for name in tep._checksums():
        values = np.tile(np.arange(52), (170 if "_te" in name else 5, 1))
        np.savetxt(folder / name, values.T if name == "d00.dat" else values, fmt="%d")
    return folder


@pytest.fixture
def mirror(braatz, tmp_path, monkeypatch):
    """Serve those files on the loopback interface; yield the address and the requests seen."""
    sums = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in braatz.iterdir()}
    monkeypatch.setattr(tep, "_checksums", lambda: sums)
    monkeypatch.setenv("TEFD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("TEFD_DATA", raising=False)
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=braatz)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def test_a_folder_gives_labelled_runs_the_right_way_up(braatz):
    data = load_tep(braatz)
    assert [run.name for run in data.train.only("normal")] == ["d00", "d00_te"]
    assert data.train.faults == data.test.faults == [f"fault {i}" for i in range(1, 22)]
    assert {run.onset for run in data.train} == {None, 0}
    assert {run.onset for run in data.test} == {160}
    assert all((run.table["xmv_1"] == 41).all() for run in data.train + data.test)


def test_a_missing_or_damaged_file_is_named(braatz):
    (braatz / "d07_te.dat").unlink()
    with pytest.raises(InputError, match=r"d07_te\.dat is missing"):
        load_tep(braatz)
    (braatz / "d03.dat").write_text("1 2 3\n4 5 6\n")
    with pytest.raises(InputError, match=r"d03\.dat is not a table of 52"):
        load_tep(braatz)


def test_files_are_downloaded_once_and_again_only_if_the_cache_is_damaged(mirror, tmp_path):
    url, requests = mirror
    first = load_tep(url=url)
    assert len(requests) == 44
    (tmp_path / "cache" / "tep-braatz" / "d05.dat").write_text("0")
    second = load_tep(url=url)
    assert requests[44:] == ["/d05.dat"]
    assert all(a.equals(b) for a, b in zip(first.train.tables, second.train.tables, strict=True))


@pytest.mark.parametrize("spoil", [lambda path: path.write_text("0"), lambda path: path.unlink()])
def test_a_wrong_or_absent_download_is_refused_and_not_kept(mirror, braatz, tmp_path, spoil):
    spoil(braatz / "d02.dat")
    with pytest.raises(InputError, match=r"Could not fetch d02\.dat"):
        load_tep(url=mirror[0])
    assert not (tmp_path / "cache" / "tep-braatz" / "d02.dat").exists()


def test_a_local_copy_spares_the_download(mirror, braatz, tmp_path, monkeypatch):
    shutil.copytree(braatz, tmp_path / "tep-braatz")
    monkeypatch.setenv("TEFD_DATA", str(tmp_path))
    assert len(load_tep(url=mirror[0]).test) == 21
    assert mirror[1] == []


def test_the_real_files_match_their_checksums_and_layout(real_data):
    folder = real_data / "tep-braatz"
    for name, checksum in tep._checksums().items():
        assert hashlib.sha256((folder / name).read_bytes()).hexdigest() == checksum
    data = load_tep(folder)
    assert [len(table) for table in data.train.tables] == [500, 960] + [480] * 21
    feed = data.test.only("fault 6")[0].table.rename(columns=SENSORS)["A feed flow"]
    assert feed[159] > 0.15 > 0.01 > feed[160]


def rieth(fault, run, n_rows):
    samples = np.arange(1, n_rows + 1)
    keys = {"faultNumber": float(fault), "simulationRun": float(run), "sample": samples}
    return pd.DataFrame({**keys, "xmeas_1": samples})


def test_rieth_runs_are_split_ordered_and_labelled():
    table = pd.concat([rieth(0, 1, 70), rieth(2, 1, 500), rieth(2, 2, 960)])
    table.sample(frac=1, random_state=0).to_parquet("runs.parquet")
    runs = load_rieth("runs.parquet")
    assert [run.onset for run in runs] == [None, 20, 160]
    assert runs[2].name == "fault 2, run 2"
    assert runs[2].table.to_dict("list") == {"xmeas_1": list(range(1, 961))}
    assert load_rieth("runs.parquet", onset=5)[1].onset == 5


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (rieth(1, 1, 70), "give `onset`"),
        (rieth(1, 1, 500).drop(columns="sample"), "lacks sample"),
        (pd.concat([rieth(1, 1, 480)] * 2), "do not count"),
    ],
)
def test_rieth_files_that_would_be_mislabelled_are_refused(table, message):
    table.to_parquet("runs.parquet")
    with pytest.raises(InputError, match=message):
        load_rieth("runs.parquet")
