"""The recommendation in words."""

from collections.abc import Iterator

from suffice._base._format import number, percent, pluralize
from suffice.robustness._lifecycle.result import LifecycleResult, PolicyLife

_RULES = {
    "constant": "always giving the same answer",
    "last-label": "repeating the last known label",
    "never": "never retraining",
}


def written(result: LifecycleResult, loss: float | None) -> str:
    return percent(loss) if result.metric == "error rate" else number(loss)


def life_of(result: LifecycleResult, policy: str) -> PolicyLife:
    return next(own for own in (*result.policies, *result.baselines) if own.policy == policy)


def described(result: LifecycleResult, policy: str) -> str:
    if policy in _RULES:
        return _RULES[policy]
    own = life_of(result, policy)
    data = {
        "all": "all rows so far",
        "window": f"the last {result.window:,} rows",
        "reweight": "all rows, weighted to the recent",
    }
    return f"retraining {f'every {own.cadence:,} rows' if own.cadence else 'at each alarm'} on {data[str(own.data)]}"


def verdict(result: LifecycleResult) -> str:
    advice = result.recommendation
    own, other = described(result, advice.policy), described(result, advice.against)
    if advice.check == "refuted":
        better = described(result, advice.cheaper_later or advice.against)
        return (
            f"The evidence does not suffice: the earlier part of the stream favours {own}, but on the later part "
            f"{better} was cheaper."
        )
    saving = f"{number(advice.saving)} a row ({number(advice.saving_low)} to {number(advice.saving_high)})"
    if advice.action == "keep":
        if result.changed:
            return "No retraining is shown to pay, though the model's loss changes over time: keep watching it."
        why = "" if advice.check == "confirmed" else f", but it is not shown to beat {other} either"
        return (
            f"No retraining is recommended: the model's {result.metric} ({written(result, result.loss)}) shows no "
            "change "
            f"over time{why}."
        )
    lead = (
        f"Retire the model: {own} is cheaper"
        if advice.action == "retire"
        else f"{own[0].upper()}{own[1:]} is recommended"
    )
    if advice.check == "confirmed":
        return f"{lead}; on the later part of the stream it saved {saving} against {other}."
    if advice.action == "retire" and (advice.saving_low or 0) > 0:
        return f"The evidence does not suffice to retire the model: {own} beats {other}, but not clearly every policy."
    return (
        f"{lead} on the earlier part of the stream, but the later part does not confirm it: it saved {saving} against "
        f"{other}."
    )


def next_steps(result: LifecycleResult, has_prices: bool) -> Iterator[str]:
    advice, never = result.recommendation, result.policies[0]
    own = life_of(result, advice.policy)
    if advice.action == "retrain":
        back = "" if not own.recovery else f" It was back {pluralize(own.recovery, 'row')} after the largest shock."
        yield (
            f"The trade-off over the whole stream: {result.metric} {written(result, own.loss)} instead of "
            f"{written(result, never.loss)}, "
            f"and a model {number(own.model_age)} rows old instead of {number(never.model_age)}, for "
            f"{pluralize(own.retrainings, 'retraining')} and {pluralize(own.labels, 'label')}.{back}"
        )
    if advice.policy == "last-label":
        yield "That rule needs every label at once. If labels arrive late, give --delay; or make it an input."
    if advice.cheaper_later:
        yield f"Check {described(result, advice.cheaper_later)} on new rows: it was cheaper on the later part."
    if advice.action == "keep":
        yield "Keep an alarm on the loss: a steady past does not promise a steady future."
    if not has_prices:
        yield "Labels and retraining were taken as free. Give --label-cost and --retrain-cost to weigh them."
