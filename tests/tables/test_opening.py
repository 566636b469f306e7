"""Tables, logs, corpora and studies are opened in one way."""

import bz2
import gzip
import io
import json
import lzma
import zipfile

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import suffice
from suffice._base._toml import toml_text
from suffice.tables import _bytes
from suffice.tables._bytes import START_BYTES, File, as_utf8, zstd
from suffice.tables._logs.read import read_logs

QUESTION = "Which café lies by the river?"
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]


def zipped(content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("content", content)
    return stream.getvalue()


PACKINGS = [
    (".gz", gzip.compress),
    (".bz2", lambda content: bz2.compress(content, 1)),
    (".bz2", bz2.compress),
    (".xz", lzma.compress),
    (".zst", zstd.compress),
    (".zip", zipped),
    (".gz", lambda content: gzip.compress(zipped(content))),
]
SAVINGS = [(*packing, "utf-8") for packing in PACKINGS] + [("", bytes, encoding) for encoding in ENCODINGS]


def overlap(corpus):
    return suffice.overlap({"q": [QUESTION]}, content="q", corpus=corpus)


@pytest.mark.parametrize(("ending", "pack", "encoding"), SAVINGS)
def test_every_reader_takes_every_packing_and_encoding(read, saved, ending, pack, encoding):
    def save(text, name):
        return saved(pack(text.encode(encoding)), name + ending)

    assert read(save(f"q,n\n{QUESTION},1\n", "t.csv")).values == {"q": [QUESTION], "n": [1]}
    assert overlap(save(QUESTION, "c.txt")).overlapping == 1
    assert overlap(save(json.dumps({"text": QUESTION}, ensure_ascii=False), "c.jsonl")).overlapping == 1
    results = {"results": {"t": {"acc,none": 0.5}}, "config": {"model_args": "pretrained=modèle"}}
    header = save(json.dumps(results, ensure_ascii=False), "logs/results_2025-01-01T00-00-00.json")
    lines = "\n".join(json.dumps({"doc_id": item, "acc": item}) for item in (0, 1))
    samples = save(lines, "logs/samples_t_2025-01-01T00-00-00.jsonl")
    for path in (header, samples, header.parent):
        assert read_logs(path).samples.select("model", "score").rows() == [("modèle", 0), ("modèle", 1)]


def test_real_logs_in_utf16_rank_the_same(data, saved):
    originals = [data / f"logs/inspect/data_arc_{model}.json" for model in ("qwen", "sonnet")]
    copies = [saved(path.read_text("utf-8").encode("utf-16"), path.name) for path in originals]
    models = suffice.rank(copies[0].parent).models
    assert len(models) == 2
    assert models == suffice.rank(originals).models


def test_a_log_beside_its_archive_counts_once(data, saved):
    folder = data / "logs/lm_eval/gsm8k"
    for path in folder.glob("*.json*"):
        saved(gzip.compress(path.read_bytes()), path.name + ".gz")
        copy = saved(path.read_bytes(), path.name)
    assert read_logs(copy.parent).samples.equals(read_logs(folder).samples)


def test_a_packed_parquet_corpus(saved):
    stream = io.BytesIO()
    pl.DataFrame({"text": [QUESTION]}).write_parquet(stream)
    assert overlap(saved(gzip.compress(stream.getvalue()), "c.parquet.gz")).overlapping == 1


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_first_accent_in_the_last_byte(read, saved, encoding):
    table = read(saved(("n,name\n" + f"1,{'a' * 1000}\n" * 9000 + "2,café").encode(encoding)))
    assert table.values["name"][-1] == "café"
    assert ("encoding-guessed" in table.findings) == (encoding == "cp1252")


@pytest.mark.parametrize("header", ["BMI", "MZ", "ID3", "PAR1", "PK", '<meta charset="windows-1252">'])
@pytest.mark.parametrize(("cell", "encoding"), [("cafe", "ascii"), ("café", "utf-8"), ("café", "cp1252")])
def test_a_header_that_looks_like_a_signature(read, saved, header, cell, encoding):
    table = read(saved(f"{header},n\n{cell},1\n\x1a".encode(encoding)))
    assert (table.values[header], "encoding-guessed" in table.findings) == ([cell], encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
@pytest.mark.parametrize("blocks", [1, 2, 100])
@pytest.mark.parametrize("shift", range(4))
def test_no_cut_of_the_excerpt_changes_the_text(saved, monkeypatch, encoding, blocks, shift):
    monkeypatch.setattr(_bytes, "START_BYTES", 32)
    monkeypatch.setattr(_bytes, "_EXCERPT_BLOCKS", blocks)
    text = "a" * shift + ("a,1\n" * 30 + "\U0001f600é" * 20) * 3
    assert as_utf8(File.at(saved(text.encode(encoding))), None).path.read_bytes() == text.encode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(4))
def test_a_corpus_whose_start_ends_inside_a_character(saved, encoding, shift):
    text = " " * shift + "\U0001f600" * START_BYTES + QUESTION
    assert overlap(saved(text.encode(encoding), "c.txt")).overlapping == 1


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark_is_read_in_a_table_and_refused_in_a_corpus(read, saved, encoding):
    assert read(saved(f"q,n\n{QUESTION},1\n".encode(encoding))).values == {"q": [QUESTION], "n": [1]}
    with pytest.raises(suffice.InputError, match="not text"):
        overlap(saved(QUESTION.encode(encoding), "c.txt"))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("width", [2, 20])
def test_digits_in_utf16_without_a_mark_are_read(read, saved, encoding, width):
    text = ",".join(f"s{place}" for place in range(width)) + ("\n" + ",".join(["0.123456789"] * width)) * 50
    assert read(saved(text.encode(encoding))).values["s1"] == [0.123456789] * 50


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.text(st.characters(exclude_categories=["C"])), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_any_toml_text_reads_back(title, encoding):
    text = f"title = '{title}'\n"
    assert toml_text(text.encode(encoding)) == text
