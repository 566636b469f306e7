"""Writes DeepEval test runs with stub metrics. Usage: deepeval_runs.py FOLDER"""

import sys

from deepeval import evaluate
from deepeval.evaluate import AsyncConfig, CacheConfig, DisplayConfig, ErrorConfig
from deepeval.metrics import BaseMetric, ExactMatchMetric
from deepeval.test_case import LLMTestCase

WORDS = ("fig", "plum", "Apfel", "Kirsche")


class Wordiness(BaseMetric):
    """A loss: it passes at or below its threshold."""

    __name__ = "Wordiness"

    def __init__(self):
        self.threshold = 0.55

    def measure(self, test_case, *args, **kwargs):
        if test_case.actual_output == "?":
            raise ValueError("no verdict")
        self.score = len(test_case.actual_output) / 10
        return self.score

    async def a_measure(self, test_case, *args, **kwargs):
        return self.measure(test_case)

    def is_successful(self):
        self.success = self.error is None and self.score <= self.threshold
        return self.success


for model, answers in {"strong": WORDS, "weak": ("fig", "?", "no idea", "no idea")}.items():
    cases = [
        LLMTestCase(
            input=f"Repeat {word}",
            actual_output=answer,
            expected_output=word,
            token_cost=0.002,
            completion_time=1.5,
            metadata={"language": "de" if word.istitle() else "en"},
        )
        for word, answer in zip(WORDS, answers, strict=True)
    ]
    evaluate(
        cases,
        [ExactMatchMetric(), Wordiness()],
        hyperparameters={"model": model},
        async_config=AsyncConfig(run_async=False),
        cache_config=CacheConfig(write_cache=False),
        display_config=DisplayConfig(
            show_indicator=False, print_results=False, results_folder=f"{sys.argv[1]}/{model}"
        ),
        error_config=ErrorConfig(ignore_errors=True),
    )
