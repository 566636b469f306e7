"""What to read: one run of each model on each task, its items told apart, and one metric, filter and split."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from itertools import takewhile

from suffice._base._errors import InputError, did_you_mean
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize
from suffice.tables._logs._checks import warning
from suffice.tables._logs._run import NONE, Run, ScoreKey, digest

_USUAL = {
    "metric": ("acc", "accuracy", "exact_match", "acc_norm", "f1", "quasi_exact_match"),
    "filter": (),
    "split": ("test", "valid", "validation", "dev"),
}
_LOSS = re.compile(
    r"(^|[_.])(perplexity|ppl|bits_per_byte|bpb|brier|loss|nll|mse|rmse|mae|wer|cer|ter|ece|edit_distance|error_rate"
    r"|toxic_frac)($|_)"
)
_SETTING_CHARACTERS = 40
_UNSET = "default"


def grouped(runs: Iterable[Run], key: Callable[[Run], Hashable]) -> list[list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return list(groups.values())


def _named_apart(runs: Sequence[Run]) -> list[Run]:
    """Rename the runs that would otherwise pass for repeats, and return them."""
    renamed = []
    for of_task in grouped(runs, lambda run: run.task):
        rivals = [group for group in grouped(of_task, lambda run: run.model) if _ask_other_questions(group)]
        if keys := {key for group in rivals for key in _differing(group)}:
            for run in of_task:
                run.task += _suffix(run, keys, of_task)
            renamed += of_task
    for of_model in grouped(runs, lambda run: run.model):
        if keys := {key for group in grouped(of_model, lambda run: run.task) for key in _differing(group)}:
            for run in of_model:
                run.model += _suffix(run, keys, of_model)
            renamed += of_model
    for of_model in grouped(runs, lambda run: run.model):
        # Before and after a change of code, a model and its settings are the same.
        if any(len({run.given_as[1] for run in group}) > 1 for group in grouped(of_model, lambda run: run.task)):
            for run in of_model:
                run.model += f" ({run.given_as[1]})"
            renamed += of_model
    return renamed


def distinct_runs(runs: Sequence[Run], findings: list[Finding]) -> tuple[list[Run], list[Run]]:
    """One run for each model and task, renamed where settings differ; and the runs that those supersede."""
    if renamed := _named_apart(runs):
        message = "Runs of one model on one task are kept as different systems, named by what differs."
        findings.append(warning("log-runs-named-apart", message, [run.label for run in renamed]))
    ordered = [sorted(group, key=_merit) for group in grouped(runs, lambda run: (run.model, run.task))]
    kept, superseded = [group[-1] for group in ordered], [run for group in ordered for run in group[:-1]]
    if superseded:
        message = (
            f"Left out {pluralize(len(superseded), 'repeated run')}. Of a model's runs on one task, the finished one "
            "with most items is used, and of those the latest. To use another, give only its file."
        )
        findings.append(warning("log-runs-superseded", message, [run.source for run in superseded]))
    by_task = grouped(kept, lambda run: run.task)
    if unlike := [group[0].task for group in by_task if len({run.settings.get("shots") for run in group} - {None}) > 1]:
        message = "Models were given different numbers of examples (shots) on one task, which may explain a gap."
        findings.append(warning("log-shots-differ", message, unlike))
    return kept, superseded


def _merit(run: Run) -> tuple[bool, int, str, str]:
    return run.finished, len(run.items), run.when, run.source


def _differing(runs: Sequence[Run]) -> set[str]:
    keys = {key for run in runs for key in run.settings if len({other.settings.get(key) for other in runs}) > 1}
    # A step that a plan gains shows in the step's own settings, which may be enough to tell the runs apart.
    systems = [len({tuple(map(run.settings.get, some)) for run in runs}) for some in (keys, keys - {"plan"})]
    return keys - {"plan"} if systems[0] == systems[1] else keys


def _ask_other_questions(runs: Sequence[Run]) -> bool:
    asked = [set(run.questions.values()) for run in runs if run.questions]
    return len(asked) > 1 and not set.intersection(*asked)


def _suffix(run: Run, keys: set[str], rivals: Sequence[Run]) -> str:
    values = {key: {other.settings[key] for other in rivals if key in other.settings} for key in sorted(keys)}
    return f" ({', '.join(f'{key}={brief(run.settings.get(key, _UNSET), values[key])}' for key in values)})"


def brief(text: str, rivals: Collection[str]) -> str:
    """A long text, such as a prompt, from the word where its rivals part from it."""
    if len(text) <= _SETTING_CHARACTERS:
        return text
    shared = sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*rivals, strict=False)))
    start = text.rfind(" ", 0, shared) + 1 if len(rivals) > 1 else 0
    part = slice(start, start + _SETTING_CHARACTERS)
    shown = "…" * bool(start) + text[part] + "…" * (len(text) > part.stop)
    return shown if sum(rival[part] == text[part] for rival in rivals) < 2 else f"{shown} {digest(text)[:6]}"


def align_items(runs: Sequence[Run], findings: list[Finding]) -> None:
    """Where one id stands for different questions in a task, name that task's items by their content."""
    tasks = []
    for of_task in grouped(runs, lambda run: run.task):
        first: dict[str, str] = {}
        if all(first.setdefault(item, text) == text for run in of_task for item, text in run.questions.items()):
            continue
        tasks.append(of_task[0].task)
        is_unique = all(len(set(run.questions.values())) == len(run.questions) for run in of_task)
        for run in of_task:
            names = {item: text[:16] if is_unique else f"{item}#{text[:8]}" for item, text in run.questions.items()}
            run.rename_items(names)
    if tasks:
        message = (
            f"In {pluralize(len(tasks), 'task')}, one id stands for different questions in different runs. "
            "Items there are paired only where their content is the same."
        )
        findings.append(warning("log-items-differ", message, tasks))


