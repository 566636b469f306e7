"""The four commands of `campaign`, and the result that each ends in."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._files import PathLike
from suffice._base._findings import Finding
from suffice._base._format import exact_percent, format_value, join_names, percent, pluralize, quoted
from suffice._base._row_counts import RowCounts
from suffice._core._figures import FigurePath
from suffice._core._store import extend_store, read_store
from suffice.completeness._campaign.file import CAMPAIGN, append_events, create_file, replayed
from suffice.completeness._campaign.inputs import CampaignOptions, Intake, read_results, start
from suffice.completeness._campaign.policy import advance, check_goal
from suffice.completeness._campaign.result import Attempt, CampaignResult, Simulation
from suffice.completeness._campaign.state import FAILED, Campaign
from suffice.completeness._rules.base import CERTIFIED
from suffice.stats._binomial import binom_cdf
from suffice.tables._passthrough import names_beside

_ASSUMPTIONS = (
    "The measurements are right.",
    "The campaign was not started again, with another seed or goal, until a draw passed.",
    "The rate is that of all decided rows together, not of each row, subgroup or action.",
)
_HARDLY_CHEAPER = 0.9


def run_campaign(command: str, file: PathLike, source: Any, options: CampaignOptions) -> CampaignResult:
    if not isinstance(file, str | os.PathLike):
        raise InputError(f"The campaign must be a path, not a {type(file).__name__}.")
    path = Path(file)
    if command in ("submit", "status") and options.rule_flags:
        raise InputError(f"`campaign {command}` does not take {join_names(options.rule_flags)}, which init fixes.")
    if command == "status":
        if source is not None:
            raise InputError("`campaign status` takes no table. To record results, use `campaign submit`.")
        chain = read_store(path, CAMPAIGN, expected_head=options.expect)
        campaign = replayed(path, chain)
        return _result(path, campaign, Intake(len(campaign.codes), RowCounts(), ()), options, head=chain.head)
    if source is None:
        raise InputError(f"`campaign {command}` needs {'a table of results' if command == 'submit' else 'a library'}.")
    if command == "submit":
        return _submit(path, source, options)
    if path.exists():
        raise InputError(f"{path} exists already, and a campaign is never replaced. Choose another path.")
    campaign, held, intake = start(source, options, simulated=command == "simulate")
    simulation = None
    if command == "simulate" and held:
        from suffice.completeness._campaign.simulate import compared, play

        simulation = compared(campaign, play(campaign, held))
    else:
        if held:
            campaign.apply(held)
        intake = replace(intake, findings=[*intake.findings, *check_goal(campaign)])
        advance(campaign)
    create_file(path, campaign)
    return _result(path, campaign, intake, options, simulation=simulation)


def _submit(path: Path, source: Any, options: CampaignOptions) -> CampaignResult:
    # The draw is committed with the results that led to it, before anyone sees it.
    with extend_store(path, CAMPAIGN, expected_head=options.expect) as store:
        campaign = replayed(path, store.chain)
        stored = len(campaign.events)
        results, intake = read_results(campaign, source, options.id)
        if results:
            campaign.apply(results)
            advance(campaign)
            append_events(store, campaign.events[stored:])
    return _result(path, campaign, intake, options)


def _result(
    path: Path,
    campaign: Campaign,
    intake: Intake,
    options: CampaignOptions,
    *,
    head: str | None = None,
    simulation: Simulation | None = None,
) -> CampaignResult:
    rules, cut, total = campaign.rules, campaign.cut, len(campaign.codes)
    is_over = campaign.status in ("certified", "insufficient")
    requested = campaign.undecided if is_over else campaign.outstanding
    left: int | None = len(requested)
    if not is_over:
        cost = campaign.forecast.get("cost")
        left = cost and max(len(requested), min(cost - campaign.measured, len(campaign.undecided)))
    decisions, renamed = _decisions(campaign, requested)
    blockers: dict[FigurePath, str] = {}
    if options.confidence > rules.confidence:
        blockers[()] = f"The campaign was fixed at --confidence {rules.confidence}, and a gate cannot ask for more."
    counts = np.bincount(campaign.codes[campaign.codes >= 0], minlength=len(campaign.actions))
    tables = {"to_measure": campaign.library.rows[requested], "decisions": decisions}
    if campaign.history:
        tables["history"] = pl.DataFrame(list(map(asdict, campaign.history)), infer_schema_length=None)
    return CampaignResult(
        status=campaign.status,
        candidates=total,
        measured=campaign.measured,
        failed=int(np.sum(campaign.codes == FAILED)),
        decided=cut.decided,
        decided_fraction=cut.decided / total,
        requested=len(requested),
        measurements_left=left,
        found=dict(zip(campaign.actions, map(int, counts), strict=True)),
        hits=None if rules.hit is None else campaign.hits,
        guarantee=_guarantee(campaign),
        error_bound=None if not cut.decided else cut.bound / cut.decided if rules.hit is None else rules.limit,
        assumptions=_ASSUMPTIONS,
        history=tuple(campaign.history),
        attempts=_attempts(campaign),
        simulation=simulation,
        library_digest=rules.digest,
        head=head,
        findings=(*_findings(campaign, is_over), *intake.findings, *renamed),
        settings={
            "id": list(rules.id),
            "evidence": [given.name for given in rules.inputs],
            "action": rules.action,
            "risk": rules.limit if rules.hit is None else None,
            "miss": None if rules.hit is None else {rules.hit: rules.limit},
            **rules.model_dump(include={"batch", "rounds", "confidence", "seed"}),
        },
        used=intake.used,
        dropped_reasons=intake.dropped,
        _source=path.name,
        _tables=tables,
        _gate_blockers=blockers,
    )


def _decisions(campaign: Campaign, requested: Any) -> tuple[pl.DataFrame, list[Finding]]:
    decisions, codes, rows = campaign.decisions, campaign.codes, campaign.library.rows
    is_requested = np.zeros(len(codes), dtype=bool)
    is_requested[requested] = True
    cases = {"measured": codes >= 0, CERTIFIED: decisions >= 0, "failed": codes == FAILED, "requested": is_requested}
    reason = pl.Series([*cases, "undecided"]).gather(np.select(list(cases.values()), range(len(cases)), len(cases)))
    decision = pl.Series([*campaign.actions, None], strict=False).gather(np.where(codes >= 0, codes, decisions))
    names, renamed = names_beside(rows.columns, ["decision", "reason"])
    return rows.rename(dict(zip(rows.columns, names, strict=True))).with_columns(
        decision=decision, reason=reason
    ), renamed


def _guarantee(campaign: Campaign) -> str | None:
    rules, cut = campaign.rules, campaign.cut
    if not cut.decided:
        return None
    opening, limit = f"with {exact_percent(rules.confidence)} confidence, at most", exact_percent(rules.limit)
    if rules.hit is not None:
        value = format_value(campaign.actions[campaign.hit_code]) if campaign.hits else rules.hit
        return f"{opening} {limit} of the library's rows whose {rules.action} is {value} are among the decided rows"
    if cut.bound > rules.limit * cut.decided + 1e-9:
        return f"{opening} {cut.bound:,.0f} of the {cut.decided:,} decided rows that are still unmeasured are wrong"
    return f"{opening} {limit} of the decided rows are wrong"


def _attempts(campaign: Campaign) -> tuple[Attempt, ...]:
    attempts = []
    for draw in campaign.draws:
        codes, marked = campaign.codes[draw.order], draw.marked
        bad = campaign.is_bad(codes, draw.labels, draw.known_actions)
        drawn, found, unknown = (int(np.sum(marked & rows)) for rows in (marked, bad, codes < 0))
        attempts.append(Attempt(len(codes), draw.rate, drawn, found, unknown, campaign.rules.alpha(draw.attempt)))
    return tuple(attempts)


def _findings(campaign: Campaign, is_over: bool) -> list[Finding]:
    rules, cut, draw, findings = campaign.rules, campaign.cut, campaign.draw, []
    if campaign.refuted:
        message = "Results for decided rows show that the bound was exceeded, so the decisions are withdrawn."
        findings.append(Finding("campaign-refuted", message, "error"))
    elif campaign.certified and (since := campaign.certified.decided - cut.decided) > 0:
        message = f"{pluralize(since, 'decided row')} had a result later. The limit was about all decided rows together"
        if rules.hit is None and cut.decided:
            message += f"; of those still unmeasured, at most {percent(cut.bound / cut.decided)} are wrong"
        is_over_limit = rules.hit is None and cut.bound > rules.limit * cut.decided
        errors = cut.errors - campaign.certified.errors
        if errors and binom_cdf(since - errors, since, 1 - rules.limit) < 1 - rules.confidence:
            message += f". But {errors:,} of those results were errors, too many unless they were picked as doubtful"
            is_over_limit = True
        findings.append(Finding("decided-rows-measured", f"{message}.", "warning" if is_over_limit else "info"))
    if failed := int(np.sum((campaign.codes == FAILED) & (campaign.decisions < 0))):
        drawn = int(np.sum(campaign.codes[draw.order[draw.marked]] == FAILED)) if draw else 0
        message = f"{pluralize(failed, 'row')} failed, and stay undecided" + (
            "." if rules.hit is None else "; any hits among them are neither found nor counted as missed."
        )
        if drawn:
            message += f" The {drawn:,} in the draw count against the guarantee until a result is submitted."
        findings.append(Finding("failed-measurements", message, "warning", {"rows": failed, "drawn": drawn}))
    if rules.hit is not None and campaign.measured and campaign.hit_code == len(campaign.actions):
        message = f"No result so far is {rules.hit!r}. If hits are written another way, start again with that --miss."
        findings.append(Finding("no-hits-yet", message, "warning"))
    others = [quoted(format_value(label)) for code, label in enumerate(campaign.actions) if code != campaign.hit_code]
    if rules.hit is not None and len(others) > 1:
        message = (
            f"Only {quoted(rules.hit)} counts as a hit. If one of {join_names(others)} is a hit too, or marks a failed "
            "measurement, the guarantee does not cover it: start again from corrected results."
        )
        findings.append(Finding("several-non-hits", message, "warning"))
    if rules.hit is None:
        findings += _constant_answer(campaign)
    if not is_over and campaign.forecast.get("cost", 0) > _HARDLY_CHEAPER * len(campaign.codes):
        message = "As the model stands, measuring everything would be about as cheap. It may yet improve."
        findings.append(Finding("no-saving-expected", message))
    return findings


def _constant_answer(campaign: Campaign) -> list[Finding]:
    """Warn where the limit would be met by giving every row of the library the commonest action."""
    decisions, total = campaign.decisions, len(campaign.codes)
    labels = np.unique(decisions[decisions >= 0])
    if len(labels) != 1:
        return []
    others = int(np.sum((campaign.codes >= 0) & (campaign.codes != labels[0])))
    if others > campaign.rules.limit * total:
        return []
    value = quoted(format_value(campaign.actions[labels[0]]))
    message = (
        f"Every decided row is called {value}, and the limit leaves room for {campaign.cut.bound:,.0f} of them to be "
        f"something else, against {others:,} such rows found. The guarantee holds, but a constant answer might meet "
        "it too. To find a rare action, use --miss."
    )
    return [Finding("no-better-than-constant", message, "warning", {"action": campaign.actions[labels[0]]})]
