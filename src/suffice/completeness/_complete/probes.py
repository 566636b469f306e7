"""What `complete` is given: its options, and labelled rows with the probes on offer and their prices."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, percent
from suffice.completeness._action import ActionSpec
from suffice.completeness._benchmark_error import answer_keys, leak_finding
from suffice.completeness._candidates import CandidateColumns, Candidates, load_candidates
from suffice.completeness._labelled import LabelledData, LoadResult, load_labelled
from suffice.completeness._options import DecisionPrices
from suffice.completeness._sampling_checks import replicate_findings, sampling_findings
from suffice.stats._risks import RiskTargets
from suffice.tables._table import Table

_MOST_ACTIONS = 100


@dataclass(frozen=True, kw_only=True)
class CompleteOptions:
    policy: str | None
    goal: float
    prices: DecisionPrices | None
    limits: RiskTargets
    splits: int
    calibration_share: float
    max_probes: int
    min_support: int | None
    bins: int | None
    seed: int


@dataclass(frozen=True)
class ProbeSet:
    """The inputs of `rows` are the evidence and then the probes. A probe is known by its position among them."""

    candidates: Candidates
    loaded: LoadResult
    prices: dict[int, float]
    findings: list[Finding]

    @property
    def rows(self) -> LabelledData:
        return self.loaded.rows

    def names(self, probes: tuple[int, ...]) -> tuple[str, ...]:
        return tuple(self.rows.inputs[probe].name for probe in probes)


@dataclass(frozen=True)
class _WithEmptyProbes(Candidates):
    """Candidates of which only the leading columns have to be filled."""

    required: int = 0

    @property
    def is_complete(self) -> pl.Expr:
        return pl.all_horizontal(pl.col(self.keys[: self.required]).is_not_null())


def load_probes(
    table: Table, columns: CandidateColumns, probes: Mapping[str, float], *, keep_empty_probes: bool
) -> ProbeSet:
    evidence, prices = _share_out(table, columns, probes)
    candidates = load_candidates(table, replace(columns, evidence=[*evidence, *prices]))
    if keep_empty_probes and candidates.drops_incomplete:
        # A new row does not show which of its probes would be empty, so a guarantee has to cover such rows.
        parts = {part.name: getattr(candidates, part.name) for part in fields(candidates)}
        candidates = _WithEmptyProbes(**parts, required=len(evidence))
    loaded = load_labelled(candidates)
    if len(loaded.rows.actions) > _MOST_ACTIONS:
        raise InputError(
            f"The action has {len(loaded.rows.actions):,} values, and complete takes at most {_MOST_ACTIONS}. "
            "Group them with an expression."
        )
    leaks = [
        leak_finding(name, original) if name in evidence else _copied_probe(name, original)
        for name, original in answer_keys(candidates).items()
    ]
    # Replicates are told by all that was measured, but unlabelled rows may simply not have been probed yet.
    sampling = [
        finding
        for finding in sampling_findings(loaded.with_inputs(range(len(evidence))))
        if finding.code != "repeated-rows"
    ]
    sampling += replicate_findings(loaded, "name what they share with --cluster")
    by_position = dict(enumerate(prices.values(), len(evidence)))
    findings = [*leaks, *_empty_probes(loaded.rows, by_position, candidates.drops_incomplete), *loaded.findings]
    return ProbeSet(candidates, loaded, by_position, [*findings, *sampling])


def _share_out(
    table: Table, columns: CandidateColumns, probes: Mapping[str, float]
) -> tuple[list[str], dict[str, float]]:
    """The evidence, and each probe's price. A name wins over a glob, and a narrow glob over a wide one."""
    action = ActionSpec(columns.action, table)
    cluster = table.select(columns.cluster, "--cluster") if columns.cluster else []
    reserved = {*action.columns, *cluster, *table.ids}
    matches = {pattern: table.select([pattern], "--probes") for pattern in probes}
    offered = {name for names in matches.values() for name in names}
    named = {table.resolve(pattern, "--probes") for pattern in probes if table.has(pattern)}
    is_narrower = len(offered) < len(table.select(columns.evidence, "--evidence"))
    evidence = table.select(columns.evidence, "--evidence", not_by_glob=reserved | (offered if is_narrower else named))
    if both := [name for name in evidence if name in named]:
        raise InputError(f"{join_names(both)} cannot be both evidence and a probe. Name it in one option only.")
    if action.text in named:
        raise InputError(f"{action.text} is the action, not a probe. Give its price as --acquire-cost.")
    prices = dict.fromkeys(table.select(list(probes), "--probes", not_by_glob={*reserved, *evidence}), 0.0)
    for pattern in sorted(probes, key=lambda pattern: (table.has(pattern), -len(matches[pattern]))):
        prices |= {name: probes[pattern] for name in matches[pattern] if name in prices}
    return evidence, prices


def _copied_probe(name: str, original: str) -> Finding:
    message = (
        f"The probe {name!r} equals {original}, up to rounding or relabelling, so running it is acquiring the "
        "answer. Check that it is a measurement of its own."
    )
    return Finding("probe-equals-action", message, "warning", {"column": name})


def _empty_probes(rows: LabelledData, prices: Mapping[int, float], asked_to_drop: bool) -> list[Finding]:
    counts = {rows.inputs[probe].name: rows.evidence.to_series(probe).null_count() for probe in prices}
    shares = {name: count / len(rows) for name, count in counts.items() if count}
    if not shares:
        return []
    message = (
        f"Up to {percent(max(shares.values()))} of the cells of {join_names(list(shares))} are empty. They count as "
        "probes that were run and paid for, without a result. If they were never run, the figures may not carry "
        "over to new candidates: run the probes on a random sample."
    )
    if asked_to_drop:
        message += " --missing drop kept these rows, since a guarantee has to cover them too."
    return [Finding("empty-probes", message, "warning", {"shares": shares})]
