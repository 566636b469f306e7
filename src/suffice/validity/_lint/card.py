"""Facts that results cannot show, declared in a short TOML file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from suffice._base._errors import InputError, did_you_mean
from suffice._base._format import join_names, number, pluralize, quoted
from suffice._base._toml import parse_toml, toml_text
from suffice.validity._lint.result import CheckOutcome, judged, unchecked

_MOST_BYTES = 2**20
_MOST_MODALITIES = 2
_OPEN = re.compile(
    r"(mit|isc|zlib|unlicense|0bsd|bsd(-[23]-clause)?|apache|mpl|psf|[al]?gpl|cc0|cc-by(-sa)?|odbl|odc-by|"
    r"cdla-permissive|public-domain)(-?v?[\d.]+)?(-only|-or-later)?"
)
_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class BenchmarkCard(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    cost: _Amount | None = None
    budget: _Amount | None = None
    modalities: list[str] | None = None
    human_raters: bool | None = None
    standard_metric: bool | None = None
    licences: dict[str, str] | None = None
    fingerprint: str | None = None


def read_card(given: Any) -> BenchmarkCard:
    values = dict(given) if isinstance(given, Mapping) else {} if given is None else _from_file(given)
    if "licenses" in values and "licences" not in values:
        values["licences"] = values.pop("licenses")
    try:
        return BenchmarkCard.model_validate(values)
    except ValidationError as error:
        first, keys = error.errors()[0], list(BenchmarkCard.model_fields)
        key = str(first["loc"][0])
        if key not in keys:
            hint = did_you_mean(key, keys)
            raise InputError(f"--card has no key {quoted(key)}.{hint} There are: {join_names(keys, 10)}.") from None
        raise InputError(
            f"--card, key {quoted(key)}: {first['msg']}. See the card in docs/reference/lint.md."
        ) from None


def _from_file(path: Any) -> dict[str, Any]:
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) <= _MOST_BYTES:
            return parse_toml(toml_text(content))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"Cannot read --card {quoted(path)}: {str(error)[:200]}. Give a TOML file.") from error
    raise InputError(f"--card {quoted(path)} is past the limit of 1 MiB. Give the TOML file, not the table.")


def check_card(card: BenchmarkCard, fingerprint: str | None) -> list[CheckOutcome]:
    return [_cost(card), _modalities(card), _raters(card), _licences(card), _version(card, fingerprint)]


def _cost(card: BenchmarkCard) -> CheckOutcome:
    if card.cost is None or card.budget is None:
        return unchecked("costly", "cost and budget in a --card")
    message = f"One run costs {number(card.cost)}, against a budget of {number(card.budget)}."
    return judged("costly", card.cost > card.budget, card.cost, message, "Offer a smaller version: see small_subset.")


def _modalities(card: BenchmarkCard) -> CheckOutcome:
    if card.modalities is None:
        return unchecked("many-modalities", "modalities in a --card")
    count = len({name.lower() for name in card.modalities})
    message = f"A model must handle {pluralize(count, 'modality', 'modalities')}."
    remedy = "Report each modality apart, so that more models can take part."
    return judged("many-modalities", count > _MOST_MODALITIES, count, message, remedy)


def _raters(card: BenchmarkCard) -> CheckOutcome:
    if card.human_raters is None:
        return unchecked("human-raters", "human_raters in a --card")
    message = f"Scoring a model needs {'' if card.human_raters else 'no '}human raters."
    return judged(
        "human-raters", card.human_raters, None, message, "Add an automatic score, and check it against the raters."
    )


def _licences(card: BenchmarkCard) -> CheckOutcome:
    if card.licences is None:
        return unchecked("restricted-licences", "licences in a --card")
    closed = [
        f"{name} ({licence})"
        for name, licence in card.licences.items()
        if not _OPEN.fullmatch("-".join(licence.lower().split()))
    ]
    message = f"Licences that are not known to be open: {len(closed):,} of {len(card.licences):,}."
    remedy = "Replace those dependencies, or state who may run the benchmark."
    return judged("restricted-licences", closed, len(closed), message, remedy, closed)


def _version(card: BenchmarkCard, fingerprint: str | None) -> CheckOutcome:
    if card.fingerprint is None or fingerprint is None:
        needs = "fingerprint in a --card" if fingerprint else "scores for each item"
        return unchecked("items-changed", needs)
    changed = card.fingerprint.strip().lower().removeprefix("sha256:") != fingerprint.removeprefix("sha256:")
    message = f"The items' fingerprint {'differs from' if changed else 'matches'} the card's."
    remedy = "Check that the options are as before. If so, name a new version and do not compare scores across the two."
    return judged("items-changed", changed, None, message, remedy)
