"""The verdict of a ranking."""

from suffice._base._format import number, percent, pluralize
from suffice.leaderboards._rank.result import Choices, RankResult


def written(result: RankResult, value: float | None) -> str:
    return percent(value) if result.is_share else number(value, 4)


def leaves_out_failures(result: RankResult) -> bool:
    return any(found.code == "failed-items" and found.level == "error" for found in result.findings)


def verdict(result: RankResult) -> str:
    sentence = _standing(result)
    if leaves_out_failures(result):
        sentence = (
            "Leaving out the failed items, which could change this: "
            f"{sentence.replace('The ', 'the ', sentence.startswith('The '))}"
        )
    return f"{sentence}; {_choices(result.choices)}." if result.choices else f"{sentence}."


def _standing(result: RankResult) -> str:
    best, total = result.models[0], len(result.models)
    score = written(result, best.score)
    if total == 1:
        ends = f"{written(result, best.low)} to {written(result, best.high)}"
        return f"{best.model} scores {score} ({'no interval can be estimated' if best.low is None else ends})"
    if best.rank is None:
        return f"The {total:,} models were scored on different items, so this evidence does not rank them"
    basis = "" if result.paired else ", from unpaired totals"
    if all(pair.p is None for pair in result.pairs):
        return f"{best.model} has the best score ({score}), but nothing shows how much of any gap is chance"
    if result.could_be_first == 1 and best.rank_low == 1:
        sure = "is first" if best.rank_high == 1 else "is the only one that could be first"
        return f"{best.model} {sure} of {total:,} models, with {score}{basis}: its lead is more than chance"
    tied = sum(own.rank == 1 for own in result.models)
    leader = f"{best.model} has" if tied == 1 else f"{tied:,} models share"
    some = "either model" if total == 2 else f"{result.could_be_first:,} of the {total:,} models"
    if result.could_be_first == total > 2:
        some = f"any of the {total:,} models"
    return (
        f"The evidence does not settle the winner{basis}: {leader} the best score ({score}), but {some} could be first"
    )


def _choices(choices: Choices) -> str:
    analyses = pluralize(len(choices.analyses), "analysis", "analyses")
    if choices.status == "survives":
        better, worse = (choices.a, choices.b) if choices.share_for_a else (choices.b, choices.a)
        return f"{better} beats {worse} in each of {analyses}"
    if choices.status == "reverses":
        return f"whether {choices.a} or {choices.b} is better depends on the choice of {choices.most_influential}"
    shown = round((choices.share_for_a + choices.share_for_b) * len(choices.analyses))
    return f"{shown:,} of {analyses} can tell {choices.a} from {choices.b}"
