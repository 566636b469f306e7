from itertools import permutations

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import suffice
from suffice import InputError
from suffice.stats._agreement import krippendorff, midranks, posteriors_of


def table_of(rows, **columns):
    votes = pl.DataFrame(np.array(rows, dtype=float), orient="row", nan_to_null=True)
    return votes.rename(lambda name: name.replace("column_", "r")).with_columns(
        pl.Series(k, v) for k, v in columns.items()
    )


def labelled(rows, columns=None, **options):
    return suffice.labels(table_of(rows, **columns or {}), raters="r*", **options)


def codes(result):
    return {finding.code for finding in result.findings}


def simulated(random, items, errors, rate=0.5):
    truth = random.random(items) < rate
    return truth.astype(int), (truth[:, None] ^ (random.random((items, len(errors))) < errors)).astype(int)


def test_published_alpha_in_every_form():
    rows = [[0, 0, 0], [0, 1, 0], [1, 1, 1], [1, 1, 0]]
    long = [{"item": i, "worker": r, "label": "ab"[v]} for i, row in enumerate(rows) for r, v in enumerate(row)]
    counts = pl.DataFrame({"n_a": [3, 2, None, 1], "n_b": [0, 1, 3, 2]})
    mixed = pl.DataFrame({"r0": ["no", "no", "yes", "yes"], "r1": [0.0, 1, 1, 1], "r2": [False, False, True, False]})
    results = [
        labelled(rows),
        suffice.labels(long),
        suffice.labels(counts, counts="n_*"),
        suffice.labels(mixed, raters="r*"),
    ]
    assert [result.alpha for result in results] == pytest.approx([0.3889] * 4, abs=5e-5)
    assert results[2].table["majority"].to_list() == list("aabb")


def test_published_posterior():
    confusions = np.array([[[p, 1 - p], [1 - p, p]] for p in (0.9, 0.6, 0.6)])
    ballots = sparse.csr_array([[0, 1, 1, 0, 1, 0]])
    assert posteriors_of(ballots, np.array([0.5, 0.5]), confusions)[0, 1] == pytest.approx(0.8)


def test_published_budget_and_dear_items():
    truth = [0, 1] * 5
    rows = [[label ^ (place < 2)] for place, label in enumerate(truth)]
    budget = labelled(rows, {"y": truth}, truth="y", budget=3000).budget
    assert [option.chance for option in budget.options[:2]] == pytest.approx([0.980, 0.938], abs=5e-4)
    assert (budget.votes, budget.items) == (1, 3000)
    # By hand, (1 - 2 error) times the root of the items is 30.6, 31.1 and 30.9 for 5, 7 and 9 votes.
    assert labelled(rows, {"y": truth}, truth="y", budget=30_000, item_cost=20).budget.votes == 7
    assert "budget-not-estimable" in codes(labelled(rows, budget=3000))


@pytest.mark.parametrize("level", ["nominal", "interval"])
@pytest.mark.parametrize("seed", range(3))
def test_alpha_with_gaps_against_the_definition(level, seed):
    random = np.random.default_rng(seed)
    rows = np.where(
        random.random((25, 4)) < 0.4, np.nan, random.integers(0, 3, (25, 1)) + random.integers(0, 3, (25, 4))
    )
    items = [votes for row in rows if len(votes := row[~np.isnan(row)]) > 1]

    def apart(values):
        return sum((a - b) ** 2 if level == "interval" else a != b for a, b in permutations(values, 2)) / (
            len(values) - 1
        )

    result = labelled(rows, level=level)
    assert result.alpha == pytest.approx(1 - sum(map(apart, items)) / apart(np.concatenate(items)))
    assert (result.rows, result.dropped) == (25, np.isnan(rows).all(axis=1).sum())


@pytest.mark.parametrize(
    ("items", "raters", "error", "rate"), [(15, 2, 0.1, 0.5), (40, 3, 0.02, 0.5), (60, 3, 0.1, 0.1), (300, 3, 0.3, 0.5)]
)
def test_alpha_covers(items, raters, error, rate):
    random, hits = np.random.default_rng(0), []
    share = rate * (1 - error) + (1 - rate) * error
    for _ in range(300):
        ones = simulated(random, items, [error] * raters, rate)[1].sum(axis=1)
        low, high = krippendorff(sparse.csr_array(np.c_[ones, raters - ones].astype(float))).interval(0.95)
        hits.append(low <= 1 - error * (1 - error) / (share * (1 - share)) <= high)
    assert np.mean(hits) >= 0.92


