"""The paper's public data sets, from pinned addresses."""

import hashlib
import json
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
import pooch

from suffice._base._errors import InputError
from suffice._base._progress import progress

TOX21_URL = "https://deepchemdata.s3-us-west-1.amazonaws.com/datasets/tox21.csv.gz"
TOX21_SHA256 = "45d09792492ce049039dd24aa27b07fc79ce20c573187d4d90bcd178c0c0d360"
JARVIS_URL = (
    "https://raw.githubusercontent.com/usnistgov/jarvis_leaderboard/"
    "57afc55f94c8a6f4562f73a3173968cd4b2f83b1/jarvis_leaderboard"
)
JARVIS_SHA256 = "02f76fbf7c3c41ce39730ed6b9cf88d640ad776d106d6c2a1262f451fa9c0c02"
"""Of the joined table's values, to six digits: see `values_digest`."""
JARVIS_MODELS = (
    *("alignn_model", "atomgpt_model", "cfid", "cfid_chem", "cgcnn_model", "kgcnn_cgcnn", "kgcnn_coGN"),
    *("kgcnn_coNGN", "kgcnn_dimenetPP", "kgcnn_megnet", "kgcnn_schnet", "matminer_lgbm", "matminer_rf"),
    *("matminer_xgboost", "potnet"),
)
_QUANTITIES = ("formation_energy_peratom", "optb88vdw_bandgap", "mbj_bandgap")
_PREDICTIONS = "AI-SinglePropertyPrediction-formation_energy_peratom-dft_3d-test-mae.csv.zip"
_NOTHING_KEPT = "It was not kept. Try again later."


def tox21() -> bytes:
    """MoleculeNet's Tox21, as CSV."""
    path = _fetch(TOX21_URL, TOX21_SHA256)
    return pl.read_csv(path, infer_schema=False).write_csv().encode()


def jarvis() -> bytes:
    """The test split of JARVIS-Leaderboard's dft_3d with 15 models' formation energies, as CSV."""
    urls = [f"{JARVIS_URL}/benchmarks/AI/SinglePropertyPrediction/dft_3d_{name}.json.zip" for name in _QUANTITIES]
    urls += [f"{JARVIS_URL}/contributions/{model}/{_PREDICTIONS}" for model in JARVIS_MODELS]
    paths = [_fetch(url, None) for url in progress(urls, "Downloading JARVIS")]
    with suppress(zipfile.BadZipFile, LookupError, TypeError, ValueError, pl.exceptions.PolarsError):
        table = _joined(paths)
        if values_digest(table) == JARVIS_SHA256:
            return table.write_csv().encode()
    for path in paths:
        path.unlink()
    raise InputError(f"The data at {JARVIS_URL} does not have the expected checksum. {_NOTHING_KEPT}")


def values_digest(table: pl.DataFrame) -> str:
    cells = [[f"{cell + 0.0:.6g}" if isinstance(cell, int | float) else cell for cell in row] for row in table.rows()]
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()


def _fetch(url: str, sha256: str | None) -> Path:
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(url, sha256, path=pooch.os_cache("suffice")))
    except OSError as error:  # Errors of `requests` are among them.
        raise InputError(f"Cannot download {url}: {error}. Check the connection and the disk.") from error
    except ValueError as error:
        raise InputError(f"{url} does not have the expected checksum. {_NOTHING_KEPT}") from error


def _joined(paths: Sequence[Path]) -> pl.DataFrame:
    energies, gaps, mbj = (json.loads(_member(path, ".json")) for path in paths[: len(_QUANTITIES)])
    ids = sorted(energies["test"])
    mbj_of_any_split = {jid: gap for split in mbj.values() for jid, gap in split.items()}
    columns: dict[str, list[Any]] = {
        "jid": ids,
        "formation_energy": [float(energies["test"][jid]) for jid in ids],
        "band_gap": [float(gaps["test"][jid]) for jid in ids],
        "mbj_bandgap": [float(mbj_of_any_split[jid]) if jid in mbj_of_any_split else None for jid in ids],
        "mbj_in_test_split": [int(jid in mbj["test"]) for jid in ids],
    }
    for model, path in zip(JARVIS_MODELS, paths[len(_QUANTITIES) :], strict=True):
        # By name: some submissions have the target in their second column.
        submitted = pl.read_csv(_member(path, ".csv"), infer_schema=False).rename(str.strip)
        by_id = dict(submitted.select("id", "prediction").drop_nulls().rows())
        columns[f"fe_{model}"] = [float(by_id[jid]) for jid in ids]
    return pl.DataFrame(columns)


def _member(path: Path, ending: str) -> bytes:
    with zipfile.ZipFile(path) as archive:
        [name] = [name for name in archive.namelist() if name.endswith(ending) and not name.startswith("__MACOSX")]
        return archive.read(name)
