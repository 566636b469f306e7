"""The verbs as Python sees them."""

import doctest
import inspect
import pickle
import pydoc
import typing

import polars as pl
import pytest

import suffice
from suffice._core._python_api import in_python_spelling
from suffice._core._verb import VERBS


@pytest.mark.parametrize("name", VERBS)
def test_the_signature_is_plain_and_complete(name):
    function = getattr(suffice, name)
    hints = typing.get_type_hints(function, include_extras=True)
    assert list(inspect.signature(function).parameters) == list(VERBS[name].options)
    assert issubclass(hints["return"], suffice.Result)
    assert not any(word in pydoc.render_doc(function) for word in ("lambda", " at 0x", "Annotated", "Unpack"))
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("name", VERBS)
def test_the_docstring_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = getattr(suffice, name).__doc__
    assert text.index("\nParameters\n---") < text.index("\nReturns\n---") < text.index("\nExamples\n---")
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert (failed, tried > 1) == (0, True)


@pytest.mark.parametrize(
    ("message", "spelt"),
    [
        ("--min-support must be whole.", "`min_support` must be whole."),
        ("Give --bins 10, or --missing keep.", "Give `bins=10`, or `missing='keep'`."),
        ("The model's --action 'a --bins' is empty.", "The model's `action='a --bins'` is empty."),
        ("There is no column '--bins'.", "There is no column '--bins'."),
        ("Run suffice audit t.csv --bins 3. Or give -o.", "Run suffice audit t.csv --bins 3. Or give `output`."),
        ("Cannot read a--bins or --bins.csv.", "Cannot read a--bins or --bins.csv."),
        ("TABLE is required.", "`table` is required."),
    ],
)
def test_flags_become_keywords(message, spelt):
    assert in_python_spelling(message, VERBS["audit"]) == spelt


def test_each_face_spells_an_option_its_own_way(cli):
    with pytest.raises(suffice.InputError, match=r"^`min_support` must be"):
        suffice.audit(pl.DataFrame({"e": [1], "a": [1]}), evidence="e", action="a", min_support=0)
    assert "--min-support must be" in cli("audit", "t.csv", "--evidence=e", "--action=a", "--min-support=0").err
