"""The `replay` verb."""

from typing import TYPE_CHECKING, Unpack

from suffice._base._workers import Workers
from suffice._core._options import Common, Id, Jobs, Scheduler, TableInput
from suffice._core._verb import Question, verb
from suffice.completeness import _options as options

if TYPE_CHECKING:
    from suffice.completeness._replay.result import ReplayResult


@verb(Question.COMPLETENESS, example="suffice replay tox21.csv --evidence 'NR-*' --action SR-p53 --risk 0.02")
def replay(
    table: TableInput,
    *,
    evidence: options.Evidence,
    action: options.Action,
    splits: options.Splits = 30,
    risk: options.Risk = None,
    false_rate: options.FalseRate = None,
    miss: options.Miss = None,
    cluster: options.Cluster = None,
    acquire_cost: options.AcquireCost = None,
    error_cost: options.ErrorCost = None,
    id: Id = None,
    bins: options.Bins = None,
    window: options.Window = None,
    neighbors: options.Neighbors = None,
    min_support: options.MinSupport = 1,
    missing: options.Missing = "keep",
    discrete: options.Discrete = None,
    continuous: options.Continuous = None,
    each: options.Each = False,
    truth: options.Truth = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    **common: Unpack[Common],
) -> "ReplayResult":
    """Compare ways of deciding on held-out rows: by majority, by unanimity, or with a guarantee.

    Each split learns on half of the rows and is scored on the other half. Beside each policy stands what
    measuring as many candidates at random would give. The guaranteed policy runs if a limit is given.
    """
    from suffice.completeness._candidates import CandidateColumns, load_candidates
    from suffice.completeness._prices import Prices
    from suffice.completeness._replay.run import ReplayOptions, run_replay
    from suffice.completeness._resolution import ResolutionOptions
    from suffice.tables._open import open_table

    asked = ResolutionOptions(bins, window, neighbors)
    prices = Prices.given(acquire_cost, error_cost)
    roles = CandidateColumns(
        evidence, action, missing, truth, discrete, asked.continuous(continuous), bool(asked), cluster
    )
    limits = (risk, false_rate, miss, common["confidence"])
    request = ReplayOptions(asked, min_support, limits, splits, common["seed"], prices, each, Workers(jobs, scheduler))
    return run_replay(load_candidates(open_table(table, id=id), roles), request)
