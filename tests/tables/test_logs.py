import copy
import json
import random
import struct
import zipfile
import zlib
from pathlib import Path

import polars as pl
import pytest
from log_support import STAMP, codes, harness, inspect_log, lines, saved

from suffice import InputError
from suffice.tables import _limits
from suffice.tables._bytes import zstd
from suffice.tables._logs.read import read_logs


def members(log, header="header.json"):
    parts = {f"samples/{sample['id']}_epoch_{sample['epoch']}.json": sample for sample in log["samples"]}
    parts[header] = {key: value for key, value in log.items() if key != "samples"}
    return {name: json.dumps(part).encode() for name, part in parts.items()}


def archived(path, parts, method=8):
    """A zip file written by hand, since zipfile cannot write zstd in several frames."""
    body = directory = b""
    for name, content in parts.items():
        frames = zstd.compress(content[:20]) + zstd.compress(content[20:])
        packed = frames if method == 93 else zlib.compress(content, wbits=-15)
        sizes = (zlib.crc32(content), len(packed), len(content), len(name), 0)
        common = struct.pack("<5H3L2H", 63, 0, method, 0, 33, *sizes)
        directory += b"PK\1\2\x3f\3" + common + struct.pack("<3H2L", 0, 0, 0, 0, len(body)) + name.encode()
        body += b"PK\3\4" + common + name.encode() + packed
    end = b"PK\5\6" + struct.pack("<4H2LH", 0, 0, len(parts), len(parts), len(directory), len(body), 0)
    path.write_bytes(body + directory + end)
    return path


@pytest.mark.parametrize(
    ("pattern", "rows", "recorded", "expected"),
    [
        ("inspect/2025-09-23*", 100, 0.63, set()),
        ("inspect/2025-02-11T15-18*", 10, 0.8, set()),
        ("inspect/log_streaming.eval", 4, 0.75, {"log-epochs"}),
        ("inspect/log_formats.eval", 1, 0, set()),
        ("inspect/log_formats.json", 1, 0, set()),
        ("inspect/log_message*", 1, 0, set()),
        ("inspect/mmlu*", 1, 0, set()),
        ("inspect/data_arc_qwen.json", 3, 0.3333, set()),
        ("inspect/data_arc_sonnet.json", 5, 1, set()),
        ("inspect/data_pubmedqa*", 2, 1, set()),
        ("inspect/data_with_llm*", 0, 0.431, {"log-no-samples"}),
        ("inspect/*no-samples.json", 0, 0.6667, {"log-no-samples", "log-unfinished"}),
        ("helm/hellaswag_pythia-1b", 10, 0.3, set()),
        ("helm/mmlu_philosophy_gpt2/stats.json", 9, 0.1111, {"log-split-chosen"}),
        ("lm_eval/gsm8k", 3, 0, {"log-partial", "log-filter-chosen"}),
        ("lm_eval/math_perturbed/samples*", 10, 0, {"log-partial"}),
        ("lm_eval/results_only/pythia-1b-arc*", 0, 0.2637, {"log-no-samples"}),
        ("lm_eval/results_only/llama-2-7b-arc*", 0, 0.5, {"log-no-samples"}),
    ],
)
def test_recorded_scores(data, pattern, rows, recorded, expected):
    logs = read_logs(data / "logs" / pattern)
    assert logs.samples.height == rows
    assert logs.totals["score"].to_list() == pytest.approx([recorded], abs=1e-3 if "math" in pattern else 5e-5)
    assert not rows or logs.samples["score"].mean() == pytest.approx(recorded, abs=5e-5)
    assert expected <= codes(logs)
    assert expected or all(finding.level == "info" for finding in logs.findings)


def test_two_models_pair_up(data):
    logs = read_logs(data / "logs/lm_eval/blimp_two_models")
    assert logs.totals["score"].to_list() == pytest.approx([0.86, 0.8, 0.9267, 0.7867], abs=5e-5)
    wide = logs.samples.pivot("model", index=["task", "item"], values="score")
    pairs = wide.group_by("openai-community/gpt2", "distilbert/distilgpt2").len().rows()
    assert sorted(pairs) == [(0, 0, 25), (0, 1, 18), (1, 0, 26), (1, 1, 231)]
    assert codes(logs) == {"log-metric-chosen", "log-groups-left-out"}
    assert read_logs(data / "logs/lm_eval/blimp_two_models", varying=["metric"]).samples.height == 1200


def test_groups_are_left_out_and_follow_from_their_tasks(data):
    folder = data / "logs/lm_eval/results_only"
    gpqa = read_logs(folder / "pythia-1b-leaderboard_gpqa.json").totals
    assert (gpqa["score"] * gpqa["size"]).sum() / gpqa["size"].sum() == pytest.approx(0.2601, abs=5e-5)
    mmlu = read_logs(folder / "llama-2-7b-mmlu.json").totals
    assert mmlu.height == 57
    sizes = (mmlu["score"] * (1 - mmlu["score"]) / mmlu["stderr"] ** 2 + 1).round()
    assert (mmlu["score"] * sizes).sum() / sizes.sum() == pytest.approx(0.4565, abs=5e-5)
    brier = read_logs(folder / "llama-2-7b-mmlu.json", metric="brier_score")
    assert brier.lower_is_better
    assert brier.totals["stderr"].null_count() == 57


