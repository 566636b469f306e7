"""Writes Inspect logs with a stub model, a folder for each case, and prints Inspect's figures as JSON.

Usage: inspect_runs.py FOLDER ITEMS FORMAT
"""

import json
import math
import random
import sys

from inspect_ai import Epochs, Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import HeadlineMetric, headline_metric
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import SampleScore, Score, accuracy, bootstrap_stderr, grouped, mean, metric, scorer, stderr
from inspect_ai.solver import generate, solver, system_message

FOLDER, ITEMS, FORMAT = sys.argv[1], int(sys.argv[2]), sys.argv[3]
FIGURES = {}


def draw(state):
    return random.Random(f"{state.model} {state.sample_id} {state.epoch} {len(state.messages)}").random()


def answer(*_):
    output = ModelOutput.from_content("stub", "yes")
    output.usage = ModelUsage(input_tokens=7, output_tokens=3, total_tokens=10, total_cost=0.002)
    return output


@solver
def crash():
    async def solve(state, generate):
        if state.sample_id == 2:
            raise RuntimeError("no answer")
        return state

    return solve


@metric
def worst():
    def lowest(scores: list[SampleScore]) -> float:
        return min(score.score.as_float() for score in scores)

    return lowest


def scored(name, value, metrics=None):
    @scorer(metrics=metrics or [accuracy(), stderr()], name=name)
    def make():
        async def score(state, target):
            return Score(value=value(state))

        return score

    return make()


def grade(state):
    return "C" if draw(state) < 0.6 else "I"


def run(case, model="a", solver=None, limits=None, **task):
    samples = [
        Sample(f"q{item}", id=item + 1, metadata={"doc": item // 2, "language": "de" if item % 3 else "en"})
        for item in range(ITEMS)
    ]
    (log,) = eval(
        Task(samples, solver=solver or generate(), name="quiz", **{"scorer": scored("right", grade)} | task),
        get_model(f"mockllm/{model}", custom_outputs=answer),
        log_dir=f"{FOLDER}/{case}",
        log_format=FORMAT,
        display="none",
        **limits or {},
    )
    assert log.status == "success", log.error
    headline = headline_metric(log)
    error = next((found.value for label, found in headline.score.metrics.items() if "stderr" in label), None)
    FIGURES.setdefault(case, []).append([headline.metric.value, error])


run("plain")
run("clustered", scorer=scored("right", grade, [accuracy(), stderr(cluster="doc")]))
run(
    "headline",
    scorer=[scored("formatted", lambda state: "C"), scored("right", grade)],
    headline_metric=HeadlineMetric(scorer="right", metric="accuracy"),
)
run("first-scorer", scorer=[scored("style", draw, [mean(), stderr()]), scored("accuracy", grade)])
run("keys", scorer=scored("judge", lambda state: {"tone": draw(state), "fact": 1}, {"*": [mean(), stderr()]}))
run("bootstrap", scorer=scored("right", grade, [accuracy(), bootstrap_stderr()]))
run("unequal-clusters", scorer=scored("right", grade, [accuracy(), stderr(cluster="language")]))
run("grouped", scorer=scored("right", grade, [grouped(accuracy(), "language")]))
run("shuffled", limits={"sample_shuffle": 1})
run("custom-metric", scorer=scored("style", draw, [worst(), mean()]))
run("text", scorer=scored("right", lambda state: "maybe" if state.sample_id == 2 else grade(state)))
run("unscored", scorer=scored("right", lambda state: math.nan if state.sample_id == 2 else grade(state)))
run("errored", solver=[crash(), generate()], fail_on_error=False)
for reducer in ("mean", "pass_at_2", "max", "median", "mode", "at_least_2"):
    run(f"epochs-{reducer}", epochs=Epochs(3, list(dict.fromkeys([reducer, "mean"]))))
run("systems", solver=[system_message("Be brief."), generate()])
run("systems", solver=[system_message("Think first."), generate()])
run("settings", limits={"temperature": 0.5})
run("settings", limits={"temperature": 0.5, "token_limit": 500})
print(json.dumps(FIGURES))
