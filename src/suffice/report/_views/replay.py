"""The page of a replay."""

from collections.abc import Mapping

from suffice._base._format import join_names, number, percent
from suffice.completeness._replay.result import PolicyOutcome, ReplayResult
from suffice.report._chart_kinds import Axis, Bars, Line, Point, Scatter
from suffice.report._page import Block, Page, Paragraph, Section, Stat, Table

_WAYS = {"by_error": "lowest benchmark error", "by_certification": "most certified"}


def view(result: ReplayResult) -> Page:
    figures = [
        Stat(
            name.capitalize(),
            percent(policy.decided_fraction),
            "decided"
            + (
                "" if policy.error_among_decided is None else f", {percent(policy.error_among_decided)} of them wrongly"
            ),
        )
        for name, policy in result.policies.items()
    ]
    if result.cheapest:
        figures.append(Stat("Cheapest", result.cheapest, "at your prices, on average"))
    sections = [
        Section("Policies on held-out rows", _policies(result)),
        *_groups(result),
        Section("Costs", _costs(result.policies, result._rival)),
        *_models(result),
    ]
    return Page("Replay", "", "open", figures, sections)


def _with_spread(value: float | None, spread: float | None) -> str:
    return percent(value) + (f" (sd {percent(spread)})" if spread else "")


def _limited(policy: PolicyOutcome) -> dict[str, str]:
    """The rates of single actions, by heading."""
    return {f"Missed {action}": percent(rate) for action, rate in policy.miss_rates.items()} | {
        f"Precision of {action}": percent(rate) for action, rate in policy.precisions.items()
    }


def _groups(result: ReplayResult) -> list[Section]:
    name = list(result.policies)[-1]
    rows = [
        [group, percent(policy.decided_fraction), percent(policy.error_among_decided), *_limited(policy).values()]
        for group, policies in result.groups.items()
        if (policy := policies.get(name))
    ]
    header = ["Group", "Decided", "Wrong, of decided", *_limited(result.policies[name])]
    return [Section("Groups", [Table(header, rows, f"Under the {name} policy.")])] if rows else []


def _policies(result: ReplayResult) -> list[Block]:
    policies = result.policies
    rows = [
        [
            name,
            _with_spread(policy.decided_fraction, policy.decided_fraction_sd),
            _with_spread(policy.error_among_decided, policy.error_among_decided_sd),
            _with_spread(policy.false_rate, policy.false_rate_sd),
            percent(policy.false_rate_if_random),
            *_limited(policy).values(),
        ]
        for name, policy in policies.items()
    ]
    header = ["Policy", "Decided", "Wrong, of decided", "Wrong, of all", "If random", *_limited(policies["majority"])]
    caption = (
        "'If random' measures as many candidates, picked at random, and decides the rest by majority, or by the "
        "learned score."
    )
    if result._rival is not None:
        caption += f" For the guaranteed policy, it calls the rest {result._rival}."
    if result.resolution is not None and result.resolution.method != "exact":
        caption += f" Fibers use {result.resolution}."
    always = [
        policy.false_rate_if_random / policy.decided_fraction for policy in policies.values() if policy.decided_fraction
    ]
    chart = Scatter(
        "False decisions against the share decided",
        "A policy chooses well only if it lies below the line.",
        [Point(policy.decided_fraction, policy.false_rate, name) for name, policy in policies.items()],
        Axis("Decided", percent=True),
        Axis("Wrong, of all", percent=True),
        [Line("Measuring at random", [0, 1], [0, min(always)], dashed=True)],
    )
    return [Table(header, rows, caption), chart]


def _costs(policies: Mapping[str, PolicyOutcome], rival: str | None) -> list[Block]:
    baselines = {} if rival is None else {"guaranteed": f"calling every candidate {rival}"}
    blocks: list[Block] = [
        Paragraph(
            f"The {name} policy avoids {number(policy.break_even)} false decisions for each measurement, so it beats "
            f"{baselines.get(name, 'deciding everything')} if an error costs more than "
            f"{number(1 / policy.break_even)} measurements."
        )
        for name, policy in policies.items()
        if policy.break_even and policy.break_even > 0
    ]
    if policies["majority"].cost is None:
        return [*blocks, Paragraph("Give --acquire-cost and --error-cost for each policy's total cost.")]
    rows = [[name, number(policy.cost), number(policy.cost_sd)] for name, policy in policies.items()]
    costs = {"Cost": [policy.cost for policy in policies.values()]}
    chart = Bars(
        "Cost", "Measurements and false decisions, for each candidate.", list(policies), costs, Axis("Mean cost")
    )
    return [*blocks, Table(["Policy", "Cost for each candidate", "sd"], rows), chart]


def _models(result: ReplayResult) -> list[Section]:
    if not result.models:
        return []
    choices = [
        [
            policy,
            _WAYS[way],
            percent(selection.policies[policy].decided_fraction),
            _with_spread(selection.policies[policy].false_rate, selection.policies[policy].false_rate_sd),
        ]
        for policy in result.policies
        for way, selection in result.selection.items()
    ]
    picks = " ".join(
        f"By {_WAYS[way]}: {join_names([f'{name} ({count})' for name, count in selection.chosen.items()], 3)}."
        for way, selection in result.selection.items()
    )
    caption = f"Each split chooses on its calibration rows only. {picks}"
    last = list(result.policies)[-1]
    models = [
        [
            model.model,
            number(model.benchmark_error),
            percent(model.policies["majority"].false_rate),
            percent(model.policies[last].decided_fraction),
            percent(model.policies[last].error_among_decided),
        ]
        for model in sorted(result.models, key=lambda model: model.benchmark_error or 0)
    ]
    header = ["Model", "Benchmark error", "Majority: wrong", f"{last.capitalize()}: decided", "Wrong, of decided"]
    return [
        Section(
            "Choosing the model", [Table(["Policy", "Model chosen by", "Decided", "Wrong, of all"], choices, caption)]
        ),
        Section("Models", [Table(header, models)]),
    ]
