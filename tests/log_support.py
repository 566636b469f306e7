"""Small logs, written by hand."""

import json

STAMP = "2025-01-01T00-00-00.5"


def codes(logs):
    return {finding.code for finding in logs.findings}


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(json.dumps, content)) if path.suffix == ".jsonl" else json.dumps(content))
    return path


def inspect_log(values, model="m", status="success", created="2025-01-01T00:00:00+00:00", **spec):
    samples = [
        {"id": item, "epoch": 1, "input": f"q{item}", "scores": {"match": {"value": value}}}
        for item, value in enumerate(values)
    ]
    spec = {"task": "t", "model": model, "created": created, **spec}
    return {"version": 2, "status": status, "eval": spec, "samples": samples}


def harness(folder, records, figures, stamp=STAMP, task="t", arguments="pretrained=m"):
    saved(folder / f"samples_{task}_{stamp}.jsonl", records)
    results = {"results": {task: figures}, "config": {"model_args": arguments}}
    return saved(folder / f"results_{stamp}.json", results)


def lines(values, **more):
    return [{"doc_id": item, "doc_hash": f"h{item}", "acc": value, **more} for item, value in enumerate(values)]
