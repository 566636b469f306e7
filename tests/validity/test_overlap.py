import gzip
import json
import tracemalloc

import numpy as np
import polars as pl
import pytest

import suffice
from suffice.stats._intervals import wilson
from suffice.stats._means import mean_estimate
from suffice.tables._bytes import zstd
from suffice.validity._overlap import corpus, index
from suffice.validity._overlap.compare import _inflation

LEAKED = "Which river flows through the old town and under seven stone bridges before it meets the sea?"
UNSEEN = "How many legs do three spiders and two beetles have between them when none is missing any?"
ITEMS = pl.DataFrame({"id": ["a", "b"], "q": [LEAKED, UNSEEN]})


def flags(texts, documents, **options):
    return suffice.overlap({"q": texts}, content="q", corpus=iter(documents), **options).table["overlapping"].to_list()


@pytest.mark.parametrize("seed", range(20))
def test_against_brute_force(seed, monkeypatch):
    rng, size = np.random.default_rng(seed), 2 + seed % 5
    monkeypatch.setattr(index, "BATCH", [7, 40, 1000][seed % 3])
    if seed % 2:  # With 0, every hash collides; with this power of two, most do.
        real = index.multipliers()
        monkeypatch.setattr(index, "multipliers", lambda: iter([0, (1 << 62) + 1, next(real)]))
    items, documents = (
        [list(rng.choice(["a", "bb", "é", "d4"], rng.integers(1, top))) for _ in range(12)] for top in (11, 25)
    )
    result = suffice.overlap(
        {"q": [" ".join(words) for words in items]},
        content="q",
        corpus=(", ".join(words).upper() for words in documents),
        ngram=size,
        boilerplate=0,
    )
    for item, row in zip(items, result.table.iter_rows(named=True), strict=True):
        n = min(size, len(item))
        runs = [words[at : at + n] for words in documents for at in range(len(words))]
        starts = [at for at in range(len(item) - n + 1) if item[at : at + n] in runs]
        covered = {at + step for at in starts for step in range(n)}
        assert (row["matched"], row["share"]) == (len(starts), pytest.approx(len(covered) / len(item)))
    assert result.corpus.words == sum(map(len, documents))


def test_equal_hashes_are_no_match(monkeypatch):
    monkeypatch.setattr(index, "multipliers", lambda: iter([1]))  # The hash is then the words' sum.
    assert flags(["one two three"], ["three two one"]) == [False]


@pytest.mark.parametrize("batch", [3, 1000])
@pytest.mark.parametrize(
    ("item", "document", "expected"),
    [
        ("Straße café, don't", "\u201cSTRASSE\u00a0cafe\u0301\u2014don\u2019t\u201d", True),
        ("final 12 cooperate", "\ufb01nal \uff11\uff12 co\u00adoperate", True),
        ("长江是中国最长的河流吗", "问题。长江是中国、最长的河流吗。对", True),
        ("แม่น้ำสายใดยาว", "ถามว่าแม่น้ำสายใดยาวที่สุด", True),
        ("किताब", "कुतुब", False),
        ("the cat", "bathe cats", False),
    ],
)
def test_normalisation(item, document, expected, batch, monkeypatch):
    monkeypatch.setattr(index, "BATCH", batch)
    assert flags([item], [document]) == [expected]


def test_boilerplate_but_not_copies():
    texts = [f"{LEAKED} Case {number} differs" for number in range(12)]
    assert flags(texts, [LEAKED]) == [False] * 12
    assert flags(texts, [LEAKED], boilerplate=0) == [True] * 12
    assert flags([*texts, LEAKED], [texts[0]]) == [True, *[False] * 11, True]
    assert flags([f"{LEAKED} Say why"] * 12, [LEAKED]) == [True] * 12
    assert flags([f"{LEAKED} {UNSEEN}"], [LEAKED], min_share=0.7) == [False]


@pytest.mark.parametrize("block", [5, 17, 1 << 20])
@pytest.mark.parametrize("name", ["c.txt", "c.jsonl", "c.json", "c.jsonl.gz", "c.jsonl.zst", "c.parquet"])
def test_formats(name, block, tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "BLOCK", block)
    texts = ['\U0001f600 "\\ ' + LEAKED.replace(" ", "\t"), UNSEEN[:38], UNSEEN[38:]]
    records = [{"meta": {"text": UNSEEN}, "text": text, "note": [UNSEEN, 1]} for text in texts]
    lines, path = "\n".join(map(json.dumps, records)).encode(), tmp_path / name
    packed = {".txt": "\n".join(texts).encode("utf-16"), ".json": json.dumps(records, indent=1).encode()}
    packed |= {".gz": gzip.compress(lines), ".zst": zstd.compress(lines)}
    path.write_bytes(packed.get(path.suffix, lines))
    if path.suffix == ".parquet":
        pl.DataFrame({"text": texts}).write_parquet(path)
    for given in (path, tmp_path, str(tmp_path / "c.*")):
        result = suffice.overlap(ITEMS, content="q", corpus=given, lines=True)
        assert result.table["share"].to_list() == [1, 0]
        assert (result.corpus.documents, result.corpus.words) == (3, 34)


