"""Which classifier is cheapest, for every ratio between the costs of its two kinds of error."""

from fractions import Fraction

import numpy as np

from suffice.leaderboards._rank.result import CostWinner
from suffice.tables._results.shapes import ItemScores


def cost_winners(scores: ItemScores) -> tuple[CostWinner, ...]:
    made = scores.predictions
    if (
        made is None
        or len(made.labels) != 2
        or len(scores.models) < 2
        or (made.are_scores and scores.scoring and scores.scoring.needs == "scores")
    ):
        return ()
    wrong = made.classes != made.truth[:, None]
    misses, alarms = (wrong[made.truth == label].sum(axis=0).tolist() for label in (1, 0))
    leader, ratio, winners = int(np.lexsort((misses, alarms))[0]), Fraction(0), []
    while True:
        # As a miss grows dearer, only a model with fewer misses can take over.
        crossings = [
            (Fraction(alarms[rival] - alarms[leader], misses[leader] - misses[rival]), misses[rival], rival)
            for rival in range(len(misses))
            if misses[rival] < misses[leader]
        ]
        end, _, successor = min(crossings, default=(None, 0, 0))
        winners.append(
            CostWinner(
                model=scores.models[leader], from_ratio=float(ratio), to_ratio=None if end is None else float(end)
            )
        )
        if end is None:
            return tuple(winners)
        leader, ratio = successor, end