def is_loss(runs: Sequence[Run], metric: str) -> bool | None:
    stated = next((run.lower_is_better[metric] for run in runs if metric in run.lower_is_better), None)
    return stated if stated is not None or not _LOSS.search(metric.lower()) else True


def choose(
    runs: Sequence[Run], options: Mapping[str, str | None], varying: Collection[str], findings: list[Finding]
) -> dict[str, list[ScoreKey]]:
    """The keys to read, by task."""
    tasks = {group[0].task: group for group in grouped(runs, lambda run: run.task)}
    keys = {task: list(dict.fromkeys(key for run in group for key in run.keys)) for task, group in tasks.items()}
    # What was asked for comes first, so that no default rules it out.
    for part in sorted(ScoreKey._fields, key=lambda part: options[part] is None):
        values = {task: list(dict.fromkeys(getattr(key, part) for key in keys[task])) for task in keys if keys[task]}
        if (asked := options[part]) is not None:
            picked = _asked(part, asked, values, tasks)
        else:
            picked = _defaults(part, values, keys, tasks, part in varying)
            findings += _told(part, values, picked, part in varying)
        keys = {task: [key for key in keys[task] if getattr(key, part) in picked.get(task, ())] for task in keys}
    for task, group in tasks.items():
        for metric in {key.metric for key in keys[task]}:
            if len({run.lower_is_better.get(metric) for run in group} - {None}) > 1:
                raise InputError(
                    f"Lower {metric} is better in some logs and higher in others, as after a change of the harness's "
                    "version, so the scores do not compare. Score all runs alike, or choose another --metric."
                )
    losses = {task for task in keys if any(is_loss(tasks[task], key.metric) for key in keys[task])}
    if losses and any(keys[task] for task in keys.keys() - losses):
        message = (
            f"Left out {pluralize(len(losses), 'task')} on which lower is better, since higher is better on the rest. "
            "Choose with --metric."
        )
        findings.append(warning("log-directions-differ", message, sorted(losses)))
        keys |= {task: [] for task in losses}
    return keys


def _asked(
    part: str, asked: str, values: Mapping[str, list[str]], tasks: Mapping[str, list[Run]]
) -> dict[str, list[str]]:
    picked = {}
    for task, present in values.items():
        aliases = [run.aliases.get(asked) for run in tasks[task] if part == "metric"]
        picked[task] = [value for value in (asked, *aliases) if value in present][:1]
    if not any(picked.values()):
        known = list(dict.fromkeys(value for present in values.values() for value in present))
        raise InputError(
            f"The logs have no {part} {asked!r} (--{part}).{did_you_mean(asked, known)} Choose from "
            f"{join_names(known, 30)}."
        )
    # A task that has no filters or splits has nothing to choose from, and stays.
    return {task: picked[task] or ([NONE] if values[task] == [NONE] else []) for task in values}


def _defaults(
    part: str,
    values: Mapping[str, list[str]],
    keys: Mapping[str, list[ScoreKey]],
    tasks: Mapping[str, list[Run]],
    keep_all: bool,
) -> dict[str, list[str]]:
    spread = Counter(value for present in values.values() for value in present)
    usual, picked = _USUAL[part], {}
    for task, present in values.items():
        runs, allowed = tasks[task], set(keys[task])
        sampled = Counter(value for run in runs for value in {getattr(k, part) for k in allowed & run.scores.keys()})
        known = Counter(value for run in runs for value in {getattr(k, part) for k in allowed & set(run.keys)})
        loss = {value: part == "metric" and bool(is_loss(runs, value)) for value in present}
        leading = Counter(getattr(run.headline, part) for run in runs if run.headline)
        # Where the headline has no score for each item, the scores that it is made from come next.
        behind = Counter(getattr(run.made_from.get(run.headline), part, None) for run in runs if run.headline)
        merits = {
            value: (
                not sampled[value],
                -known[value],
                -leading[value],
                -behind[value],
                loss[value],
                part == "metric" and spread[value] < len(values),
                usual.index(value) if value in usual else len(usual),
            )
            for value in present
        }
        best = min(present, key=merits.__getitem__)
        alike = [value for value in present if loss[value] == loss[best] and (sampled[value] or not sampled)]
        picked[task] = alike if keep_all else [best]
    return picked


def _told(part: str, values: Mapping[str, list[str]], picked: Mapping[str, list[str]], keep_all: bool) -> list[Finding]:
    used = list(dict.fromkeys(value for chosen in picked.values() for value in chosen))
    others = list(dict.fromkeys(value for task in values for value in values[task] if value not in picked[task]))
    details = {"used": used, "others": others}
    rest = f" The logs also have {join_names(others, 12)}; choose with --{part}." if others else ""
    if len(set(used) - {NONE}) > 1 and not keep_all:
        examples = tuple(f"{task}: {chosen[0]}" for task, chosen in picked.items())[:5]
        message = f"Tasks are read with different {part}s: {join_names(used)}.{rest}"
        return [Finding(f"log-{part}s-differ", message, "warning", details, examples)]
    return (
        [Finding(f"log-{part}-chosen", f"Read the {part} {join_names(used)}.{rest}", "info", details)] if others else []
    )
