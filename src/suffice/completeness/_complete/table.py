"""The plainest plan without probes: a list of the fibers in which deciding is cheaper than acquiring."""

import numpy as np

from suffice.completeness._complete.grow import Node
from suffice.completeness._complete.prune import FOLDS, Pruned, Trial, folds_of
from suffice.completeness._complete.questions import Questionnaire, is_storable
from suffice.completeness._labelled import LabelledData
from suffice.completeness._prices import Prices
from suffice.completeness._rules.base import ACQUIRE
from suffice.completeness._rules.plan import FiberQuestion
from suffice.completeness._votes import group_numbers
from suffice.stats._arrays import Booleans, Floats, Integers

_MOST_FIBERS = 40


def fiber_table(evidence: LabelledData, prices: Prices) -> Pruned | None:
    """None for continuous evidence. Nothing is searched or tuned, so it varies less than a tree does."""
    if any(given.kind == "continuous" for given in evidence.inputs):
        return None
    fibers, actions = group_numbers(evidence.evidence), len(evidence.actions)
    sizes, first = np.bincount(fibers), np.unique(fibers, return_index=True)[1]
    largest = np.argsort(-sizes, kind="stable")[:_MOST_FIBERS].tolist()
    values = {fiber: evidence.evidence.row(int(first[fiber])) for fiber in largest}
    listed = np.isin(np.arange(len(sizes)), [fiber for fiber in largest if all(map(is_storable, values[fiber]))])

    def judged(chosen: Booleans) -> tuple[Integers, Floats]:
        counts = np.bincount((fibers * actions + evidence.codes)[chosen], minlength=len(sizes) * actions)
        counts = counts.reshape(-1, actions)
        error_probability = 1 - (counts.max(axis=1) + 1 / actions) / (counts.sum(axis=1) + 1)
        return np.where(
            listed & (prices.error * error_probability < prices.acquisition), counts.argmax(axis=1), ACQUIRE
        ), error_probability

    trial, folds = Trial(np.full(len(fibers), ACQUIRE), *np.zeros((2, len(fibers)))), folds_of(evidence.codes)
    for held in (folds == fold for fold in range(FOLDS)):
        trial.codes[held], trial.error_probability[held] = (part[fibers[held]] for part in judged(~held))
    codes, error_probability = judged(np.ones(len(fibers), dtype=bool))
    decided = [fiber for fiber in largest if codes[fiber] != ACQUIRE]
    tree = Node(len(fibers) - int(sizes[decided].sum()), ACQUIRE, 1.0, prices.acquisition)
    for place, fiber in reversed(list(enumerate(decided))):
        end = Node(
            int(sizes[fiber]),
            int(codes[fiber]),
            float(error_probability[fiber]),
            prices.error * float(error_probability[fiber]),
        )
        tree = Node(end.rows + tree.rows, ACQUIRE, 1.0, prices.acquisition, place, 0.0, (end, tree))
    questions = [FiberQuestion(fiber=values[fiber]) for fiber in decided]
    return Pruned(tree, Questionnaire(questions, np.full(len(decided), -1), fibers[:, None] == decided), trial)
