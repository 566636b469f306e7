"""Models that cost money or run elsewhere."""

import itertools
import json
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import suffice
from suffice.robustness import _calls

Y = np.arange(100) % 2
TEXTS = pl.DataFrame({"text": [f"film {n} is just {['awful', 'great'][y]}, I say" for n, y in enumerate(Y)], "y": Y})
X = np.random.default_rng(0).normal(size=100)
TABLE = pd.DataFrame({"x": X + 2 * Y - 1, "kind": ["007", "b"] * 50, "flag": X > 0, "count": np.arange(100), "y": Y})
OPTIONS = {"target": "y", "perturbations": "keyboard-typos,spacing,label-shift"}


def sentiment(texts):
    return [int("great" in text) for text in texts]


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(_calls, "time", SimpleNamespace(sleep=taken.append))
    return taken


@pytest.fixture
def api():
    """A client of a server on loopback, which answers 429 whenever `fails` says so."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(429 if client.fails(texts) else 200)
            self.send_header("Retry-After", "2")
            self.end_headers()
            self.wfile.write(json.dumps(sentiment(texts)).encode())

        def log_message(self, *_):
            pass

    def client(texts):
        with opener.open(f"http://127.0.0.1:{server.server_port}", json.dumps(texts).encode()) as response:
            return json.load(response)

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield client
        server.shutdown()


@pytest.mark.parametrize("one_by_one", [False, True])
def test_an_api_that_fails_one_call_in_five_gives_the_same_result(api, pauses, one_by_one):
    calls = itertools.count()
    api.fails = lambda _: next(calls) % 5 == 0
    model = (lambda texts: [api([text])[0] for text in texts]) if one_by_one else api
    options = OPTIONS | ({"perturbations": "case=0.1"} if one_by_one else {})
    assert (
        suffice.stress({"m": model}, TEXTS, **options).to_json()
        == suffice.stress({"m": sentiment}, TEXTS, **options).to_json()
    )
    assert min(pauses) == 2


def test_an_error_that_stays_is_unanswered_not_wrong_and_passes_no_gate(api):
    api.fails = lambda texts: any(text.startswith("film 7 ") for text in texts)
    result = suffice.stress(api, TEXTS, target="y", perturbations="spacing=0.1", require="accuracy > 0.5 and used > 0")
    assert (result.accuracy, result.worst_score, result.failed_rate, result.conditions[0].unanswered) == (1, 1, 0, 1)
    assert (result.gate, result.status, result.outcomes["correct"].null_count()) == ("inconclusive", "open", 1)
    assert ["429" in str(found.examples) for found in result.findings if found.code == "unanswered"] == [True]


@pytest.mark.parametrize("tiers", [False, True])
def test_a_service_that_goes_down_is_not_waited_for_forever(pauses, tiers):
    calls = itertools.count()

    def model(rows):
        if next(calls) > 4:
            raise ConnectionError("refused")
        return rows["x"] > 0

    result = suffice.stress(model, pd.concat([TABLE] * 8), target="y", tiers=tiers, require="worst_drop < 0.9")
    assert (result.gate, result.unanswered > 10_000, sum(pauses) < 120) == ("inconclusive", True, True)
    assert "incomplete" in str(result)
    with pytest.raises(suffice.InputError, match=r"answered none.*refused"):
        suffice.stress(model, TABLE, target="y")


@pytest.mark.parametrize(
    ("error", "is_passing"),
    [
        (RuntimeError("HTTP 429"), True),
        (type("HTTPError", (OSError,), {"response": SimpleNamespace(status_code=503)})(), True),
        (type("RateLimitError", (Exception,), {})(), True),
        (urllib.error.URLError(TimeoutError()), True),
        (type("BadRequest", (Exception,), {"status_code": 400})(), False),
        (ValueError("X has 429 features"), False),
    ],
)
def test_which_errors_pass(error, is_passing):
    assert _calls.is_passing(error) == is_passing


def test_a_budget_is_kept_and_none_only_counts():
    sent = []

    def model(rows):
        sent.extend(map(repr, rows.itertuples(index=False)))
        return rows["x"] > 0

    with pytest.raises(suffice.InputError, match="at most 500 rows"):
        suffice.stress(model, TABLE, target="y", perturbations="gaussian", skip="all", budget=0)
    assert not sent
    result = suffice.stress(model, TABLE, target="y", budget=2000, site="kind", timing=True)
    assert 500 < len(sent) == len(set(sent)) == result.predictions <= 2000
    assert (result.rows, result.dropped_reasons["over the budget"] > 0, result.unanswered) == (100, True, 0)


def test_the_search_for_failing_rows_stays_within_the_budget():
    sent = []

    def model(texts):
        sent.extend(texts)
        return [1 // text.islower() for text in texts]

    result = suffice.stress(model, TEXTS["text"].str.to_lowercase(), target=Y, perturbations="case=0.1", budget=200)
    assert (len(sent) <= 200, result.unanswered > 0) == (True, True)


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
def test_writing_and_reading_back_gives_the_result_of_a_direct_run(ending, tmp_path):
    rows = tmp_path / f"m.{ending}"
    written = suffice.stress("none", TEXTS, export=rows, require="used > 0", **OPTIONS)
    table = getattr(pl, f"read_{ending}".replace("jsonl", "ndjson"))(rows)
    getattr(
        table.with_columns(prediction=pl.Series(sentiment(table["text"]))).reverse(),
        f"write_{ending}".replace("jsonl", "ndjson"),
    )(rows)
    direct = suffice.stress({"m": sentiment}, TEXTS, **OPTIONS)
    assert suffice.stress(rows, TEXTS, **OPTIONS).to_json() == direct.to_json()
    assert (written.predictions, written.gate, "Wrote" in written.to_html()) == (
        direct.predictions,
        "inconclusive",
        True,
    )


def test_a_table_with_probabilities_survives_the_trip_through_csv(tmp_path, cli):
    def proba(rows):
        return 1 / (1 + np.exp(-rows["x"].fillna(0).clip(-9, 9)))

    TABLE.to_parquet(table := tmp_path / "t.parquet")
    rows = tmp_path / "m.csv"
    assert cli("stress", "none", table, "--target", "y", "--export", rows).status == 0
    read = pd.read_csv(rows, dtype={"kind": str})
    read.assign(proba_1=proba(read), proba_0=1 - proba(read)).to_csv(rows, index=False)
    direct, back = (suffice.stress(model, table, target="y", metric="auc") for model in ({"m": proba}, rows))
    assert (back.unanswered, back.columns, back.breaking_points) == (0, direct.columns, direct.breaking_points)


def test_rows_that_are_missing_or_changed_are_noticed(tmp_path):
    suffice.stress("none", TEXTS, export=(rows := tmp_path / "m.csv"), **OPTIONS)
    table = pl.read_csv(rows)
    table = table.with_columns(prediction=pl.Series(sentiment(table["text"])))
    table[-1, "text"] = "mended by a spelling checker"
    table[2:].write_csv(rows)
    result = suffice.stress(rows, TEXTS, require="accuracy > 0.5", **OPTIONS)
    assert result.gate == "inconclusive"
    assert "no prediction for 2 rows, and other inputs than were written in 1;" in str(result.findings)
    assert suffice.stress(rows, TEXTS, seed=1, **OPTIONS).unanswered > 100
    pl.concat([table, table.with_columns(prediction=1 - pl.col("prediction"))]).write_csv(rows)
    with pytest.raises(suffice.InputError, match="two different predictions"):
        suffice.stress(rows, TEXTS, **OPTIONS)


def test_text_is_neither_changed_nor_left_as_a_formula(tmp_path):
    with pytest.raises(suffice.InputError, match="formulas"):
        suffice.stress("none", ["=1 + 1", "a b"], export=tmp_path / "m.csv")
    assert not list(tmp_path.iterdir())
