"""Each finding about a table or a log, as a verb reports it."""

import json

import pytest
import xlsxwriter

import suffice

CSV = "id,a,y\np,0,1\nq,1,0\n"


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize(
    ("code", "contents", "options"),
    [
        ("average-row", [CSV + "Mean,0,1\n"], {}),
        ("total-row", [CSV + "Total,1,1\n"], {}),
        ("blank-rows", [CSV + ",,\nr,0,1\n"], {}),
        ("comment-lines", [CSV + "# checked\n"], {}),
        ("title-rows", ["Results of March\n\n" + CSV], {}),
        ("encoding-guessed", [(CSV + "é,0,1\n").encode("cp1252")], {}),
        ("stacked", [CSV, CSV], {}),
        ("repeated-ids", [CSV + "p,0,1\n"], {"id": "id"}),
        ("unmatched-ids", [CSV, "id,b\np,1\nq,1\nr,1\n"], {"id": "id"}),
        ("renamed-columns", ["id,a,b\np,0,1\nq,1,1\n", "id,y,b\np,1,1\nq,0,1\n"], {"id": "id"}),
    ],
)
def test_tables(saved, code, contents, options):
    paths = [saved(content, f"{number}.csv") for number, content in enumerate(contents)]
    assert code in codes(suffice.audit(paths, evidence="a", action="y", **options))


def test_other_sheets(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        for sheet in (book.add_worksheet(), book.add_worksheet()):
            sheet.write_column(0, 0, ["a", 0, 1])
            sheet.write_column(0, 1, ["y", 1, 0])
    assert "other-sheets" in codes(suffice.audit(tmp_path / "t.xlsx", evidence="a", action="y"))


def test_guarded_formulas(saved, tmp_path):
    result = suffice.audit(saved("a,y\n=A1,1\nb,0\n"), evidence="a", action="y", output=tmp_path / "out.csv")
    assert "formulas-guarded" in codes(result)


def harness(model, task="t", keys=("acc,none",), total=0.5, sampled=True, questions="abcd", **header):
    results = {"results": {task: dict.fromkeys(keys, total)}, "config": {"model_args": f"pretrained={model}"}}
    lines = [
        {"doc_id": item, "doc": text, "filter": key.split(",")[1], key.split(",")[0]: item % 2}
        for key in keys
        for item, text in enumerate(questions)
    ]
    files = {"results_2025-01-01T00-00-00.json": json.dumps(results | header)}
    return files | ({f"samples_{task}_2025-01-01T00-00-00.jsonl": "\n".join(map(json.dumps, lines))} if sampled else {})


def inspect(values="CICI", epochs=1, status="success", **config):
    samples = [
        {"id": item, "epoch": epoch + 1, "scores": {"acc": {"value": value}}}
        for item, value in enumerate(values)
        for epoch in range(epochs)
    ]
    spec = {"task": "t", "model": "c", "config": {"epochs": epochs, **config}}
    return {"log.json": json.dumps({"status": status, "eval": spec, "samples": samples})}


def helm(model, task, splits, **more):
    entries = [
        {"instance_id": f"{split}{item}", "stats": [{"name": {"name": "acc", "split": split}, "mean": item % 2}]}
        for split in splits
        for item in range(4)
    ]
    spec = {"name": task, "adapter_spec": {"model": model}}
    perturbed = [entries[0] | more] if more else []
    return {"run_spec.json": json.dumps(spec), "per_instance_stats.json": json.dumps(entries + perturbed)}


def both(make, *arguments, **options):
    return [make(model, *arguments, **options) for model in "ab"]


@pytest.mark.parametrize(
    ("code", "runs", "options"),
    [
        ("log-choice-absent", [harness("c", keys=["f1,none"])], {"metric": "acc"}),
        ("log-unfinished", [inspect(status="error")], {}),
        ("log-no-samples", [harness("c", sampled=False)], {}),
        ("log-partial", [harness("c", **{"n-samples": {"t": {"effective": 9}}})], {}),
        ("log-score-differs", [harness("c", total=0.9)], {}),
        ("log-errored-items", [inspect("CIC?")], {}),
        ("log-epochs", [inspect(epochs=2)], {}),
        ("log-epochs-reducer", [inspect(epochs=2, epochs_reducer=["max"])], {}),
        ("log-model-unnamed", [harness("")], {}),
        ("log-no-scores", [inspect("")], {}),
        ("log-tables-left-out", [{"notes.csv": CSV}], {}),
        ("log-groups-left-out", [harness("c", results={"t": {"acc,none": 0.5}, "g": {}}, groups={"g": {}})], {}),
        ("log-metrics-not-per-item", [harness("c", results={"t": {"acc,none": 0.5, "bleu,none": 20}})], {}),
        ("log-runs-superseded", [harness("a")], {}),
        ("log-runs-named-apart", [harness("a,revision=2")], {}),
        ("log-shots-differ", [harness(str(shots), **{"n-shot": {"t": shots}}) for shots in (1, 5)], {}),
        ("log-items-differ", [harness("c", questions="cdab")], {}),
        ("log-directions-differ", both(harness, "u", keys=["loss,none"]), {}),
        ("log-metric-chosen", both(harness, "u", keys=["acc,none", "f1,none"]), {}),
        ("log-metrics-differ", both(harness, "u", keys=["f1,none"]), {}),
        ("log-filter-chosen", both(harness, "u", keys=["acc,strict", "acc,loose"]), {}),
        ("log-filters-differ", both(harness, "u", keys=["acc,strict"]) + both(harness, "v", keys=["acc,loose"]), {}),
        ("log-split-chosen", both(helm, "u", ["test", "valid"]), {}),
        ("log-splits-differ", both(helm, "u", ["test"]) + both(helm, "v", ["valid"]), {}),
        ("log-perturbed-left-out", both(helm, "u", ["test"], perturbation={"name": "typos"}), {}),
    ],
)
def test_logs(saved, tmp_path, code, runs, options):
    for number, files in enumerate([*both(harness), *runs]):
        for name, content in files.items():
            saved(content, f"{number}/{name}")
    assert code in codes(suffice.rank(tmp_path, **options))
