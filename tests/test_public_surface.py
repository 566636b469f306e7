"""Programs rely on every recorded name: functions, options and their choices, fields, methods and finding codes."""

import runpy
import types
from pathlib import Path

import pytest

import suffice


@pytest.fixture(scope="module")
def names():
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts/surface.py"))
    return [
        {(group, name) for group, members in script[which]().items() for name in members}
        for which in ("recorded", "surface")
    ]


def test_no_public_name_has_gone(names):
    recorded, present = names
    assert ("RankResult", "pairs.difference") in recorded
    assert recorded - present == set()


def test_every_public_name_is_recorded(names):
    recorded, present = names
    assert present - recorded == set(), "run `make docs`"


def test_nothing_is_public_by_accident():
    visible = {
        name for name, value in vars(suffice).items() if name[0] != "_" and not isinstance(value, types.ModuleType)
    }
    assert visible <= set(suffice.__all__)
