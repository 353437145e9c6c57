"""A model on disk: model.json and weights.safetensors. docs/saved-models.md describes the format."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import numpy as tensors

from likewise.auto.distilled import Student
from likewise.auto.head.tagger import Tagger
from likewise.auto.novelty import Novelty
from likewise.encoders.encoder import Encoder, unit
from likewise.encoders.pairs import PairEncoder
from likewise.encoders.words import WordEncoder
from likewise.errors import InputError
from likewise.job.layout import Layout
from likewise.job.taught import Taught
from likewise.runtime.cache import Cache
from likewise.runtime.hardware import find_hardware
from likewise.runtime.hub import ModelFiles, find_model
from likewise.runtime.training import Network
from likewise.saved.model import SavedModel
from likewise.tables.table import as_text
from likewise.tables.writing import check_writable, write_json_file, writing
from likewise.targets.labels import LabelSet

FORMAT = 1
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"
PROBE = "A short text, to tell this encoder from another."


def write_model(model: SavedModel, folder: Path) -> None:
    """The weights wait under their checksum until the description names it, so a kill leaves one model whole."""
    check_model_folder(folder)
    arrays = {f"network.{name}": array for name, array in vars(model.reader.network).items()}
    if novelty := getattr(model.reader, "novelty", None):
        arrays |= {f"novelty.{name}": array for name, array in vars(novelty).items()}
    arrays["probe"] = _probe(model.reader)
    arrays["examples"] = np.array(sorted(model.taught.hashes if model.taught else []), np.int64)
    weights = tensors.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    values = [value if isinstance(value, str | int | float) else as_text(value) for value in model.labels.values]
    description = {
        "format": FORMAT,
        **asdict(model.layout),
        "labels": values,
        "descriptions": model.labels.descriptions,
    }
    description |= {"other": values[-1] if novelty else None, "agreement": model.agreement}
    description["encoders"] = [
        {"name": files.name if files.commit else str(files.folder.resolve()), "revision": files.commit}
        for files in _files(model.reader)
    ]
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


def load(folder: str | os.PathLike[str], *, device: str | None = None, no_cache: bool = True) -> SavedModel:
    """Open a model that `label(save=...)` wrote. No code in the folder is run."""
    description, arrays = _read_folder(Path(folder).expanduser())
    hardware, layout = (
        find_hardware(device),
        Layout(description["kind"], tuple(description["texts"]), description["label"]),
    )
    files = [find_model(one["name"], one["revision"]) for one in description["encoders"]]

    def part(prefix: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

    reader: Student | Tagger
    if layout.kind == "entities":
        reader = Tagger(WordEncoder(files[0], hardware), Network(**part("network.")))
    else:
        encoder = Encoder(files[0], hardware, Cache(on_disk=not no_cache))
        novelty = Novelty(**part("novelty.")) if part("novelty.") else None
        reader = Student(
            PairEncoder(files[1], encoder) if layout.kind == "pairs" else encoder, Network(**part("network.")), novelty
        )
    probe = _probe(reader)
    if probe.shape != arrays["probe"].shape or probe @ arrays["probe"] < 0.99:
        raise InputError(
            f"The encoder {files[0].name!r} has changed since {folder} was saved. Restore it, or save the model again."
        )
    return SavedModel(
        layout,
        LabelSet(description["labels"], description["descriptions"]),
        reader,
        description["agreement"],
        Taught(frozenset(arrays["examples"].tolist())) if "examples" in arrays else None,
    )


def _read_folder(folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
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
    return description, tensors.load(weights)


def _checksum(description: dict[str, Any], weights: bytes) -> str:
    """The encoders are left out, so that a folder's path may be edited; the probe checks them."""
    stated = {key: value for key, value in description.items() if key != "encoders"}
    return hashlib.sha256(json.dumps(stated, sort_keys=True).encode() + weights).hexdigest()


def _files(reader: Student | Tagger) -> list[ModelFiles]:
    if isinstance(reader, Tagger):
        return [reader.words.files]
    return (
        [reader.encoder.encoder.files, reader.encoder.files]
        if isinstance(reader.encoder, PairEncoder)
        else [reader.encoder.files]
    )


def _probe(reader: Student | Tagger) -> np.ndarray:
    if isinstance(reader, Tagger):
        vector = next(iter(reader.words.encode([PROBE])))
    else:
        vector = (
            (reader.encoder.encoder if isinstance(reader.encoder, PairEncoder) else reader.encoder)
            .encode([PROBE])
            .layers
        )
    return unit(vector.astype(np.float32).ravel())


def check_model_folder(folder: Path) -> None:
    """It must be new, empty, or hold a model that is as likewise wrote it."""
    check_writable(folder / DESCRIPTION if folder.is_dir() else folder)
    if folder.is_file() or any(folder.glob("[!.]*")):
        try:
            _read_folder(folder)
        except InputError as error:
            raise InputError(
                f"{folder} exists and is not a saved model, or has been changed. Give --save a new folder."
            ) from error