def test_interval_alpha_covers_with_clusters():
    random, clusters, hits = np.random.default_rng(1), np.repeat(np.arange(30), 5), []
    for _ in range(300):
        values = random.normal(size=30)[clusters, None] + random.normal(size=(150, 3))
        counts = sparse.csr_array((np.ones(450), (np.repeat(np.arange(150), 3), np.arange(450))))
        low, high = krippendorff(counts, values.ravel(), clusters).interval(0.95)
        hits.append(low <= 0.5 <= high)
    assert np.mean(hits) >= 0.92


@pytest.mark.parametrize("uneven", [False, True])
def test_the_ceiling_covers_a_perfect_models_accuracy(uneven):
    random, hits = np.random.default_rng(2), []
    for _ in range(40):
        errors = np.where(random.random((300, 1)) < 0.4, 0.5, 0) if uneven else 0.2
        ceiling = labelled((random.random((300, 1)) < 0.5) ^ (random.random((300, 2)) < errors)).ceiling
        hits.append(ceiling.low <= 0.8 <= ceiling.high)
    assert np.mean(hits) >= 0.9


def test_dawid_skene_finds_the_good_rater():
    errors = [0.05, 0.3, 0.3, 0.35, 0.5]
    truth, rows = simulated(np.random.default_rng(3), 4000, errors)
    result = labelled(rows, {"y": truth}, truth="y")
    assert [1 - rater.estimated_accuracy for rater in result.raters] == pytest.approx(errors, abs=0.03)
    assert result.errors["dawid_skene"].high < result.errors["majority"].low


def test_two_raters_are_unidentifiable_and_ties_are_stated():
    result = labelled([[0, 1], [1, 1], [0, 0]], {"y": [0, 1, 0]}, truth="y")
    assert {"unidentifiable", "tied-votes"} <= codes(result)
    assert (result.table["majority"].to_list(), result.ties) == ([None, 1, 0], 1)
    assert result.errors["majority"].value == pytest.approx(1 / 6)
    assert "dawid_skene" not in result.table.columns


@pytest.mark.parametrize("rows", [[[1, 1, 1]] * 5, [[0], [1]], [[0, 1]], [[0, 0], [1, 1]] * 2])
def test_thin_evidence_passes_no_gate(rows):
    result = labelled(rows, require="alpha > 0.8")
    assert result.gate == "inconclusive"
    assert result.to_html()


def test_cifar10n(data):
    path = data / "annotations/cifar10n_train_labels.csv.gz"
    result = suffice.labels(path, raters="random_label*", truth="clean_label", models="aggre_label,worse_label")
    assert [entry.error for entry in result.raters] == pytest.approx([0.1723, 0.1812, 0.1764], abs=5.1e-5)
    assert [1 - entry.score for entry in result.models] == pytest.approx([0.0901, 0.4021], abs=5.1e-5)
    assert result.errors["worst_vote"].value == pytest.approx(0.4021, abs=5.1e-5)


def test_cifar10h_joined_with_predictions(data):
    files = [data / "annotations/cifar10h_counts.csv.gz", data / "transfer/cifar10_test_predictions.csv.gz"]
    result = suffice.labels(files, id="index", counts="n_*", truth="label", models="resnet_basic*")
    assert (result.votes, result.unanimous, result.ties) == (511_000, 4393, 3)
    assert result.errors["vote"].value == pytest.approx(1 - 0.9524, abs=1e-4)
    counts, predictions = (pl.read_csv(file) for file in files)
    shares = counts.select("^n_.*$").to_numpy() / counts.select(pl.sum_horizontal("^n_.*$")).to_numpy()
    best = result.models[0]
    assert best.scores["one vote"] == pytest.approx(shares[np.arange(10_000), predictions[best.model]].mean())
    assert best.score == pytest.approx((predictions[best.model] == predictions["label"]).mean())


