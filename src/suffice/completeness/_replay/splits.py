"""Half splits of the labelled rows."""

from dataclasses import dataclass

import numpy as np

from suffice._base._errors import InputError
from suffice.completeness._labelled import LabelledData
from suffice.stats._arrays import Booleans, Integers


@dataclass(frozen=True)
class Split:
    calibration: Integers
    held_out: Integers
    is_calibration: Booleans
    is_held_out: Booleans


def half_split(rows: LabelledData, seed: int) -> Split:
    """The paper's split. Clusters go whole to one side, and one random row of each held-out cluster is scored."""
    rng = np.random.default_rng(seed)
    order = rows.independent_rows(rng)
    if len(order) < 4:
        unit = "usable rows" if rows.clusters is None else "clusters"
        raise InputError(f"A replay needs at least 4 {unit} to split, and there are {len(order)}. Give more.")
    calibration, held_out = np.split(order, [round(len(order) / 2)])
    if rows.clusters is not None:
        calibration = np.flatnonzero(np.isin(rows.clusters, rows.clusters[calibration]))
    is_calibration, is_held_out = np.zeros((2, len(rows)), dtype=bool)
    is_calibration[calibration], is_held_out[held_out] = True, True
    return Split(calibration, held_out, is_calibration, is_held_out)
