"""Each finding about reading results and ranking them, from the smallest input that raises it."""

import shutil

import pytest

import suffice

LONG = "model,item,score"
BY_PROMPT = "model,item,prompt,score a,1,p,1 b,1,p,0 a,2,p,1 b,2,p,1 a,1,q,1 b,1,q,0 a,2,q,1 b,2,q,1 a,1,r,0"
CASES = {
    "placeholders": ("a,b 1,0 NA,1 1,1", {}),
    "decimal-comma": ("a;b 0,5;0,25 0,75;0,5", {}),
    "thousands-marks": ('a,b "1,200.5",3 "2,400.5",4', {}),
    "percentages": ("a,b 50%,20% 70%,40%", {}),
    "codes": ("y,a 01,01 02,01 03,03", {"truth": "y"}),
    "yes-no": ("a,b yes,0 0,1 1,1", {}),
    "similar-labels": ("y,a cat,cat Cat,dog dog,dog", {"truth": "y"}),
    "numbers-as-text": ("y,a " + " ".join(f"{n}kg,{n}kg" for n in range(25)), {"truth": "y"}),
    "columns-guessed": ("a,b 1,0 0,1", {}),
    "one-model": ("score,note 1,x 0,y", {}),
    "model-column aggregate-columns metadata-columns tasks-as-items": (
        "model,x,y,average,url a,1,2,1.5,u b,2,4,3,v",
        {},
    ),
    "paired-cells counted-cells marked-cells": ("model,x,y,z a,80.1/70.2,3/10,5±1 b,60.5/50.3,4/10,6±1", {}),
    "possible-loss": ("model,wer,acc a,5,0.5 b,9,0.6", {}),
    "negated-loss": ("model,loss,acc a,-5,0.5 b,-9,0.6", {}),
    "repeated-models": ("model,x,y a,1,2 a,2,3 b,1,1", {}),
    "repeated-names unpaired": ("model,score a,0.5 a,0.6 b,0.7", {"size": 100}),
    "unit-guessed": ("model,score a,50.5 b,60.5", {"size": 1000}),
    "similar-names": (f"{LONG} gpt,1,1 GPT,1,0 gpt,2,1 GPT,2,0", {}),
    "repeated-samples": (BY_PROMPT, {}),
    "choices-averaged choices-skipped choices-repeated": (BY_PROMPT, {"choices": "prompt"}),
    "cluster-empty few-clusters": ("a,b,g 1,0,x 0,1,x 1,1,", {"cluster": "g"}),
    "task-empty": ("a,b,task 1,0,x 0,1,x 1,1,", {}),
    "metric-chosen positive-label": ("y,a 0,0.2 1,0.7", {"truth": "y"}),
    "unknown-labels": ("y,a cat,cat dog,dgo", {"truth": "y"}),
    "hard-labels infinite-loss": ("y,a 0,1 1,1", {"truth": "y", "metric": "log-loss"}),
    "few-of-a-label": ("y,a 0,1 1,1 0,0", {"truth": "y", "metric": "f1"}),
    "failed-items": ("a,b 1,0 ,1 1,1", {}),
    "different-items": (f"{LONG} a,1,1 b,1,0 a,2,1 b,2,1 a,3,0", {}),
    "not-estimable": ("a,b 2.5,3.5", {}),
    "skewed-scores": ("a,b " + "2,3 3,2 " * 10 + "900,2", {}),
    "strengths-unbounded": ("model_a,model_b,winner x,y,x x,y,x", {}),
    "looks-like-a-loss": ("model,item,loss a,1,2 b,1,3 a,2,4 b,2,3", {"score": "loss"}),
}


def codes(result):
    return {finding.code for finding in result.findings}


def saved(path, rows):
    path.write_text(rows.replace(" ", "\n") + "\n", "utf-8")
    return path


@pytest.mark.parametrize("expected", CASES)
def test_findings_of_a_table(tmp_path, expected):
    rows, options = CASES[expected]
    assert set(expected.split()) <= codes(suffice.rank(saved(tmp_path / "results.csv", rows), **options))


def test_a_file_for_each_model(tmp_path):
    files = [saved(tmp_path / f"{name}.csv", "item,score 1,1 2,0") for name in "ab"]
    assert "models-by-file" in codes(suffice.rank(files))


def test_failed_samples_are_named_where_no_other_finding_covers_them(tmp_path):
    rows = f"{LONG} a,1,1 a,1, b,1,0 a,2,1 b,2,1 a,3,0 b,3,1"
    assert "failed-samples" in codes(suffice.lint(saved(tmp_path / "results.csv", rows)))


def test_totals_of_several_tasks_are_pooled(data):
    assert "tasks-pooled" in codes(suffice.rank(data / "logs/lm_eval/results_only/llama-2-7b-mmlu.json"))


def test_a_model_without_samples_is_left_out(data, tmp_path):
    def samples_of_one(folder, names):
        return [name for name in names if name.startswith("samples") and "distil" in folder]

    logs = shutil.copytree(data / "logs/lm_eval/blimp_two_models", tmp_path / "logs", ignore=samples_of_one)
    assert "models-left-out" in codes(suffice.rank(logs))


def test_rows_without_an_item_stand_alone():
    table = {"item": ["a", "b", None, "c"] * 5, "verdict": [1, 0, 1, 1] * 5, "person": [1, 0, 0, 1] * 5}
    assert "item-empty" in codes(suffice.judge(table, judge="verdict", human="person", item="item"))