def test_options_choose(data):
    folder = data / "logs/helm/narrative_qa_gpt2"
    logs = read_logs(folder, metric="f1_score")
    assert logs.samples["score"].mean() == pytest.approx(0.1742, abs=5e-5)
    assert (logs.dropped, logs.totals["size"].item()) == ({"other split": 1}, 4)
    assert read_logs(folder, split="valid").samples.height == 1
    assert read_logs(folder).totals["metric"].item() == "f1_score"
    with pytest.raises(InputError, match=r"no metric 'f1'.*rouge_l"):
        read_logs(folder, metric="f1")
    total = read_logs(data / "logs/inspect/2025-09-23*", metric="accuracy").totals.row(0, named=True)
    assert (total["size"], total["stderr"]) == pytest.approx((100, 0.0485), abs=5e-5)
    with pytest.raises(InputError, match="no scores"):
        read_logs(data / "logs/inspect/2025-02-11T15-17*")


def test_tables_pass_through(tmp_path):
    rows = [{"doc_id": 1, "model": "a", "results": {"acc": 1}}]
    files = [saved(tmp_path / name, rows) for name in ("samples_a.jsonl", "results.json", "stats.json")]
    files.append(saved(tmp_path / "wide.json", {"results": {"a": 1, "b": 2}}))
    for given in [*files, files, tmp_path, rows, pl.DataFrame({"a": [1]}), "-", "", [], tmp_path / "absent.json"]:
        assert read_logs(given) is None
    with pytest.raises(InputError, match="not a harness log"):
        read_logs([saved(tmp_path / "log.json", inspect_log("C")), files[0]])


@pytest.mark.parametrize("method", [8, 93])
@pytest.mark.parametrize("header", ["header.json", "_journal/start.json"])
def test_archives_and_values(tmp_path, method, header):
    log = inspect_log(
        ["C", "I", "P", "N", True, 0.25, "yes", "0.75", "maybe", [1], float("nan"), "C"], status="started"
    )
    log["samples"][-1] |= {"scores": None, "error": {"message": "timeout"}}
    path = archived(tmp_path / "a.eval", members(log, header), method)
    with zipfile.ZipFile(path) as archive:
        assert {info.compress_type for info in archive.infolist()} == {method}
    logs = read_logs(path)
    assert logs.samples["score"].to_list() == [1, 0, 0.5, 0, 1, 0.25, 1, 0.75, None, None, None, None]
    assert codes(logs) == {"log-errored-items", "log-unfinished"}


def test_several_scorers(tmp_path):
    log = inspect_log("CI")
    for sample in log["samples"]:
        sample["scores"]["judge"] = {"value": {"style": 0.5, "loss": 2}}
    recorded = [("match", "match", 0.5), ("style", "judge", 0.9)]
    scores = [{"name": name, "scorer": by, "metrics": {"mean": {"value": mean}}} for name, by, mean in recorded]
    log["results"] = {"scores": scores}
    path = saved(tmp_path / "a.json", log)
    assert read_logs(path).samples["metric"].unique().to_list() == ["match"]
    assert "log-score-differs" in codes(read_logs(path, metric="style"))
    assert read_logs(path, metric="judge.loss").lower_is_better
    assert set(read_logs(path, varying=["metric"]).samples["metric"]) == {"match", "judge.style"}


@pytest.mark.parametrize("named", [True, False])
def test_filters(tmp_path, named):
    strict, loose = ({"filter": name} if named else {} for name in ("strict", "loose"))
    path = harness(tmp_path, lines([0, 1], **strict) + lines([1, 1], **loose), {"acc,strict": 0.5, "acc,loose": 1})
    logs = read_logs(path)
    assert (logs.samples["score"].to_list(), logs.dropped) == ([0, 1], {"other filter": 2})
    assert read_logs(path, filter="loose").samples["score"].to_list() == [1, 1]
    assert read_logs(path, varying=["filter"]).samples.height == 4


def test_corpus_metrics_have_only_totals(tmp_path):
    figures = {"bleu,none": 20, "perplexity,none": 9, "acc,none": 0.5}
    harness(tmp_path, lines([0, 1], bleu=["a", "b"], perplexity=-2.2), figures)
    assert "log-metrics-not-per-item" in codes(read_logs(tmp_path))
    logs = read_logs(tmp_path, metric="perplexity")
    assert (logs.samples.height, logs.totals["score"].item(), logs.lower_is_better) == (0, 9, True)


