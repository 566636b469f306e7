import math

import pytest
from scipy import stats

import suffice


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_three_submissions_could_be_first_on_swe_bench(data, seed):
    result = suffice.rank(data / "items/swebench_verified_bash_only.csv.gz", model="submission", seed=seed)
    assert (len(result.models), result.models[0].score, result.could_be_first) == (25, 0.744, 3)
    assert result.winner.corrected < 0.744


def test_repositories_leave_more_in_the_running(data):
    result = suffice.rank(data / "items/swebench_verified_bash_only.csv.gz", model="submission", cluster="repo")
    assert (result.clusters, result.could_be_first > 3) == (12, True)


def test_arena_ratings(data):
    result = suffice.rank(data / "pairwise/chatbot_arena_human.csv.gz", ties="half")
    ratings = {entry.model: 1000 + 400 * entry.score / math.log(10) for entry in result.models}
    assert [ratings[name] for name in ("gpt-4", "palm-2", "llama-13b")] == pytest.approx(
        [1237.4, 1048.4, 824.3], abs=0.06
    )


def test_logs_are_paired(data):
    result = suffice.rank(data / "logs/lm_eval/blimp_two_models", metric="acc")
    assert [entry.score for entry in result.models] == pytest.approx([0.8567, 0.83], abs=1e-4)
    assert result.pairs[0].p == pytest.approx(stats.binomtest(26, 44).pvalue)
    island = suffice.rank(data / "logs/lm_eval/blimp_two_models", tasks="*wh_island")
    assert [entry.score for entry in island.models] == pytest.approx([0.8, 0.7867], abs=1e-4)


def test_logs_without_samples_give_totals(data):
    result = suffice.rank(data / "logs/lm_eval/results_only/*arc_challenge.json", metric="acc")
    assert ([entry.score for entry in result.models], result.paired) == (pytest.approx([0.5, 0.2637], abs=1e-4), False)


@pytest.mark.parametrize(
    ("path", "options", "best"),
    [
        ("items/cruxeval_output.jsonl.gz", {}, 0.8204),
        ("items/humaneval.jsonl.gz", {}, 0.8293),
        ("transfer/cifar10_test_predictions.csv.gz", {"truth": "label"}, 0.9711),
        (
            "items/swebench_leaderboards.csv",
            {"score": "resolved_pct", "size": 500, "where": "leaderboard == 'bash-only'"},
            0.744,
        ),
    ],
)
def test_published_best_scores(data, path, options, best):
    assert suffice.rank(data / path, **options).models[0].score == pytest.approx(best, abs=1e-4)
