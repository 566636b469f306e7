"""Bounds in expressions, against every value that each bound allows."""

import itertools

import polars as pl
import pytest

import suffice
from suffice import InputError
from suffice.tables._expression import Expression
from suffice.tables._open import open_table

GRID = [step / 4 for step in range(1, 161)]
ALLOWS = {
    "=": lambda value, limit: value == limit,
    "<": lambda value, limit: value < limit,
    "<=": lambda value, limit: value <= limit,
    ">": lambda value, limit: value > limit,
    ">=": lambda value, limit: value >= limit,
}
CELLS = list(itertools.product(ALLOWS, (4, 5, 6)))


def computed(text, columns):
    table = open_table(columns)
    return Expression(text, table, "--action").bind(table).add_to(table.frame, "out").collect()["out"].to_list()


def outcomes(text, *cells):
    choices = [[value for value in GRID if ALLOWS[relation](value, limit)] for relation, limit in cells]
    code = compile(text, "", "eval")
    seen = {eval(code, dict(zip("xy", values, strict=False))) for values in itertools.product(*choices)}
    return seen.pop() if len(seen) == 1 else None


@pytest.mark.parametrize("sign", ["<", "<=", ">", ">=", "==", "!="])
@pytest.mark.parametrize("form", ["x {} 5", "5 {} x", "9 - 2 * x {} -1", "x / -2 {} -2.5"])
def test_a_comparison_is_settled_exactly_where_the_bound_settles_it(sign, form):
    text = form.format(sign)
    expected = [outcomes(text, cell) for cell in CELLS]
    relations, limits = map(list, zip(*CELLS, strict=True))
    assert computed(text, {"x": [f"{relation} {limit}" for relation, limit in CELLS]}) == expected
    assert computed(text, {"x_relation": relations, "other": limits, "x": limits}) == expected


@pytest.mark.parametrize(
    "text", ["x < y", "x + y > 10", "x * y >= 25", "20 / x > y", "abs(x - y) < 2", "max(x, y) > 5"]
)
def test_two_bounds_never_give_an_answer_that_some_values_would_refute(text):
    pairs = list(itertools.product([("=", 4), ("=", 6), ("<", 5), (">=", 5), (">", 6)], repeat=2))
    found = computed(text, {name: ["".join(map(str, pair[i])) for pair in pairs] for i, name in enumerate("xy")})
    for pair, answer in zip(pairs, found, strict=True):
        assert answer == outcomes(text, *pair) or (answer is None and any(relation != "=" for relation, _ in pair))


def test_a_bound_is_no_value_but_it_is_not_empty():
    cells = {"x": ["1,5", "< 0,42", None, "> 1.000,5"]}
    assert computed("x + 0", cells) == [1.5, None, None, None]
    assert computed("x is null", cells) == [False, False, True, False]
    assert computed("-ln(x) > 0", cells) == [False, True, None, False]


def test_categories_and_a_named_relation_keep_their_meaning():
    assert computed("age == '<=30'", {"age": ["<=30", ">30"]}) == [True, False]
    assert computed("relation == '>' and value == 5", {"relation": [">", "="], "value": [5, 5]}) == [True, False]
    with pytest.raises(InputError, match="row 2: 'about' is no relation"):
        computed("value < 5", {"relation": [">", "about"], "value": [5, 5]})


@pytest.mark.parametrize("engine", ["polars", "duckdb"])
@pytest.mark.parametrize("in_cells", [True, False])
def test_unsettled_rows_are_dropped_and_counted(tmp_path, engine, in_cells):
    relations = ["<"] * 30 + ["="] * 2100 + [">"] * 7 + [">"] * 20
    values = [0.42] * 30 + [2 + row / 300 for row in range(2100)] + [1.0] * 7 + [10000.0] * 20
    columns = {"Standard Relation": [f"'{relation}'" for relation in relations], "Standard Value": values}
    if in_cells:
        columns = {"Standard Value": [f"{r.strip('=')}{value}" for r, value in zip(relations, values, strict=True)]}
    pl.DataFrame({"score": [row / 7 for row in range(len(values))], **columns}).write_csv(tmp_path / "t.csv")
    result = suffice.audit(tmp_path / "t.csv", evidence="score", action='"Standard Value" < 5', bins=4, engine=engine)
    assert result.action_counts == {True: 930, False: 1220}
    findings = {finding.code: finding for finding in result.findings}
    assert findings["bounds-unsettled"].details["rows"] == result.dropped == 7
    assert "censored" in findings


def test_bounds_in_evidence_are_empty_and_elsewhere_refused(read):
    table = {"ic50": ["1", "2", "1", "<0.4"], "y": [0, 1, 0, 1]}
    result = suffice.audit(table, evidence="ic50", action="y")
    assert result.table["ic50"].to_list() == [1, 2, 1, None]
    assert "bounds-as-empty" in {finding.code for finding in result.findings}
    with pytest.raises(InputError, match=r"row 4: '<0.4' is a bound.*comparison"):
        read(table)


def test_limits_taken_as_exact_values_void_a_gate():
    values = [float(value) for value in range(30, 70)]
    table = pl.DataFrame({"ic50": values, "ic50_relation": ["="] * 39 + [">"]}).with_columns(
        near=pl.col("ic50") + pl.col("ic50") % 2, far=pl.col("ic50") + 9 + pl.col("ic50") % 3
    )
    options = {"truth": "ic50", "models": "near,far", "require": "models[0].score < 5"}
    bounded, exact = suffice.rank(table, **options), suffice.rank(table.head(39), **options)
    assert (bounded.gate, exact.gate) == ("inconclusive", "pass")
    assert "bounds-as-values" in {finding.code for finding in bounded.findings}
    compared = suffice.audit(table, evidence="near", action="ic50 < 50")
    assert "bounds-as-values" not in {finding.code for finding in compared.findings}


def test_a_holdout_is_not_sealed_with_limits_for_labels(tmp_path):
    table = {"y": [float(value) for value in range(40)], "y_relation": ["="] * 39 + [">"]}
    with pytest.raises(InputError, match="marks some values of 'y' as bounds"):
        suffice.holdout("init", tmp_path / "ledger", table, truth="y", metric="mae")
