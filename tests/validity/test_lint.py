"""A well-made benchmark raises no warning, and each planted defect raises its own."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import suffice
from suffice import InputError

MODELS = [f"m{place}" for place in range(24)]
lint = partial(suffice.lint, gap=0.1)


def solved(seed=0, items=3000, tasks=1, shift=0.0, spread=1.0):
    random = np.random.default_rng(seed)
    skill = np.linspace(-1.5, 1.5, len(MODELS)) + random.normal(0, 0.4 * (tasks > 1), (tasks, len(MODELS)))
    logits = skill[np.arange(items) % tasks] + shift + random.normal(0, spread, (items, 1))
    return (random.random(logits.shape) < expit(logits)).astype(int)


def frame(values, **more):
    return pl.DataFrame(values, schema=MODELS, orient="row").with_columns(
        id=pl.int_range(len(values)), **{name: pl.Series(column) for name, column in more.items()}
    )


def quiz(values, right=None, seed=0):
    """Predicted letters, with texts and a column that tell nothing."""
    random, count = np.random.default_rng(seed + 100), len(values)
    right = random.integers(4, size=count) if right is None else right
    letters = np.array(list("ABCD"))
    given = np.where(values, right[:, None], (right[:, None] + random.integers(1, 4, values.shape)) % 4)
    options = {f"option_{letter}": ["x" * size for size in random.integers(3, 30, count)] for letter in letters}
    texts = [f"{place} " + "y" * size for place, size in enumerate(random.integers(30, size=count))]
    return frame(letters[given], label=letters[right], source=random.integers(6, size=count), body=texts, **options)


QUIZ = {"truth": "label", "options": "option_*", "metadata": "source", "content": "body"}


def warned(table, **options):
    result = lint(table, **options)
    codes = {check.code for check in result.checks if check.status == "warning"}
    assert codes == {found.code for found in result.findings if found.level == "warning"} - {"repeated-samples"}
    assert result.warnings == len(codes)
    return codes


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("tasks", [1, 6])
def test_well_made(seed, tasks):
    more = {"task": np.arange(40_000) % tasks} if tasks > 1 else {}
    assert warned(frame(solved(seed, 40_000, tasks), **more), gap=None) == set()


def test_well_made_quiz_runs_the_checks_of_gaming():
    values = solved(shift=1)
    assert warned(quiz(values), **QUIZ) == set()
    statuses = {check.code: check.status for check in lint(quiz(values), **QUIZ).checks}
    assert {statuses[code] for code in ("answer-position", "answer-length", "leaky-metadata")} == {"pass"}


def test_size_and_levels():
    table = frame(solved())
    best = table.select(MODELS).mean().max_horizontal().item()
    assert warned(table, gap=0.01) == {"underpowered"}
    assert warned(table, human=best + 0.02) == warned(table, label_noise=0.99 - best) == {"saturated"}
    assert warned(table, baseline=best - 0.005) == {"trivial-baseline"}
    assert warned(table, label_noise=1.1 - best) == {"saturated", "implausible-submissions"}
    assert warned(frame(solved(shift=2.7))) == {"saturated"}


def test_faulty_items():
    values = solved()
    assert warned(frame(np.r_[values, np.ones((2000, 24), int), np.zeros((2000, 24), int)])) <= {
        "uninformative-items",
        "similar-errors",
    }
    assert "uninformative-items" in warned(frame(np.r_[values, np.ones((4000, 24), int)]))
    assert warned(pl.concat([frame(values), frame(values).head(9)])) == {"duplicate-items"}
    texts = [f"Text  {place}" for place in range(2990)] + [f"text {place}" for place in range(10)]
    assert lint(frame(values, body=texts), content="body").duplicate_items == 10
    values[:200] = 1 - values[:200]
    assert warned(frame(values)) == {"suspect-items"}
    listed = lint(frame(values)).tables["suspect_items"]["item"].cast(int)
    assert (listed < 200).mean() > 0.9


def test_repeated_samples_are_no_duplicates():
    long = frame(solved(items=200)).unpivot(index="id", variable_name="model", value_name="score")
    assert lint(pl.concat([long, long])).duplicate_items == 0
    assert lint(pl.concat([long, long.filter(pl.col("id") < 3)])).duplicate_items == 3


def test_faulty_submissions():
    copied, shuffled = solved(), solved()
    copied[20:, 3] = copied[20:, 4]
    assert warned(frame(copied)) == {"copied-submissions"}
    shuffled[:, 20] = np.random.default_rng(1).permutation(shuffled[:, 20])
    assert warned(frame(shuffled)) == {"implausible-submissions"}
    random = np.random.default_rng(2)
    alike = (random.random((3000, 1)) < 0.6) ^ (random.random((3000, 24)) < 0.04)
    assert "similar-errors" in warned(frame(alike.astype(int)))


def test_faulty_tasks():
    task = np.arange(6000) % 6
    assert warned(frame(solved(items=6000), task=task)) == {"redundant-tasks"}
    values = solved(items=6000, tasks=6)
    values[:, 23] = np.where(task == 0, values[:, 3], values[:, 23] | values[:, 22])
    assert warned(frame(values, task=task)) == {"headline-hides"}


def test_shortcuts():
    values = solved(shift=1)
    right = np.random.default_rng(1).choice(4, len(values), p=[0.2, 0.2, 0.4, 0.2])
    assert warned(quiz(values, right), **QUIZ) == {"answer-position"}
    table, some = quiz(values), pl.col("id") % 4 == 0
    longer = [
        pl.when(some & (pl.col("label") == letter))
        .then(pl.lit("z" * 40))
        .otherwise(f"option_{letter}")
        .alias(f"option_{letter}")
        for letter in "ABCD"
    ]
    assert warned(table.with_columns(longer), **QUIZ) == {"answer-length"}
    leaky = table.with_columns(source=pl.when(some).then("label").otherwise(pl.lit("web")))
    assert warned(leaky, **QUIZ) == {"leaky-metadata"}


@pytest.mark.parametrize(("days", "codes"), [(range(24), set()), (range(23, -1, -1), {"stalled"})])
def test_trend(days, codes):
    info = pl.DataFrame({"name": MODELS, "day": [f"2024-03-{day + 1:02}" for day in days]})
    assert warned(frame(solved()), model_info=info, date="day") == codes


def test_card(tmp_path):
    table, path = frame(solved(items=300)), tmp_path / "card.toml"
    known = lint(table.reverse()).fingerprint
    path.write_text(f'fingerprint = "{known}"\ncost = 5\nbudget = 9\nlicences = {{ a = "Apache 2.0" }}\n')
    assert warned(table, card=path, gap=0.2) == set()
    assert warned(table.head(299), card=path, gap=0.2) == {"items-changed"}
    faults = {
        "costly": {"cost": 10, "budget": 9},
        "many-modalities": {"modalities": ["text", "audio", "video"]},
        "human-raters": {"human_raters": True},
        "restricted-licences": {"licences": {"a": "CC-BY-NC-4.0"}},
        "unusual-metric": {"standard_metric": False},
    }
    for code, card in faults.items():
        assert warned(table, card=card, gap=0.2) == {code}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"card": {"modalitys": []}}, "modalities"),
        ({"card": {"cost": "a lot"}}, "cost"),
        ({"card": "absent.toml"}, "Cannot read"),
        ({"human": 95}, "95%"),
        ({"gap": 1}, "under 1"),
        ({"gap": 0}, "too small"),
        ({"date": "id"}, "`model_info`"),
        ({"metadata": "nothing"}, "no column"),
        ({"subset_size": 50}, "under the number"),
        ({"model_info": pl.DataFrame({"m": ["m1"], "d": ["3/4/24"]}), "date": "d"}, "ambiguous"),
    ],
)
def test_bad_input(options, words):
    with pytest.raises(InputError, match=words):
        lint(frame(solved(items=50)), **options)


def test_gaps_are_counted_and_stop_a_gate():
    long = frame(solved(items=100)).unpivot(index="id", variable_name="model", value_name="score").slice(2)
    result = lint(long, require="headroom > 0")
    assert (result.items, result.dropped, result.rows, result.gate) == (98, 46, 2398, "inconclusive")


def test_subsets_are_checked_on_other_families():
    """Items that one family alone fails are not hard for the other, which only a split by family shows."""
    random = np.random.default_rng(0)
    values = (random.random((2000, 24)) < np.repeat(random.random((2000, 2)), 12, axis=1)).astype(int)
    info = pl.DataFrame({"model": MODELS, "kin": ["a"] * 12 + ["b"] * 12})
    mixed, apart = lint(frame(values)), lint(frame(values), model_info=info, family="kin")
    assert mixed.hard_subset.score < 0.3
    assert apart.hard_subset.score == pytest.approx(0.5, abs=0.05)
    assert apart.tables["hard_subset"].height == apart.tables["small_subset"].height == 400


def test_small_subset_keeps_the_items_that_rank():
    values = np.r_[solved(items=200), np.random.default_rng(1).integers(2, size=(100, 24)), np.ones((1700, 24), int)]
    small = lint(frame(values), subset_size=100).small_subset
    assert small.kendall_tau > small.kendall_tau_if_random + 0.1


def test_equal_inputs_give_equal_bytes():
    table = quiz(solved(items=400))
    assert lint(table, **QUIZ).to_json() == lint(table, **QUIZ).to_json()


@pytest.mark.parametrize(
    ("code", "table", "options"),
    [
        ("no-subsets", {"a": [1, 0, 1], "b": [0, 0, 1]}, {}),
        ("failed-items", {"model": list("aabb"), "item": list("xyxy"), "score": [1, 0, None, 1]}, {}),
        ("unshared-items", {"model": list("aab"), "item": list("xyx"), "score": [1, 0, 1]}, {}),
        ("incomplete-models", {"model": list("abc"), "x": [0.5, 0.6, None], "y": [0.4, 0.7, 0.2]}, {}),
        ("unit-guessed", {"model": list("ab"), "x": [50, 60], "y": [40, 70]}, {}),
        (
            "model-info-missing",
            {"a": [1, 0, 1], "b": [0, 0, 1]},
            {"model_info": {"model": ["a"], "kin": ["k"]}, "family": "kin"},
        ),
    ],
)
def test_findings_about_the_input(code, table, options):
    assert code in {finding.code for finding in lint(table, **options).findings}


def test_next_steps_give_each_warnings_remedy():
    result = lint(frame(solved(items=50)), card={"human_raters": True})
    assert "human-raters: Add an automatic score, and check it against the raters." in result.to_dict()["next_steps"]
    assert len(result.next_steps) == result.warnings + 1
