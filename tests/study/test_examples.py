"""The example files, and downloads from a server that the test starts on the loopback address."""

import gzip
import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import polars as pl
import pooch
import pytest

import suffice
from suffice.study import _public_data as public

TOX21 = gzip.compress(b"SR-p53,mol_id\n0,TOX007\n,TOX8\n", mtime=0)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if (content := self.server.files.get(self.path)) is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def zipped(name, text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, text)
    return buffer.getvalue()


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        address = f"http://127.0.0.1:{running.server_port}"
        monkeypatch.setattr(public, "TOX21_URL", f"{address}/tox21.csv.gz")
        monkeypatch.setattr(public, "TOX21_SHA256", hashlib.sha256(TOX21).hexdigest())
        monkeypatch.setattr(public, "JARVIS_URL", address)
        running.files, running.requests = {"/tox21.csv.gz": TOX21}, []
        thread = threading.Thread(target=running.serve_forever, args=[0.01])
        thread.start()
        yield running
        running.shutdown()
        thread.join()


def serve_jarvis(server, data):
    """Laid out as the leaderboard has it. Two of the submissions are its own files."""
    table = pl.read_csv(data / "jarvis/jarvis.csv.gz", infer_schema_length=None).reverse()
    mbj = table.drop_nulls("mbj_bandgap").partition_by("mbj_in_test_split", as_dict=True)
    references = {
        "formation_energy_peratom": {"test": table["jid", "formation_energy"]},
        "optb88vdw_bandgap": {"test": table["jid", "band_gap"]},
        "mbj_bandgap": {"train": mbj[0,]["jid", "mbj_bandgap"], "test": mbj[1,]["jid", "mbj_bandgap"]},
    }
    for name, splits in references.items():
        text = json.dumps({split: dict(rows.rows()) for split, rows in splits.items()})
        server.files[f"/benchmarks/AI/SinglePropertyPrediction/dft_3d_{name}.json.zip"] = zipped("a.json", text)
    for model in public.JARVIS_MODELS:
        real = data / f"jarvis/raw/{model}-formation_energy.csv.zip"
        made = zipped("a.csv", table.select(id="jid", prediction=f"fe_{model}").write_csv())
        server.files[f"/contributions/{model}/{public._PREDICTIONS}"] = real.read_bytes() if real.exists() else made
    return table.reverse()


def test_the_same_files_come_each_time_and_none_of_the_users_is_replaced(tmp_path):
    files = suffice.examples(tmp_path).files
    assert suffice.examples(tmp_path).files == files
    assert all(f"`{name}`" in (tmp_path / "EXAMPLES.md").read_text() for name in files)
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(suffice.InputError, match=r"already has another results\.csv"):
        suffice.examples(tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_public_data_is_joined_checked_credited_and_fetched_once(server, data, tmp_path):
    expected = serve_jarvis(server, data)
    for _ in range(2):
        suffice.examples(tmp_path / "out", public=True)
    assert len(server.requests) == 1 + 3 + 15
    assert (tmp_path / "out/tox21/tox21.csv").read_bytes() == gzip.decompress(TOX21)
    joined = pl.read_csv(tmp_path / "out/jarvis/jarvis.csv", infer_schema_length=None)
    assert joined["fe_kgcnn_coGN"].to_list() == pytest.approx(expected["fe_kgcnn_coGN"].to_list())
    assert "Choudhary" in (tmp_path / "out/EXAMPLES.md").read_text()


@pytest.mark.parametrize(("content", "message"), [(None, "404"), (b"<html>Sign in</html>", "expected checksum")])
def test_a_bad_download_is_not_kept(server, tmp_path, content, message):
    server.files["/tox21.csv.gz"] = content
    with pytest.raises(suffice.InputError, match=message):
        suffice.examples(tmp_path / "out", public=True)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_one_models_values_in_place_of_anothers_are_noticed(server, data, tmp_path):
    serve_jarvis(server, data)
    first, second = [path for path in server.files if "contributions" in path][:2]
    server.files[first] = server.files[second]
    with pytest.raises(suffice.InputError, match="expected checksum"):
        public.jarvis()
    assert list((tmp_path / "cache").iterdir()) == []
