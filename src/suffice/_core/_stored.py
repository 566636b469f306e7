"""Files that users keep: JSON with a kind and a format number, checked when it is read."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from suffice._base._errors import InputError
from suffice._base._files import PathLike

_MOST_BYTES = 256 * 2**20


class Stored(BaseModel):
    """A part of a stored file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


M = TypeVar("M", bound=BaseModel)


def digest_of(values: Any) -> str:
    """SHA-256 of JSON values, whatever their spacing and the order of their keys."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def read_document(path: PathLike, kind: str, newest_format: int) -> dict[str, Any]:
    """The JSON of a stored file, if it is of this kind and not from a later release."""
    name = os.fspath(path)
    try:
        with Path(path).open("rb") as stream:
            content = stream.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise InputError(f"{name} is past the limit of {_MOST_BYTES // 2**20} MiB for a {kind}. Check the path.")
        document = json.loads(content)
    except OSError as error:
        raise InputError(f"Cannot read the {kind} {name}: {error.strerror}. Check the path.") from error
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not a {kind}: it is not whole, valid JSON. Check the path.") from error
    check_format(name, document, kind, newest_format)
    return dict(document)


def check_format(name: str, document: Any, kind: str, newest_format: int) -> None:
    found = document.get("kind") if isinstance(document, Mapping) else None
    if found != kind:
        held = f"a result of {found}, as --json prints it" if isinstance(found, str) else "other JSON"
        raise InputError(f"{name} is not a {kind}: it holds {held}. Give the file that -o wrote.")
    number = document.get("format")
    if type(number) is not int or number < 1:
        raise InputError(f"{name} is damaged: it has no format number. Make the {kind} again.")
    if number > newest_format:
        raise InputError(
            f"{name} has format {number}, which is newer than this release reads ({newest_format}). Upgrade Suffice."
        )


def validated(model: type[M], name: str, document: Mapping[str, Any]) -> M:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the top level"
        raise InputError(f"{name} is damaged at {where}: {first['msg']}. Restore it or make it again.") from None