def test_a_model_that_learned_the_wrong_labels_loses_under_the_votes():
    random = np.random.default_rng(4)
    truth, rows = simulated(random, 1000, [0.05] * 3)
    given, weak = (truth ^ (random.random(1000) < rate) for rate in (0.15, 0.4))
    columns = {"y": given, "mimic": given, "sound": truth, "weak": weak}
    statuses = [labelled(rows, columns, truth="y", models=m).ranking for m in ("mimic,sound", "sound,weak")]
    assert [(ranking.status, ranking.leader_keeps_first) for ranking in statuses] == [("reverses", 0), ("survives", 1)]
    few = labelled([[1, 1]] * 3, {"a": [1] * 3, "b": [0, 0, 1]}, models="a,b")
    assert few.ranking.status == "unsettled"


def test_ratings_score_models_by_distance():
    result = labelled([[1, 2], [3, 5], [2.5, 2.5]], {"a": [1.5, 4, 2.5], "b": [2.5, 5, 3.5]}, models="b,a")
    assert (result.level, result.table["mean"].to_list()) == ("interval", [1.5, 4, 2.5])
    assert [(model.model, model.score) for model in result.models] == [("a", 0), ("b", 1)]
    assert result.to_html()


def test_the_command_writes_the_consensus(cli, tmp_path):
    (tmp_path / "votes.csv").write_text("id;Ann;Bo;Cy\n007;cat;cat;dog\n008;dog;NA;dog\n", encoding="utf-8")
    done = cli("labels", tmp_path / "votes.csv", "--id", "id", "--raters", "*", "-o", tmp_path / "out.csv")
    assert done.status == 0
    written = pl.read_csv(tmp_path / "out.csv", infer_schema=False)
    assert written.select("item", "majority").rows() == [("007", "cat"), ("008", "dog")]