@pytest.mark.parametrize(("name", "filler"), [("c.txt", "x"), ("c.jsonl", "some long words ")])
def test_one_huge_line_in_bounded_memory(name, filler, tmp_path):
    text = filler * (40_000_000 // len(filler)) + " " + LEAKED
    (tmp_path / name).write_text(json.dumps({"text": text}) if "json" in name else text)
    suffice.overlap(ITEMS, content="q", corpus=[LEAKED])
    tracemalloc.start()
    result = suffice.overlap(ITEMS, content="q", corpus=tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.overlapping == 1
    assert peak < 20_000_000


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.jsonl", b'{"body": "x"}', "no field 'text'"),
        ("c.jsonl", b'{"text": "x"}\n{"text": ', "line 2"),
        ("c.txt", b" \n", "no text"),
        ("c.bin", b"\0\1\2", "not text"),
        ("c.gz", gzip.compress(b"words " * 999)[:-12], "damaged"),
        ("my missing file", None, "no file"),
    ],
)
def test_bad_corpus(name, content, message, tmp_path, cli):
    ITEMS.write_csv(tmp_path / "items.csv")
    if content:
        (tmp_path / name).write_bytes(content)
    done = cli("overlap", tmp_path / "items.csv", "--content", "q", "--corpus", tmp_path / name)
    assert done.status == 2
    assert message in " ".join(done.err.split())


def scored():
    row = np.arange(400)
    columns = {"crammer": (row < 160) | (row % 10 < 4), "honest": row % 10 < 6}
    texts = [f"what follows number {number} in this list" for number in row]
    return pl.DataFrame({"id": row, "q": texts, **columns}), texts[:160]


def test_clean_scores_in_every_shape():
    wide, leaked = scored()
    long = wide.unpivot(["crammer", "honest"], index=["id", "q"], variable_name="model", value_name="score").reverse()
    result = suffice.overlap(
        wide, content="q", corpus=leaked, models="*", require="models.crammer.inflation.value > 0.1"
    )
    first = result.models[0]
    assert (first.all.value, first.clean.value, first.inflation.value) == pytest.approx((0.64, 0.4, 0.24))
    assert (first.clean.low, first.clean.high) == pytest.approx(wilson(96, 240, 0.95))
    assert (first.rank, first.clean_rank, result.favoured, result.ranking.settled_reversals) == (1, 2, 1, 1)
    assert result.gate == "pass"
    assert "<svg" in result.to_html()
    for table, options in [
        (long, {"score": "score"}),
        (wide.select("id", "q"), {"results": long.drop("q")}),
        (wide.select("id", "q"), {"results": long.drop("q").with_columns(task=pl.lit("t"))}),
        (wide.select("id", "q"), {"results": wide.drop("q").reverse()}),
    ]:
        assert suffice.overlap(table, content="q", corpus=leaked, **options).models == result.models
    with pytest.raises(suffice.InputError, match="by name"):
        suffice.overlap(wide, content="q", corpus=leaked, results=wide.drop("id", "q"))


def test_no_clean_or_no_overlapping_items():
    wide, _ = scored()
    every = suffice.overlap(wide, content="q", corpus=wide["q"], models="*")
    assert (every.models[0].clean.value, every.ranking) == (None, None)
    assert "no clean item" in every.to_html()
    none = suffice.overlap(wide, content="q", corpus=[LEAKED], models="*", cluster="id")
    assert (none.models[0].inflation.high, none.ranking.changes) == (0, False)


@pytest.mark.parametrize(("flagged", "rate"), [(5, 0.95), (60, 0.6)])
def test_inflation_interval_covers(flagged, rate):
    rng, share, covered = np.random.default_rng(0), flagged / (flagged + 200), 0
    for _ in range(1000):
        parts = (
            mean_estimate(1.0 * (rng.random(n) < p), None, upper_bound=1) for n, p in ((flagged, rate), (200, 0.6))
        )
        low, high = _inflation(*parts, share, 0.95)
        covered += low <= share * (rate - 0.6) <= high
    assert covered >= 930


