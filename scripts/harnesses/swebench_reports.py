"""Writes two SWE-bench reports into the working folder, from made-up outcomes and without Docker."""

import json

from swebench.harness.constants import LOG_REPORT, RUN_EVALUATION_LOG_DIR
from swebench.harness.reporting import make_run_report

INSTANCES = [{"instance_id": f"org__{repo}-{number}"} for repo in ("web", "orm") for number in range(3)]
OUTCOMES = {
    "org/strong-4.1": ("resolved", "resolved", "resolved", "resolved", "unresolved", "empty"),
    "org/weak": ("resolved", "unresolved", "empty", "error", "absent", "resolved"),
}

for model, outcomes in OUTCOMES.items():
    predictions = {}
    for instance, outcome in zip(INSTANCES, outcomes, strict=True):
        item = instance["instance_id"]
        if outcome != "absent":
            predictions[item] = instance | {"model_name_or_path": model, "model_patch": "diff" * (outcome != "empty")}
        if outcome.endswith("resolved"):
            report = RUN_EVALUATION_LOG_DIR / "run1" / model.replace("/", "__") / item / LOG_REPORT
            report.parent.mkdir(parents=True)
            report.write_text(json.dumps({item: {"resolved": outcome == "resolved"}}))
    make_run_report(predictions, INSTANCES, "run1")
