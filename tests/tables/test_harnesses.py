"""Logs mean what their harness means. Those in logs/ were written by the tools, with scripts/harnesses/."""

import json
import shutil
import statistics
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_support import STAMP, codes, harness, inspect_log, lines, saved

import suffice
from suffice import InputError
from suffice.tables import _limits
from suffice.tables._logs._choose import brief
from suffice.tables._logs.read import read_logs

LOGS = Path(__file__).with_name("logs")
INSPECT = LOGS / "inspect"
PROMPTFOO = LOGS / "promptfoo/repeated.json"
FIGURES = json.loads((INSPECT / "figures.json").read_bytes())
"""Inspect's own headline score and standard error."""


def scores(result):
    return {model.model: model.score for model in result.models}


def examples(result, code):
    return " ".join(example for found in result.findings if found.code == code for example in found.examples)


@pytest.mark.parametrize(
    "case", ["clustered", "headline", "first-scorer", "keys", "grouped", "epochs-pass_at_2", "systems", "settings"]
)
def test_inspect_figures_are_its_own(case):
    result = suffice.rank(INSPECT / case)
    for model, (score, error) in zip(result.models, FIGURES[case], strict=True):
        assert (model.score, model.standard_error) == pytest.approx((score, error or model.standard_error))
    assert not {code for code in codes(result) if code.endswith("-differs")}
    assert ("log-clusters" in codes(result)) == (case == "clustered")


@pytest.mark.parametrize(
    ("case", "code", "figure"),
    [
        ("unscored", "log-score-differs", 0),
        ("custom-metric", "log-headline-differs", 0),
        ("bootstrap", "log-stderr-differs", 1),
        ("unequal-clusters", "log-stderr-differs", 1),
    ],
)
def test_a_figure_that_differs_is_shown_beside_inspects(case, code, figure):
    result = suffice.rank(INSPECT / case)
    ours = (result.models[0].score, result.models[0].standard_error)[figure]
    assert f"{ours:.4g}" in examples(result, code)
    assert f"{FIGURES[case][0][figure]:.4g}" in examples(result, code)


def test_no_gate_passes_on_a_stand_in_for_the_headline():
    gate = {"require": "models[0].score > 0.01"}
    assert suffice.rank(INSPECT / "custom-metric", **gate).gate == "inconclusive"
    assert suffice.rank(INSPECT / "custom-metric", metric="style", **gate).gate == "pass"
    assert suffice.rank(INSPECT / "custom-metric", metric="worst").models[0].score == FIGURES["custom-metric"][0][0]


def test_reducers_and_pass_at_k():
    folder = INSPECT / "epochs-pass_at_2"
    assert suffice.rank(folder, metric="mean").models[0].score == pytest.approx(0.5)
    assert suffice.rank(folder, metric="pass@2").models[0].score == pytest.approx(FIGURES[folder.name][0][0])
    assert read_logs(folder).samples["tokens"].to_list() == [30] * 6
    assert read_logs(folder, metric="right").samples["tokens"].to_list() == [10] * 18


def test_a_failed_epoch_leaves_a_reduced_item_open(tmp_path):
    log = inspect_log("CI", config={"epochs": 2, "epochs_reducer": ["max"]})
    log["samples"] += [log["samples"][0] | {"epoch": 2}, log["samples"][1] | {"epoch": 2, "scores": {}}]
    reduced = [{"sample_id": 0, "value": "C"}, {"sample_id": 1, "value": "I"}]
    log["reductions"] = [{"scorer": "match", "reducer": "max", "samples": reduced}]
    log["results"] = {"scores": [{"name": "match", "reducer": "max", "metrics": {"accuracy": {"value": 0.5}}}]}
    assert read_logs(saved(tmp_path / "a.json", log)).samples["score"].to_list() == [1, None]


def test_metadata_are_columns():
    folder = INSPECT / "clustered"
    assert (suffice.rank(folder).clusters, suffice.rank(folder, cluster="language").clusters) == (3, 2)
    german = suffice.rank(folder, where="language == 'de' and doc < 2")
    assert (german.items, "log-score-differs" in codes(german)) == (2, False)
    result = suffice.compare(INSPECT / "systems", candidate="Think", baseline="brief", by="language")
    assert [part.name for part in result.slices] == ["de", "en"]
    assert read_logs(folder).samples["cost"].to_list() == [0.002] * 6