def test_losses_are_not_mixed_with_scores(tmp_path):
    harness(tmp_path / "a", lines([1]), {"acc,none": 1})
    harness(tmp_path / "b", [], {"word_perplexity,none": 30}, task="wiki")
    logs = read_logs(tmp_path)
    assert logs.totals["task"].to_list() == ["t"]
    assert "log-directions-differ" in codes(logs)


def test_repeated_runs(tmp_path):
    saved(tmp_path / "a.json", inspect_log("CC", created="2025-01-01T09:00:00-05:00"))
    saved(tmp_path / "b.json", inspect_log("II", created="2025-01-01T10:00:00+00:00"))
    logs = read_logs(tmp_path)
    assert (logs.samples["score"].to_list(), logs.dropped) == ([1, 1], {"superseded run": 2})
    assert "log-runs-superseded" in codes(logs)


def test_runs_with_other_settings_are_named_apart_without_secrets(tmp_path):
    for step in "12":
        harness(tmp_path / step, lines([1]), {"acc,none": 1}, arguments=f"pretrained=m,revision={step},api_key=s{step}")
    assert read_logs(tmp_path).samples["model"].to_list() == ["m (revision=1)", "m (revision=2)"]


def test_shuffled_items_are_paired_by_content(tmp_path):
    saved(tmp_path / "a.json", inspect_log("CI", "a"))
    shuffled = inspect_log("IC", "b")
    shuffled["samples"][0]["input"], shuffled["samples"][1]["input"] = "q1", "q0"
    saved(tmp_path / "b.json", shuffled)
    logs = read_logs(tmp_path)
    assert logs.samples.pivot("model", index="item", values="score").select("a", "b").rows() == [(1, 1), (0, 0)]
    assert "log-items-differ" in codes(logs)


def helm_entries():
    def entry(mean, **more):
        stats = [{"name": {"name": "exact_match", "split": "test", **more}, "mean": mean}]
        return {"instance_id": "id1", "train_trial_index": 0, "stats": stats, **more}

    return [entry(1), entry(0, perturbation={"name": "typos"})]


def test_perturbed_instances(tmp_path):
    logs = read_logs(saved(tmp_path / "qa/per_instance_stats.json", helm_entries()))
    assert (logs.samples["score"].to_list(), logs.dropped) == ([1], {"perturbed instance": 1})
    assert codes(logs) == {"log-perturbed-left-out", "log-model-unnamed"}


@pytest.mark.parametrize("method", [8, 93])
def test_limits(tmp_path, monkeypatch, method):
    with pytest.raises(InputError, match="nested deeper"):
        read_logs(archived(tmp_path / "a.eval", {"header.json": b"[" * 200_000}, method))
    monkeypatch.setattr(_limits, "EXPANSION_FREE_BYTES", 1000)
    with pytest.raises(InputError, match="expands"):
        read_logs(archived(tmp_path / "a.eval", {"header.json": b" " * 5_000_000}, method))


@pytest.mark.parametrize("method", [8, 93])
def test_damaged_bytes_give_an_input_error_or_true_scores(tmp_path, method):
    path = archived(tmp_path / "a.eval", members(inspect_log("CC")), method)
    whole, refused = path.read_bytes(), 0
    for position in range(0, len(whole), 3):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 0x55]) + whole[position + 1 :])
        try:
            assert set(read_logs(path).samples["score"]) == {1}
        except InputError:
            refused += 1
    assert refused > len(whole) / 9


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_odd_shapes_give_only_input_errors(tmp_path):
    scores = [{"name": "match", "metrics": {"accuracy": {"value": 1}}}]
    originals = {
        "a.json": inspect_log("CI", config={"epochs": 1}) | {"results": {"total_samples": 2, "scores": scores}},
        "per_instance_stats.json": helm_entries(),
        f"samples_t_{STAMP}.jsonl": lines([0, 1], filter="none", metrics=["acc"]),
        "results.json": {"results": {"t": {"acc,none": 1}}, "n-samples": {"t": {"effective": 2}}, "config": {}},
    }
    real = Path(__file__).with_name("logs")
    for pattern in ("promptfoo/*", "deepeval/weak/*", "swebench/*weak*"):
        originals[pattern[:4] + ".json"] = json.loads(next(real.glob(pattern)).read_bytes())
    del originals["prom.json"]["results"]["results"][2:]
    originals["light.json"] = {"config_general": {"model_name": "m"}, "results": {"t|0": {"em": 1, "em_stderr": 0}}}
    originals["mteb.json"] = {"dataset_revision": "1", "task_name": "T", "scores": {"test": [{"main_score": 1}]}}
    chance, refused = random.Random(0), 0
    for name, original in list(originals.items()) * 100:
        content = copy.deepcopy(original)
        holder, key = chance.choice(list(places(content)))
        holder[key] = chance.choice([None, [], {}, [[1]], {"a": 1}, "x", "\ud800", -1, 10**400, float("inf"), True])
        try:
            read_logs(saved(tmp_path / name, content))
        except InputError:
            refused += 1
    assert refused > 40
