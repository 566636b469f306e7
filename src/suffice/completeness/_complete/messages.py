"""The verdict and findings of `complete`."""

from collections.abc import Sequence

from suffice._base._findings import Finding
from suffice._base._format import join_names, number, percent
from suffice.completeness._complete.curve import Goal, Spending
from suffice.completeness._complete.request import CompleteOptions
from suffice.completeness._complete.result import CompleteResult, CurvePoint

ORACLE_DOUBT = "The oracle picks probes by the held-out actions, so it is only a bound that no real policy can promise."
_STANDING = {
    "guaranteed": "and its error rate is guaranteed",
    "unguaranteed": "with no guarantee",
    "insufficient": "but none could be guaranteed, so the saved one acquires every candidate",
}


def shortfall(goal: Goal, curve: Sequence[Spending], largest_panel: Spending, min_support: int) -> str:
    """Why no budget meets the goal."""
    if any(map(goal.is_covered, curve)):
        limits = [f"{percent(goal.risk)} of the decisions"] if goal.risk < 1 else []
        limits += [f"{percent(goal.false_rate)} of all candidates"] if goal.false_rate < 1 else []
        return (
            f"Enough candidates are certified, but on held-out rows the errors exceed {' or '.join(limits)}: the "
            "fibers are pure by luck. Raise --min-support."
        )
    if largest_panel.supported.sum() < goal.fraction * largest_panel.rows.sum():
        return (
            f"Too many candidates are in fibers that are mixed or have fewer than {min_support:,} calibration rows. "
            "Other probes, more labelled rows or fewer evidence columns may help."
        )
    return (
        "Too many candidates stay in mixed fibers, where one exception is enough to certify nothing. Other probes may "
        "help, or more --bins for continuous ones."
    )


def verdict(result: CompleteResult) -> str:
    goal = f"the goal of {percent(result.goal)} certified"
    if result.completion_cost is None:
        # The last point, since the highest of a held-out curve is partly luck.
        last = result.curve[-1]
        text = f"No budget reaches {goal}: at the largest, {number(last.budget)} a candidate, {_figures(last)}"
    else:
        point = next(point for point in result.curve if point.budget == result.completion_cost)
        mostly = "" if point.probes_share == 1 else "most often "
        panel = f"Probes costing {number(point.budget)} a candidate ({mostly}{join_names(point.probes)}) reach"
        text = f"{panel if point.probes or point.budget else 'The evidence alone reaches'} {goal}: {_figures(point)}"
    if result.policy == "oracle":
        text += ", and that is only the oracle's bound"
    if result.costs is not None and result.status is not None:
        text += (
            f"; an adaptive plan costs {number(result.costs.adaptive)} a candidate in all, against "
            f"{number(result.costs.no_probes)} without probes, {_STANDING[result.status]}"
        )
    return text + "."


def _figures(point: CurvePoint) -> str:
    return (
        f"{percent(point.certified_fraction)} of held-out candidates are certified and {percent(point.false_rate)} "
        "get a false decision"
    )


def findings(result: CompleteResult, request: CompleteOptions, exhaustive: int) -> list[Finding]:
    found = []
    if result.policy == "oracle":
        found.append(Finding("oracle-is-a-bound", ORACLE_DOUBT, "warning"))
    if result.policy == "greedy":
        message = (
            f"There are too many probes to try every panel. All panels of up to {exhaustive} were tried, and the "
            "best grown greedily, so larger sets that help only together may be missed."
        )
        found.append(Finding("search-not-exhaustive", message))
    if result.completion_cost:
        low, high = result._intervals["completion_cost",](request.limits.confidence)
        if high > result.completion_cost:
            message = "The goal is reached on average, but not beyond sampling error, so it may cost more than this."
            found.append(Finding("goal-barely-reached", message, "warning", {"low": low, "high": high}))
    if request.limits and request.prices is None:
        message = (
            "The curve carries no guarantee, whatever the limits. Give --acquire-cost and --error-cost for a plan "
            "that does."
        )
        found.append(Finding("limits-need-prices", message))
    if result.status == "insufficient":
        message = (
            f"No plan that is cheaper than acquiring passed the tests on {result.calibration_rows:,} calibration "
            "rows. Label more candidates, loosen the limits, or offer other probes."
        )
        found.append(Finding("plan-insufficient", message, "warning"))
    return found
