"""A saved model's two files, and their checksum. docs/saved-models.md describes the format."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from likewise.errors import InputError
from likewise.tables.writing import check_writable, write_json_file, writing

FORMAT = 1
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"


def model_paths(folder: Path | None) -> list[Path]:
    """What --save will write, so that no other file of the job takes its place."""
    return [folder, folder / DESCRIPTION, folder / WEIGHTS] if folder else []


def write_folder(folder: Path, description: dict[str, Any], weights: bytes) -> None:
    """The weights wait under their checksum until the description names it, so a kill leaves one model whole."""
    check_model_folder(folder)
    description = {"format": FORMAT, **description}
    description["checksum"] = _checksum(description, weights)
    folder.mkdir(exist_ok=True)
    waiting = _waiting_weights(folder, description)
    with writing(waiting, vouched=True) as draft:
        draft.write_bytes(weights)
    write_json_file(description, folder / DESCRIPTION, vouched=True)
    with suppress(OSError):  # the model opens from the waiting weights too
        waiting.replace(folder / WEIGHTS)
        for stale in folder.glob(".weights-*"):
            stale.unlink()


def _waiting_weights(folder: Path, description: dict[str, Any]) -> Path:
    return folder / f".weights-{hashlib.sha256(ascii(description.get('checksum')).encode()).hexdigest()[:16]}"


def read_folder(folder: Path) -> tuple[dict[str, Any], bytes]:
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        version = description["format"]
        waiting = _waiting_weights(folder, description)
        weights = (waiting if waiting.exists() else folder / WEIGHTS).read_bytes() if version == FORMAT else b""
    except OSError as error:
        raise InputError(
            f"{folder} is not a whole saved model: {error.strerror}, {error.filename}. Make one with label --save."
        ) from error
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{folder / DESCRIPTION} is damaged. Save the model again, in a new folder.") from error
    if version != FORMAT:
        raise InputError(
            f"{folder} is in format {version!r}, and this likewise reads format {FORMAT}. Upgrade likewise."
        )
    if description.pop("checksum", None) != _checksum(description, weights):
        raise InputError(
            f"{folder} is damaged: its files do not match their checksum. Save the model again, in a new folder."
        )
    return description, weights


def _checksum(description: dict[str, Any], weights: bytes) -> str:
    """The encoders are left out, so that a folder's path may be edited; the probe checks them."""
    stated = {key: value for key, value in description.items() if key != "encoders"}
    return hashlib.sha256(json.dumps(stated, sort_keys=True).encode() + weights).hexdigest()


def check_model_folder(folder: Path) -> None:
    """It must be new, empty, or hold a model that is as likewise wrote it."""
    check_writable(folder / DESCRIPTION if folder.is_dir() else folder)
    if folder.is_file() or any(folder.glob("[!.]*")):
        try:
            read_folder(folder)
        except InputError as error:
            raise InputError(
                f"{folder} exists and is not a saved model, or has been changed. Give --save a new folder."
            ) from error
