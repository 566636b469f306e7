"""Writes fresh logs with stub models, and compares our figures with each harness's own. Usage: check.py HARNESSES

HARNESSES is the environment that `make test-harnesses` installs. A figure must be equal, or in a finding beside ours.
"""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import suffice
from suffice._base._format import number

HERE, TOOLS = Path(__file__).resolve().parent, Path(sys.argv[1]).absolute()
QUIET = {
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_CONFIG_DIR": "promptfoo-home",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
}
MAY_DIFFER = {"errored", "unscored", "custom-metric", "grouped", "bootstrap", "unequal-clusters"}
"""Everywhere else, a finding is no excuse."""
PROMPTFOO_TESTS_FAILED = 100


def run(folder, *command, allowed=(0,)):
    done = subprocess.run(command, cwd=folder, env=os.environ | QUIET, capture_output=True, text=True, check=False)
    if done.returncode not in allowed:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def inspect_cases(folder):
    for form, items in (("eval", "24"), ("json", "8")):
        printed = run(folder, TOOLS / "bin/python", HERE / "inspect_runs.py", f"inspect-{form}", items, form)
        for case, figures in json.loads(printed.splitlines()[-1]).items():
            yield folder / f"inspect-{form}" / case, figures


def promptfoo_cases(folder):
    for name in ("promptfoo.yaml", "provider.js"):
        shutil.copy(HERE / name, folder)
    for repeat in "13":
        outputs = [folder / f"promptfoo-{repeat}.{ending}" for ending in ("json", "jsonl")]
        command = ["node", "--require", HERE / "offline.cjs", TOOLS / "node/node_modules/.bin/promptfoo", "eval"]
        options = ["--config", "promptfoo.yaml", "--no-cache", "--repeat", repeat, "--output", *outputs]
        run(folder, *command, *options, allowed=(0, PROMPTFOO_TESTS_FAILED))
        counts = [
            [prompt["metrics"][f"test{outcome}Count"] for outcome in ("Pass", "Fail", "Error")]
            for prompt in json.loads(outputs[0].read_bytes())["results"]["prompts"]
        ]
        yield from ((path, [(count[0] / sum(count), None) for count in counts]) for path in outputs)


def deepeval_cases(folder):
    run(folder, TOOLS / "bin/python", HERE / "deepeval_runs.py", "deepeval")
    logs = [json.loads(path.read_bytes()) for path in folder.glob("deepeval/*/*.json")]
    yield folder / "deepeval", [(log["testPassed"] / (log["testPassed"] + log["testFailed"]), None) for log in logs]


def outcome(path, ours, theirs, findings):
    # A bootstrap can land by luck within the thousandth that gets no finding.
    if math.isclose(ours, theirs, rel_tol=1e-3 if path.name == "bootstrap" else 1e-9, abs_tol=1e-12):
        return "equal"
    examples = [example for finding in findings for example in finding.examples]
    is_told = any(number(ours, 4) in example and number(theirs, 4) in example for example in examples)
    return "explained" if is_told and path.name in MAY_DIFFER else "WRONG"


def outcomes(path, recorded):
    result = suffice.rank(path)
    ours = sorted((model.score, model.standard_error or 0) for model in result.models)
    for (score, error), (their_score, their_error) in zip(ours, sorted(recorded), strict=True):
        yield "score", score, their_score, (found := outcome(path, score, their_score, result.findings))
        if their_error is not None and found == "equal":
            yield "stderr", error, their_error, outcome(path, error, their_error, result.findings)


with tempfile.TemporaryDirectory() as scratch:
    counts = dict.fromkeys(["equal", "explained", "WRONG"], 0)
    for cases in (inspect_cases, promptfoo_cases, deepeval_cases):
        for path, recorded in cases(Path(scratch)):
            for figure, ours, theirs, found in outcomes(path, recorded):
                counts[found] += 1
                print(f"{path.relative_to(scratch)!s:34} {figure:7} {ours:.6f} {theirs:.6f} {found}", flush=True)
print(", ".join(f"{count} {found}" for found, count in counts.items()))
sys.exit(counts["WRONG"] > 0 or counts["equal"] == 0)
