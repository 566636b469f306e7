"""Every field of every result says what kind of figure it is."""

import pytest

import suffice
from suffice._core._figures import LowerLimit, UpperLimit, declarations
from suffice._core._verb import VERBS


@pytest.mark.parametrize("name", VERBS)
def test_every_field_is_declared(name):
    declared = declarations(getattr(suffice, VERBS[name].result_name))
    assert [".".join(path) for path, declaration in declared.items() if declaration is None] == []
    for path, declaration in declared.items():
        if isinstance(declaration, LowerLimit | UpperLimit):
            assert (*path[:-1], declaration.figure) in declared
