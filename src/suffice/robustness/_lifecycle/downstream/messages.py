"""What the safety net's figures mean, and what to do about them."""

from suffice._base._findings import Finding
from suffice._base._format import number, percent, pluralize
from suffice.robustness._lifecycle.downstream.entries import Downstream
from suffice.robustness._lifecycle.downstream.queue import TOLERATED


def summary(net: Downstream) -> str:
    text = (
        f"The safety net takes {percent(net.demand / 100)} of rows. Its loss is {number(net.loss.with_net)} against "
        f"{number(net.loss.alone)} for the model alone: {net.loss.net_is}."
    )
    if net.collapse:
        bursts = ", but come in bursts" if net.collapse.demand < (net.capacity or 0) else ""
        busiest = max(net.net_periods, key=lambda period: period.demand)
        return (
            f"{text} It first gives way at row {net.collapse.row:,}, where {number(net.collapse.demand)} cases in 100 "
            f"rows meet a capacity of {number(net.capacity)}{bursts}. In that stretch, against no net, it is "
            f"{net.collapse.loss.net_is}. Demand peaks at {number(busiest.demand)} near row {busiest.row:,}, and in "
            f"all {percent(_unreviewed(net))} of cases go unreviewed."
        )
    if _is_short(net):
        return f"{text} No overload lasts, but {percent(_unreviewed(net))} of its cases go unreviewed."
    return text + (" The reviewers keep up." if net.reviewers == "limited" and net.demand else "")


def findings(net: Downstream) -> tuple[Finding, ...]:
    found = []
    if net.collapse:
        message = (
            f"The reviewers first fall behind from row {net.collapse.row:,} to {net.collapse.until:,}: the backlog "
            "reaches "
            f"{net.collapse.peak_backlog:,}, with {pluralize(net.collapse.expired, 'expired case')}."
        )
        found.append(Finding("net-gives-way", message, "warning", {"row": net.collapse.row}))
    if net.loss.net_is == "worse" or (net.collapse and net.collapse.loss.net_is == "worse"):
        when = "Over the whole stream" if net.loss.net_is == "worse" else "Once it gives way"
        found.append(Finding("net-does-harm", f"{when}, the safety net does worse than the model alone.", "warning"))
    if net.waiting_at_end:
        message = (
            f"The stream ends with {pluralize(net.waiting_at_end, 'case')} still waiting, scored with the fallback's "
            "answer."
        )
        found.append(Finding("still-waiting", message, details={"cases": net.waiting_at_end}))
    if net.unanswered:
        message = f"The fallback had no answer for {pluralize(net.unanswered, 'row')}, scored with the worst loss."
        found.append(Finding("fallback-failed", message, "warning", {"rows": net.unanswered}))
    if not net.demand:
        found.append(
            Finding("net-unused", "No row failed, timed out or fell under --review-below: the net is untested.")
        )
    return tuple(found)


def next_steps(net: Downstream) -> tuple[str, ...]:
    steps = []
    if net.gives_way or _is_short(net):
        steps.append(
            f"Raise the review capacity, or send fewer cases: {number(net.capacity_needed)} for every 100 rows would "
            "have held on this stream, with no margin."
        )
    harmful = {own.route for own in net.routes if (own.loss or 0) > (own.loss_alone or 0)}
    if net.loss.net_is == "worse" or (net.collapse and net.collapse.loss.net_is == "worse"):
        if harmful - {"reviewed"}:
            steps.append("The fallback does worse than the answers that it replaces. Try --fallback model.")
        if "reviewed" in harmful:
            steps.append("The reviewers do worse than the model on their cases. Lower --review-below.")
    elif net.cost.net_is == "worse":
        steps.append("At these prices the reviews cost more than the errors that they prevent. Review fewer cases.")
    return tuple(steps)


def _unreviewed(net: Downstream) -> float:
    missed = sum(own.cases for own in net.routes if own.route in ("expired", "still waiting"))
    return missed / max(1, net.timed_out + net.failed + net.unsure)


def _is_short(net: Downstream) -> bool:
    return _unreviewed(net) > TOLERATED