def test_long_rows_are_accounted_for():
    table = pl.DataFrame(
        {"item": [1, 1, 1, 2, 2, None], "rater": list("aababa"), "label": ["x", "y", "y", "x", None, "x"]}
    )
    result = suffice.labels(table)
    assert result.dropped_reasons == {"no item": 1, "no vote": 1, "a later vote by the same rater": 1}
    assert result.table["majority"].to_list() == ["y", "x"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say where the votes"),
        ({"raters": "a,b", "counts": "a,b"}, "one way"),
        ({"counts": "a,share"}, "whole counts"),
        ({"raters": "a,b", "truth": "word"}, "Spell them alike"),
        ({"raters": "a,word", "level": "interval"}, "not a number"),
        ({"raters": "a,b", "budget": 0.5}, "must buy"),
        ({"item": "b", "label": "a", "truth": "word"}, "several values"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        suffice.labels(pl.DataFrame({"a": [1, 2], "b": [2, 2], "share": [0.5, 1], "word": ["x", "y"]}), **options)


PAIR = {"r1": [0, 1, 1, 0], "r2": [0, 1, 1, 0]}
MANY = [f"class {place}" for place in range(2600)]


@pytest.mark.parametrize(
    ("code", "table", "options"),
    [
        ("not-estimable", {"r1": [1, 1], "r2": [1, 1]}, {}),
        ("low-agreement", {"r1": [0, 0, 1, 1] * 20, "r2": [0, 1, 0, 1] * 20}, {}),
        ("single-votes", PAIR | {"r2": [0, 1, 1, None]}, {}),
        ("raters-empty", PAIR | {"r3": [None] * 4}, {}),
        ("truth-empty", PAIR | {"y": [0, 1, None, 0]}, {"truth": "y"}),
        ("predictions-empty", PAIR | {"a": [0, 1, None, 0]}, {"models": "a"}),
        ("failed-items", PAIR | {"a": [0, 1, None, 0]}, {"models": "a", "level": "interval"}),
        ("level-chosen", PAIR | {"r3": [2, 1, 1, 0]}, {}),
        ("repeated-ids", PAIR | {"item": list("aabc")}, {"item": "item"}),
        ("too-many-classes", {"r1": MANY, "r2": MANY, "r3": MANY}, {}),
        ("odd-raters", {f"r{place}": [0, 1] * 20 for place in range(4)} | {"r4": [1, 0] * 20}, {}),
        ("no-raters", {"n_a": [2, 0], "n_b": [1, 3]}, {"raters": None, "counts": "n_*"}),
        (
            "classes-by-position",
            {"n_a": [2, 0], "n_b": [1, 3], "y": [0, 1]},
            {"raters": None, "counts": "n_*", "truth": "y"},
        ),
        ("repeated-votes", {"item": [1, 1, 1], "rater": list("aab"), "label": list("xyy")}, {"raters": None}),
    ],
)
def test_findings(code, table, options):
    assert code in codes(suffice.labels(table, **{"raters": "r*"} | options))


def test_a_reversed_ranking_is_a_finding():
    right, wrong = [0, 1] * 20, [1, 0] * 20
    table = {"r1": right, "r2": right, "y": wrong, "mimic": wrong, "sound": right}
    result = suffice.labels(table, raters="r*", truth="y", models="mimic,sound")
    assert {"ranking-reverses", "leader-changes"} <= codes(result)


def test_a_fit_that_is_cut_short_is_a_finding(monkeypatch):
    rows = simulated(np.random.default_rng(0), 50, [0.3] * 3)[1]
    assert "not-converged" not in codes(labelled(rows))
    monkeypatch.setattr("suffice.stats._agreement._MOST_ROUNDS", 1)
    assert "not-converged" in codes(labelled(rows))


def test_next_steps_name_what_was_not_asked():
    steps = " ".join(suffice.labels(PAIR | {"a": [0, 1, 1, 1]}, raters="r*", models="a").to_dict()["next_steps"])
    assert ("--budget" in steps, "--models" in steps) == (True, False)


# The example in Krippendorff's "Computing Krippendorff's alpha-reliability" (2011): four observers, twelve units.
OBSERVERS = {"a": "123321412...", "b": "1233224125.3", "c": ".3332342251.", "d": "12332441251."}
GRADES = ["poor", "fair", "good", "fine", "best"]


@pytest.mark.parametrize(
    ("spell", "classes"),
    [(int, None), (lambda cell: 10 ** int(cell), None), (lambda cell: GRADES[int(cell) - 1], GRADES)],
)
def test_the_published_ordinal_alpha(spell, classes):
    table = {name: [None if cell == "." else spell(cell) for cell in cells] for name, cells in OBSERVERS.items()}
    result = suffice.labels(table, raters="*", level="ordinal", classes=classes)
    assert (result.level, result.alpha) == ("ordinal", pytest.approx(0.815, abs=5e-4))
    assert "rank correlation" in str(result)


def test_ordinal_words_need_their_order():
    with pytest.raises(InputError, match="lowest first"):
        suffice.labels({"a": GRADES, "b": GRADES}, raters="*", level="ordinal")


def test_the_ordinal_interval_covers():
    rng = np.random.default_rng(0)

    def alpha(items):
        grades = np.digitize(rng.normal(size=(items, 1)) + rng.normal(0, 0.5, (items, 3)), [-1, -0.3, 0.3, 1])
        counts = sparse.csr_array(np.eye(5)[grades].sum(axis=1))
        return krippendorff(counts, midranks(counts, np.arange(5.0)))

    truth, ends = alpha(100_000).value, [alpha(60).interval(0.95) for _ in range(300)]
    assert np.mean([low <= truth <= high for low, high in ends]) >= 0.92


@pytest.mark.parametrize(
    ("code", "table"),
    [
        ("placeholder-votes", {"r1": ["None", "cat", "dog"] * 30, "r2": ["None", "cat", "dog"] * 30}),
        ("label-sets", {"r1": ["a#b", "b", "c"] * 30, "r2": ["b#a", "b", "c"] * 30}),
        ("label-sets", {"r1": ["['a', 'b']", "b", "c"] * 30, "r2": ["['b', 'a']", "b", "c"] * 30}),
        ("raters-in-rows", {"WorkerId": range(90), "r1": list("abc") * 30, "r2": list("abc") * 30}),
    ],
)
def test_a_doubtful_reading_voids_a_gate_until_accepted(code, table):
    gates = [suffice.labels(table, raters="r*", require="alpha > 0.2", **more).gate for more in ({}, {"accept": code})]
    assert gates == ["inconclusive", "pass"]


def test_ordinary_labels_raise_no_doubt():
    votes = ["none", "a>b", "b>a"] * 30
    table = {"annotator": ["x", "y"] * 45, "r1": votes, "r2": votes}
    assert suffice.labels(table, raters="r*", require="alpha > 0.8").gate == "pass"


def test_none_can_be_declared_empty():
    table = {"r1": ["None", "cat", "dog"] * 5, "r2": ["cat", "cat", "dog"] * 5}
    assert suffice.labels(table, raters="r*", na="None").alpha == 1
