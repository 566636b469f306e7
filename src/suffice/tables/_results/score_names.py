"""What the name of a score says about it: whether it is a share of items, and which way is better."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from suffice._base._findings import Finding
from suffice.stats._arrays import Floats

_SPENT = (
    r"costs?|prices?|usd|dollars|latency|runtime|duration|elapsed|ttft|seconds|secs|"
    r"(?:^|(?<=total )|(?<=wall )|(?<=run )|(?<=response )|(?<=inference ))"
    r"time(?=$| \(?(s|ms|sec|taken)\b)|tokens(?! per)"
)
_AMOUNT = re.compile(rf"\b({_SPENT}|tokens|throughput|(sacre)?bleu\d?|chrf|ter|perplexity|ppl)\b")
_LOSS = re.compile(
    rf"[↓⬇▼]|lower is better|\b({_SPENT}|loss|logloss|errors?|err|mae|mse|rmse|mape|wer|cer|ece|fid|nll|brier|"
    r"ter|smape|wape|mase|msle|rmsle|crps|bpb|bits per (byte|char|character)|cross entropy|regret|"
    r"(fail|failure|hallucination|miss|defect|false (positive|alarm)) rate|"
    r"perplexity|ppl|toxic fraction)\b(?! (detection|correction))"
)
_TURNED_ROUND = re.compile(
    r"\b(neg|negative|negated|minus|no|non|free|win|inverse|efficiency|reduction|savings?|saved|within|under|ok|"
    r"acc|accuracy|reward|skill|per (cost|usd|dollars|seconds|secs|ms))\b"
)
_INCIDENTAL = re.compile(
    r"((total|avg|mean|max|min|input|output|prompt|completion|cached|reasoning|response|wall|run|api|start|end|train|"
    r"eval|test|global|new|schema|evaluation|inference|generation|p\d\d) )*"
    r"(cost|price|latency|duration|elapsed|runtime|time|timestamp|tokens?|temperature|top [pk]|epochs?|length|count|"
    r"version|steps?|learning rate|weight decay|grad norm|batch size|timeout|retries|attempts|requests|successes|"
    r"failures|concurrency|seconds|bytes|(samples|steps|tokens|requests) per second)"
    r"( (usd|s|ms|sec|secs|seconds|count|used|usage|mb|gb))*|(n|num) [a-z ]+|[a-z]+ (count|ms|secs|seconds|tokens)|"
    r"(created|updated|started|finished|completed) at"
)
_METRIC = re.compile(
    r"((eval|train|test|val|valid|validation|mean|avg|macro|micro) )*"
    r"(acc|accuracy|f1|precision|recall|auc|loss|perplexity|bleu|rouge ?\w?|exact match|mae|mse|rmse|passed|failed|"
    r"skipped|errors|total)"
)


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).casefold()


def suggests_loss(name: str) -> bool:
    return "↑" not in name and bool(_LOSS.search(_spaced(name)))


def are_amounts(names: Sequence[str]) -> bool:
    """A cost, a latency or a BLEU is no share of items, however small it is."""
    return all(_AMOUNT.search(_spaced(name)) for name in names)


def is_incidental(name: str) -> bool:
    """A setting, count or timing beside the results. The whole name must say so: 'low-cost' may be a model."""
    return bool(_INCIDENTAL.fullmatch(_last_words(name)))


def describes_one_of(name: str, models: Collection[str]) -> bool:
    """As gpt_latency or cost_gpt does, beside a column gpt."""
    splits = [(name[: found.start()], name[found.end() :]) for found in re.finditer(r"[\W_]+", name)]
    return any(one in models and is_incidental(other) for pair in splits for one, other in (pair, pair[::-1]))


def names_a_metric(name: str) -> bool:
    return bool(_METRIC.fullmatch(" ".join(re.findall(r"[^\W_]+", _spaced(name)))))


def _last_words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", _spaced(name.rpartition(".")[2])))


def direction(names: Sequence[str], values: Floats, lower_is_better: bool | None) -> tuple[bool, list[Finding]]:
    """Whether lower is better: as the user says, or else as the names do."""
    if lower_is_better is not None or not all(map(suggests_loss, names)):
        return bool(lower_is_better), []
    if not (np.asarray(values) > 0).any() or any(_TURNED_ROUND.search(_spaced(name)) for name in names):
        message = "The score is named like a loss, but higher was taken as better. If not, give --lower-is-better."
        return False, [Finding("looks-like-a-loss", message, "warning")]
    message = (
        "The score is named like a loss or a cost, so lower was taken as better. Give --lower-is-better to confirm "
        "that, or set it to false."
    )
    return True, [Finding("looks-like-a-loss", message, "warning")]