def test_a_study_records_the_corpus(tmp_path, cli):
    ITEMS.write_csv(tmp_path / "items.csv")
    (tmp_path / "train").mkdir()
    (tmp_path / "train/a.txt").write_text(LEAKED)
    step = 'run = "overlap"\ntable = "items.csv"\ncontent = "q"\ncorpus = ["train"]\nrequire = "overlapping == 1"'
    (tmp_path / "study.toml").write_text(f'[claim]\ntitle = "Overlap"\n[[step]]\n{step}\n')
    done = cli("run", tmp_path / "study.toml", "-o", tmp_path / "package")
    assert done.status == 0, done.err
    assert cli("verify", tmp_path / "package", "--recompute").status == 0
    (tmp_path / "train/a.txt").write_text(LEAKED + "!")
    assert cli("verify", tmp_path / "package", "--recompute").status != 0


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize(
    ("code", "table", "documents", "options"),
    [
        ("corpus-tiny", ITEMS, [LEAKED], {}),
        ("corpus-empty-records", ITEMS, [LEAKED, ""], {}),
        ("boilerplate", {"q": [f"{LEAKED} Case {number}" for number in range(12)]}, [LEAKED], {}),
        ("short-items", {"q": ["Which river"]}, [LEAKED], {}),
        ("unspaced-script", {"q": ["长江是中国最长的河流吗"]}, [LEAKED], {}),
        ("failed-items", ITEMS.with_columns(m=pl.Series([1, None]), n=0), [LEAKED], {"models": "m,n"}),
        ("items-not-compared", {"q": [LEAKED, "?"], "m": [1, 0], "n": [0, 1]}, [LEAKED], {"models": "m,n"}),
        (
            "items-without-results",
            {"id": ["a", "b", "c"], "q": [LEAKED, UNSEEN, "Why?"]},
            [LEAKED],
            {"results": {"id": ["a", "b"], "m": [1, 0], "n": [0, 1]}, "models": "m,n", "item": "id"},
        ),
    ],
)
def test_findings(code, table, documents, options):
    assert code in codes(suffice.overlap(table, content="q", corpus=iter(documents), **options))


@pytest.mark.parametrize("stray", [b"\xe9", b"\xe9\n", b"\x81 ", b"\xff\xff"])
def test_stray_bytes_hide_no_other_match_and_block_a_pass(stray, tmp_path):
    (tmp_path / "c.txt").write_bytes("Où est le café? ".encode() + stray + b" ")
    result = suffice.overlap({"q": ["Où est le café?"]}, content="q", corpus=tmp_path, require="overlapping == 1")
    assert (result.overlapping, result.gate) == (1, "inconclusive")
    assert "corpus-encoding" in codes(result)


def test_files_beside_parquet_are_reported(tmp_path):
    pl.DataFrame({"text": [UNSEEN]}).write_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.txt").write_text(LEAKED)
    assert "corpus-files-skipped" in codes(suffice.overlap(ITEMS, content="q", corpus=tmp_path))


@pytest.mark.parametrize("metric", ["f1_macro", "roc_auc", "rmse"])
def test_a_metric_that_is_no_mean_is_refused(metric):
    table = ITEMS.with_columns(y=pl.Series([0, 1]), m=pl.Series([0, 1]), n=pl.Series([1, 0]))
    with pytest.raises(suffice.InputError, match="means over items"):
        suffice.overlap(table, content="q", corpus=iter([LEAKED]), models="m,n", truth="y", metric=metric)


@pytest.mark.parametrize("batch", [3, 1000])
@pytest.mark.parametrize(
    ("item", "document", "expected"),
    [
        ("What is 17 + 25 + 3?", "What is 17 - 25 * 3?", False),
        ("Expand (x - y)(x - z)", "Expand (x + y)(x + z)", False),
        ("What is 17 + 25?", "What is 17 \u00d7 25?", False),
        ("What is 17 - 25 * 3?", "- What is 17\u221225\u00d73 =", True),
        ("What is 17 + 25?", "what is 17 25", True),
        ("What is 17 + 25?", "What is **17** + **25**?", True),
        ("Pick A. 5 B. 6", "Pick\n- A. 5\n- B. 6", True),
        ("a read/write head", "a read-write head", True),
    ],
)
def test_operators(item, document, expected, batch, monkeypatch):
    monkeypatch.setattr(index, "BATCH", batch)
    assert flags([item], [document]) == [expected]


@pytest.mark.parametrize("seed", range(6))
def test_sums_against_brute_force(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(index, "BATCH", [5, 30, 1000][seed % 3])

    def made(terms):
        return "".join(rng.choice(list("+-*" if at % 2 else "12")) for at in range(2 * terms - 1))

    items, documents = [made(3) for _ in range(40)], [made(8) for _ in range(6)]
    assert flags(items, documents, boilerplate=0) == [any(item in text for text in documents) for item in items]