def test_metadata_never_replace_a_column(tmp_path, monkeypatch):
    log = inspect_log("CICI", config={"epochs": 2})
    for place, sample in enumerate(log["samples"]):
        metadata = {"Score": 9, "seed": place, "a": {"b": True}, "text": "x" * 999 + str(place), "rare": place or None}
        sample |= {"id": place // 2, "epoch": place % 2 + 1, "metadata": metadata}
    path = saved(tmp_path / "a.json", log)
    monkeypatch.setattr(_limits, "LOG_COLUMNS", 4)
    rows, result = read_logs(path).samples, suffice.rank(path)
    assert (rows["metadata.Score"][0], rows["a.b"][0], rows["text"].n_unique()) == ("9", "true", 4)
    assert (result.models[0].score, examples(result, "log-columns-left-out")) == (0.5, "rare")
    assert "runs" not in codes(result)


def test_clusters_that_one_unfinished_run_declares_hold_for_both(tmp_path):
    metrics = [{"name": "inspect_ai/stderr", "options": {"cluster": "doc"}}]
    declaring = inspect_log("CCII", "a", "started", scorers=[{"name": "match", "metrics": metrics}])
    for sample in declaring["samples"]:
        sample["metadata"] = {"doc": sample["id"] // 2}
    saved(tmp_path / "a.json", declaring)
    saved(tmp_path / "b.json", inspect_log("CICI", "b"))
    assert suffice.rank(tmp_path).clusters == 2


def test_systems_are_named_by_what_differs():
    assert sorted(scores(suffice.rank(INSPECT / "systems"))) == [
        "mockllm/a (system_message=Be brief.)",
        "mockllm/a (system_message=Think first.)",
    ]
    assert "mockllm/a (token_limit=500)" in scores(suffice.rank(INSPECT / "settings"))


@given(st.sets(st.text("ab ", max_size=6).map(lambda end: "Answer the question " * 3 + end * 12), min_size=2))
def test_long_prompts_get_short_distinct_names(prompts):
    names = {brief(prompt, prompts) for prompt in prompts}
    assert (len(names), max(map(len, names)) < 50) == (len(prompts), True)


def test_two_logs_of_one_model_are_before_and_after(tmp_path):
    paths = [saved(tmp_path / name, inspect_log(grade * 20)) for name, grade in (("z.json", "C"), ("a.json", "I"))]
    result = suffice.compare(paths)
    assert (result.baseline, result.candidate, result.gate) == ("m (z.json)", "m (a.json)", "fail")


def test_samples_keep_the_order_of_a_shuffled_dataset():
    items = read_logs(INSPECT / "shuffled").samples["item"].to_list()
    assert items != sorted(items) == list("123456")


def test_named_output_of_lm_eval(tmp_path):
    for place, (model, values) in enumerate({"a": [1, 1], "b": [1, 0]}.items()):
        stamp = f"{STAMP}{place}"
        path = harness(tmp_path, lines(values), {"acc,none": sum(values) / 2}, stamp, arguments=f"pretrained={model}")
        path.rename(tmp_path / f"x_{stamp}.json")
    assert scores(suffice.rank(tmp_path)) == {"a": 1, "b": 0.5}
    for one in (f"x_{stamp}.json", f"samples_t_{stamp}.jsonl"):
        assert read_logs(tmp_path / one).samples.select("model", "score").rows() == [("b", 1), ("b", 0)]


def grouped_tasks(folder, sampled, **tasks):
    results = {task: {"acc,none": statistics.mean(values), "sample_len": len(values)} for task, values in tasks.items()}
    groups = {"macro": ["inner", "big"], "inner": ["small"]}
    saved(
        folder / f"results_{STAMP}.json",
        {"results": results | {"macro": {"acc,none": 0.625}}, "group_subtasks": groups},
    )
    for task, values in tasks.items() if sampled else ():
        saved(folder / f"samples_{task}_{STAMP}.jsonl", lines(values))
    return folder


@pytest.mark.parametrize("sampled", [True, False])
def test_groups_that_are_not_weighted_by_size(tmp_path, sampled):
    tasks = {"small": [1, 1], "big": [1, 0, 0, 0] * 2}
    result = suffice.rank(grouped_tasks(tmp_path, sampled, **tasks))
    assert (result.models[0].score, "log-average" in codes(result)) == (0.625, True)
    assert suffice.rank(tmp_path, average="items").models[0].score == pytest.approx(0.4)
    grouped_tasks(tmp_path, sampled, **tasks, other=[0, 0])
    assert "macro (0.4 against 0.625)" in examples(suffice.rank(tmp_path), "log-score-differs")
    assert suffice.rank(tmp_path, tasks="small,big").models[0].score == 0.625


@pytest.mark.parametrize(("metric", "value"), [("f1", [1, 0]), ("typical", 1)])
def test_a_corpus_level_metric_gets_no_binomial_interval(tmp_path, metric, value):
    path = harness(tmp_path, [{"doc_id": item, metric: value} for item in range(9)], {})
    configs = {"t": {"metric_list": [{"metric": "typical", "aggregation": "median"}]}}
    saved(path, {"results": {"t": {f"{metric},none": 0.4, "sample_len": 9}}, "configs": configs})
    result = suffice.rank(tmp_path)
    assert (result.models[0].score, result.models[0].low, result.is_share) == (0.4, None, False)


def test_sizes_follow_from_standard_errors(data):
    model = suffice.rank(data / "logs/lm_eval/results_only/llama-2-7b-mmlu.json").models[0]
    assert (model.items, model.score) == (14042, pytest.approx(0.4565, abs=5e-5))


def test_each_helm_scenario_has_its_main_metric(data, tmp_path):
    for run in ("mmlu_philosophy_gpt2", "narrative_qa_gpt2"):
        shutil.copytree(data / "logs/helm" / run, tmp_path / run)
        (tmp_path / run).chmod(0o755)
    assert suffice.rank(tmp_path).models[0].score == pytest.approx((9 * 0.1111 + 4 * 0.1742) / 13, abs=1e-4)
    group = {"name": "narrative_qa", "environment": {"main_name": "rouge_l", "main_split": "valid"}}
    saved(tmp_path / "schema.json", {"metrics": [], "run_groups": [group]})
    assert read_logs(tmp_path).totals.select("metric", "split").rows() == [
        ("exact_match", "test"),
        ("rouge_l", "valid"),
    ]


def test_promptfoo():
    result = suffice.rank(PROMPTFOO)
    for prompt in json.loads(PROMPTFOO.read_bytes())["results"]["prompts"]:
        model = next(row for row in result.models if row.model == f"{prompt['provider']} (prompt={prompt['label']})")
        passed, errored = prompt["metrics"]["testPassCount"], prompt["metrics"]["testErrorCount"]
        assert (model.items, model.score, model.best_case or model.score) == (4, passed / 8, (passed + errored) / 8)
    rows = read_logs(PROMPTFOO, metric="brief").samples.filter(pl.col("model") == "weak (prompt=short)")
    assert rows.select("word", "language", "score", "cost").rows()[1:3] == [
        ("fig", "en", 1, 0.004),
        ("plum", "en", None, None),
    ]


def test_promptfoo_lines_graders_and_cache(tmp_path):
    rows = [row for row in json.loads(PROMPTFOO.read_bytes())["results"]["results"] if row["promptIdx"] == 1]
    failed = next(row for row in rows if not row["success"])
    failed["gradingResult"]["componentResults"][1]["metadata"] = {"graderError": True}
    rows[0]["response"]["cached"] = True
    samples = read_logs(saved(tmp_path / "out.jsonl", rows)).samples
    assert (samples["model"][0], samples["score"].null_count(), samples["cost"].null_count()) == ("strong", 1, 1)


def test_promptfoo_columns_of_one_name_stay_apart(tmp_path):
    log = json.loads(PROMPTFOO.read_text().replace('"weak"', '"strong"'))
    assert len(suffice.rank(saved(tmp_path / "a.json", log)).models) == 4


def test_swe_bench_counts_every_instance():
    result = suffice.rank(LOGS / "swebench", cluster="repo")
    assert scores(result) == pytest.approx({"org/strong-4.1": 4 / 6, "org/weak": 2 / 6})
    assert ([model.failed for model in result.models], result.items, result.clusters) == ([0, 2], 6, 2)


def test_deepeval():
    assert scores(suffice.rank(LOGS / "deepeval")) == {"strong": 0.75, "weak": 0.25}
    wordiness = read_logs(LOGS / "deepeval", metric="Wordiness")
    assert (wordiness.lower_is_better, wordiness.samples["score"].null_count()) == (True, 1)
    assert read_logs(LOGS / "deepeval", metric="Exact Match").lower_is_better is False
    assert wordiness.samples.select("language", "cost", "latency").row(0) == ("en", 0.002, 1.5)


def test_a_metric_that_changed_direction_is_refused(tmp_path):
    for model, passed in (("old", True), ("new", False)):
        metric = {"name": "Toxicity", "threshold": 0.5, "score": 0.1, "success": passed}
        case = {"name": "a", "input": "q", "success": passed, "metricsData": [metric]}
        saved(tmp_path / f"{model}.json", {"testCases": [case]})
    with pytest.raises(InputError, match="better in some logs and higher in others"):
        suffice.rank(tmp_path, metric="Toxicity")


def test_published_totals(data):
    model = suffice.rank(data / "logs/lighteval/*35-14*").models[0]
    assert (model.score, model.items, model.standard_error) == pytest.approx((0.856, 500, 0.0157169), abs=1e-7)
    assert suffice.rank(data / "logs/mteb/Born*").models[0].score == pytest.approx(0.2968, abs=5e-5)
    subsets = json.loads((data / "logs/mteb/STS22.json").read_bytes())["test"].values()
    mean = statistics.mean(part["cos_sim"]["spearman"] for part in subsets if isinstance(part, dict))
    assert suffice.rank(data / "logs/mteb/STS22.json").models[0].score == pytest.approx(mean)
    assert suffice.rank(data / "logs/swebench").items == 1


def test_lighteval_averages_tasks_and_is_found_beside_its_details(tmp_path):
    results = {"a:x|0": {"em": 0.5, "em_stderr": 0.5}, "a:y|0": {"em": 0.1, "em_stderr": 0.1}}
    results |= {"a:_average|0": {"em": 0.3}, "all": {"em": 0.3}}
    saved(tmp_path / f"results/m/results_{STAMP}.json", {"config_general": {"model_name": "m"}, "results": results})
    pl.DataFrame({"doc": [1]}).write_parquet(tmp_path / "details.parquet")
    assert scores(suffice.rank(tmp_path)) == pytest.approx({"m": 0.3})


def test_mteb_models_and_subsets(tmp_path):
    for model, values in (("org__a", [0.2, 0.4]), ("org__b", [0.5])):
        subsets = [{"hf_subset": str(place), "f1": 0, "main_score": value} for place, value in enumerate(values)]
        log = {"dataset_revision": "1", "task_name": "T", "scores": {"test": subsets}}
        saved(tmp_path / model / ("0" * 40) / "T.json", log)
    saved(tmp_path / "org__b" / ("0" * 40) / "model_meta.json", {"name": "B", "revision": "0"})
    result = suffice.rank(tmp_path)
    assert scores(result) == pytest.approx({"org/a": 0.3, "B": 0.5})
    assert ("log-subsets-differ" in codes(result), result.is_share) == (True, False)
    for path in list(tmp_path.rglob("T.json")):
        saved(path.with_name("U.json"), json.loads(path.read_bytes()) | {"task_name": "U"})
    assert suffice.lottery(tmp_path).winners[0].model == "B"


@pytest.mark.parametrize(
    "content",
    [
        {"version": 3, "tool": "other", "stats": {"durationMs": 14571, "tokens": 129, "successes": 2}},
        {"apples": 0.3, "pears": 0.5},
        {"accuracy": 0.9},
        {"config": {"rank": 8, "alpha": 16}, "summary": {"wins": 3, "games": 9}},
        {"first": {"durationMs": 5, "tokens": 9}, "second": {"durationMs": 6, "tokens": 8}},
        {"log_history": [{"step": step, "loss": 1 / step, "eval_accuracy": 0.5} for step in (1, 2, 3)]},
        {"model": "m", "temperature": 0.7, "top_p": 1},
        {"a": [{"x": 1}], "b": [{"x": 2}]},
        [{"status": 200, "ratio": 0.5}, {"status": 404, "ratio": 0.25}],
        [{"url": "a", "status": 200}, {"url": "b", "status": 404}],
    ],
)
def test_other_json_is_refused_with_the_known_formats(tmp_path, content):
    with pytest.raises(InputError, match=r"Inspect, HELM, promptfoo"):
        suffice.rank(saved(tmp_path / "a.json", content))


def test_json_tables_are_read_without_their_bookkeeping(tmp_path):
    more = {"version": 2, "queue_ms": 90, "rf_latency": 3, "usage": {"total_tokens": 50}}
    rows = [{"id": item, "lr": item % 2, "rf": 1, **more} for item in range(4)]
    assert scores(suffice.rank(saved(tmp_path / "a.json", {"rows": rows}))) == {"rf": 1, "lr": 0.5}
    assert scores(suffice.rank(saved(tmp_path / "b.json", {"a": 1, "b": 0}), models="a,b")) == {"a": 1, "b": 0}
