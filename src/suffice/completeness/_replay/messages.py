"""What a replay's figures mean."""

from collections.abc import Mapping

from suffice._base._findings import Finding
from suffice._base._format import percent, pluralize
from suffice.completeness._prices import Prices
from suffice.completeness._replay.result import PolicyOutcome

ACQUIRE_ALL = "acquire-all"


def verdict(policies: Mapping[str, PolicyOutcome], splits: int, models: int) -> str:
    name = "guaranteed" if "guaranteed" in policies else "unanimous"
    policy = policies[name]
    over = pluralize(splits, "split") + (f" and {pluralize(models, 'model')}" if models else "")
    if policy.error_among_decided is None:
        outcome = "decides no held-out candidate, so the evidence or the labels do not suffice for it"
    else:
        outcome = (
            f"decides {percent(policy.decided_fraction)} of held-out candidates and is wrong in "
            f"{percent(policy.error_among_decided)} of those decisions"
        )
    always = percent(policies["majority"].false_rate)
    return f"Over {over}, the {name} policy {outcome}; always deciding by majority is wrong for {always}."


def findings(policies: Mapping[str, PolicyOutcome]) -> list[Finding]:
    found = [
        Finding(
            "no-better-than-random",
            f"The {name} policy leaves {percent(policy.false_rate)} of candidates wrongly decided. Measuring as many "
            f"at random would leave {percent(policy.false_rate_if_random)}: it owes its low rate to measuring, not to "
            "choosing.",
            "warning",
            {"policy": name},
        )
        for name, policy in policies.items()
        if 0 < policy.decided_fraction < 0.99 and policy.false_rate >= policy.false_rate_if_random > 0
    ]
    if "guaranteed" in policies and (share := policies["guaranteed"].deciding_splits) < 0.9:
        message = (
            f"No rule could be certified in {percent(1 - share)} of the splits, where everything was measured. "
            "Run certify to learn whether labels or evidence are lacking."
        )
        found.append(Finding("often-insufficient", message, "warning"))
    return found


def cheapest(policies: Mapping[str, PolicyOutcome], prices: Prices | None) -> str | None:
    if prices is None:
        return None
    costs = {ACQUIRE_ALL: prices.acquisition} | {name: policy.cost or 0.0 for name, policy in policies.items()}
    return min(costs, key=lambda name: costs[name])
