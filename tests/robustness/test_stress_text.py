"""Sentences, multiple choice, generated answers, and tables without a target."""

import re
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import suffice
from suffice._base._source import Source
from suffice.robustness._catalogue.select import CATALOGUE
from suffice.robustness._columns import DatasetColumns
from suffice.robustness._dataset import load_dataset
from suffice.robustness._text import strings
from suffice.study._redact import redacted_dict, redacted_report

EDITS = [name for name, entry in CATALOGUE.items() if entry.family == "text" and name != "option-order"]
Y = np.arange(300) % 2
WORDS = np.random.default_rng(0).choice(
    ["the", "plot", "was", "acting,", "Paris", "rather", "long", "scenes"], (300, 7)
)
TEXTS = [f"{' '.join(words)} {['awful', 'great'][y]} film" for words, y in zip(WORDS, Y, strict=True)]
TABLE = pl.DataFrame({"text": TEXTS, "y": Y})


def sentiment(texts):
    assert isinstance(texts, list)
    return [int("great" in text) for text in texts]


def perturbed(name, severity, texts=TEXTS, seed=0):
    clean = load_dataset(Source({"text": texts}), DatasetColumns(target=None, sentences=["text"])).clean
    applied = CATALOGUE[name].apply(clean, severity, np.random.default_rng(seed))
    return strings(applied.sample, "text"), applied.realised


@pytest.mark.parametrize("name", EDITS)
def test_the_rate_is_the_stated_one_and_is_seeded(name):
    for severity in CATALOGUE[name].severities:
        assert perturbed(name, severity)[1] == pytest.approx(severity, abs=0.03)
    assert perturbed(name, 0) == (TEXTS, 0)
    assert perturbed(name, 0.3) == perturbed(name, 0.3) != perturbed(name, 0.3, seed=1)


@pytest.mark.parametrize("name", ["keyboard-typos", "case", "punctuation"])
def test_the_rate_against_a_count_of_words_and_harsher_adds_to_milder(name):
    clean, mild, harsh = (np.array(" ".join(perturbed(name, rate)[0]).split()) for rate in (0, 0.1, 0.4))
    assert (harsh != clean).mean() == pytest.approx(perturbed(name, 0.4)[1])
    assert (mild == harsh)[mild != clean].all()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.text(min_size=1).filter(str.strip))
def test_any_text_can_be_perturbed(text):
    after = {name: perturbed(name, 1.0, [text, "a b"])[0][0] for name in EDITS}
    assert sorted(after["swapped-words"]) == sorted(text)
    assert after["spacing"].replace(" ", "") == text.replace(" ", "")
    assert text.startswith(after["truncation"])
    assert text in after["irrelevant-text"]
    assert len(after["dropped-words"].split()) == 1


def test_a_function_gets_a_list_and_no_row_twice_and_is_told_the_count_first(caplog):
    sent = []

    def model(texts):
        assert "at most 6,600 rows" in caplog.text
        sent.extend(texts)
        return sentiment(texts)

    result = suffice.stress(model, TABLE, target="y", confidence=0.999)
    assert len(sent) == len(set(sent)) == result.predictions < 6600
    assert {point.perturbation for point in result.breaking_points} == {*EDITS, "label-shift"}
    drops = {(point.perturbation, point.severity): point for point in result.curves}
    assert drops["dropped-words", 0.4].drop_low < 0.2 < drops["dropped-words", 0.4].drop_high
    assert drops["irrelevant-text", 3].drop == 0
    assert suffice.audit(result.outcomes, evidence="correct", action="robust").certified == 0


def test_every_form_of_text_gives_the_same_curves(tmp_path):
    TABLE.with_row_index().write_csv(tmp_path / "t.csv")
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(TEXTS, Y)
    forms = [(tmp_path / "t.csv", "y"), (TABLE.to_pandas(), "y"), (TEXTS, Y), (TABLE["text"], Y)]
    results = [
        suffice.stress(pipeline, table, target=target, perturbations="keyboard-typos") for table, target in forms
    ]
    assert (len({result.curves for result in results}), results[0].accuracy) == (1, 1)


def test_a_function_of_a_table_still_gets_one_and_sentences_are_no_categories():
    def model(table):
        assert "unseen" not in list(table["text"])
        return sentiment(list(table["text"]))

    assert suffice.stress(model, TABLE, target="y", perturbations="typos").accuracy == 1
    result = suffice.stress(
        model, TABLE.with_columns(kind=pl.Series(["p", "q", "r"] * 100)), target="y", severities=0.2
    )
    assert {"unseen", "keyboard-typos"} <= {point.perturbation for point in result.breaking_points}
    assert max(condition.failed_rate for condition in result.conditions) == 0


def test_without_a_target_it_reports_how_often_the_answer_changes():
    labelled, free = (suffice.stress(sentiment, TEXTS, target=target, perturbations="case") for target in (Y, None))
    assert (free.metric, free.accuracy, free.worst_drop) == ("consistency", None, labelled.worst_drop)
    assert "changes on up to 50" in free.verdict
    assert "truth" not in free.outcomes.columns
    words = suffice.stress(lambda texts: [text.split()[-2] for text in texts], TEXTS, perturbations="case=1")
    lengths = suffice.stress(lambda texts: [len(text) / 7 for text in texts], TEXTS, perturbations="case,truncation")
    assert (words.worst_drop, lengths.metric) == (1, "change")
    assert [point.status for point in lengths.breaking_points] == ["holds", "broken"]
    constant = suffice.stress(
        lambda texts: ["yes"] * len(texts), TEXTS, perturbations="case", require="worst_drop < 0.1"
    )
    assert constant.gate == "inconclusive"


@pytest.mark.parametrize("answers", ["ABCD", [0, 1, 2, 3], [1, 2, 3, 4]])
def test_the_answer_moves_with_its_option(answers):
    right = np.arange(200) % 2 * 3
    options = {name: np.where(right == place, "right", f"wrong {place}") for place, name in enumerate("pqrs")}
    table = pl.DataFrame(options | {"y": [answers[place] for place in right], "key": right})

    def reads(rows):
        return [answers[row.index("right")] for row in rows.select(*"pqrs").rows()]

    models = {"reads": reads, "memorised": lambda rows: [answers[place] for place in rows["key"]]}
    result = suffice.stress(models, table, target="y", choices=list("pqrs"), perturbations="option-order", skip="all")
    assert [model.worst_score for model in result.models] == [1, pytest.approx(0.25, abs=0.08)]
    assert suffice.stress(reads, table.drop("y"), choices=list("pqrs"), perturbations="option-order").worst_drop == 0


def test_a_users_perturbation_may_change_the_target():
    def negated(texts, target):
        return [f"It is false that {text}" for text in texts], [1 - label for label in target]

    def prompted(texts):
        return [f"Review: {text}" for text in texts]

    result = suffice.stress(sentiment, TABLE, target="y", perturbations=[negated, prompted])
    assert [point.value for point in result.curves] == [1, 0, 1]
    with pytest.raises(suffice.InputError, match="not among the labels"):
        suffice.stress(sentiment, TABLE, target="y", perturbations=lambda texts, target: (texts, ["odd"] * 300))


def test_generated_answers_are_scored_by_the_users_function():
    def adds(questions):
        return [f"It is {sum(map(int, re.findall(r'[0-9]+', text)))}." if "plus" in text else "?" for text in questions]

    def longer(questions, target):
        return [f"{text} plus 1000" for text in questions], [total + 1000 for total in target]

    def scorer(target, answer):
        return 0.25 if answer == "?" else str(target) in answer

    questions, totals = [f"What is {n} plus 7" for n in range(60)], [n + 7 for n in range(60)]
    result = suffice.stress(adds, questions, target=totals, scorer=scorer, perturbations=["case=1", longer])
    assert [point.value for point in result.curves] == [1, 1, 0.25, 0, 1, 1]
    assert (result.metric, result.outcomes["robust"].any()) == ("grade", False)
    assert suffice.stress(adds, questions, scorer=str.__eq__, perturbations="irrelevant-text=0,case=1").worst_drop == 1
    with pytest.raises(suffice.InputError, match="from 0 to 1"):
        suffice.stress(adds, questions, target=totals, scorer=lambda target, answer: 7)


def test_the_report_shows_examples_as_text_and_redaction_does_not():
    result = suffice.stress(sentiment, [f"<b>secret {text}" for text in TEXTS], target=Y, perturbations="case")
    assert "&lt;b&gt;secret" in result.to_html()
    assert "secret" not in f"{result.to_json()} {redacted_dict(result)} {redacted_report(result)}".lower()


@pytest.mark.parametrize("labels", [[0, 1], ["negative", "positive"]])
def test_a_hugging_face_pipeline_is_read_by_class_id_or_name(labels):
    def call(self, texts, top_k):
        names = self.model.config.id2label
        return [
            [{"label": names[y], "score": 0.9}, {"label": names[1 - y], "score": 0.1}][:top_k] for y in sentiment(texts)
        ]

    pipeline = type("Pipeline", (), {"__module__": "transformers.pipelines.base", "__call__": call})()
    pipeline.task = "text-classification"
    pipeline.model = SimpleNamespace(config=SimpleNamespace(id2label={0: "NEGATIVE", 1: "POSITIVE"}))
    table = TABLE.with_row_index().with_columns(y=pl.Series(labels).gather(Y))
    result = suffice.stress(pipeline, table, target="y", metric="log-loss", perturbations="case")
    assert (result.accuracy, result.score) == (1, pytest.approx(-np.log(0.9)))
    assert pipeline.model.config.id2label[0] == "NEGATIVE"
    with pytest.raises(suffice.InputError, match="names none of the classes"):
        suffice.stress(pipeline, table, target=["good", "bad"] * 150)
