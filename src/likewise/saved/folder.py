"""From a saved model to what its files hold, and back."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors import numpy as tensors

from likewise.auto.distilled import Student
from likewise.auto.kinds import KINDS
from likewise.auto.novelty import Novelty
from likewise.auto.skimmer import Skimmer
from likewise.encoders.encoder import Encoder, unit
from likewise.errors import InputError
from likewise.job.layout import Layout
from likewise.job.taught import Taught
from likewise.options import PathName
from likewise.runtime.cache import Cache
from likewise.runtime.hardware import find_hardware
from likewise.runtime.hub import find_model
from likewise.runtime.training import Network
from likewise.saved.files import read_folder, write_folder
from likewise.saved.model import SavedModel
from likewise.tables.table import as_text
from likewise.targets.labels import LabelSet
from likewise.targets.registry import PAIRS, stored_target

PROBE = "A short text, to tell this encoder from another."


def write_model(model: SavedModel, folder: Path) -> None:
    student, layout = model.student, model.layout
    parts = {"network": vars(student.network), "novelty": vars(student.novelty) if student.novelty else {}}
    parts["skimmer"] = model.skimmer.arrays() if model.skimmer else {}
    arrays = {f"{part}.{name}": array for part, named in parts.items() for name, array in named.items()}
    arrays |= {
        "probe": _probe(student),
        "examples": np.array(sorted(model.taught.hashes if model.taught else []), np.int64),
    }
    values = [value if isinstance(value, str | int | float) else as_text(value) for value in model.labels.values]
    description: dict[str, Any] = {
        "kind": layout.kind,
        "texts": layout.texts,
        "label": layout.label,
        "paired": layout.paired,
        "labels": values,
    }
    description |= {"descriptions": model.labels.descriptions, "other": values[-1] if student.novelty else None}
    description["agreement"] = model.agreement
    description["encoders"] = [
        {"name": files.name if files.commit else str(files.folder.resolve()), "revision": files.commit}
        for files in (encoder.files for encoder in student.encoders)
    ]
    write_folder(folder, description, tensors.save({name: np.ascontiguousarray(one) for name, one in arrays.items()}))


def load(folder: PathName, *, device: str | None = None, no_cache: bool = True) -> SavedModel:
    """Open a model that `label(save=...)` wrote. No code in the folder is run."""
    stored, weights = read_folder(Path(folder).expanduser())
    arrays, files = tensors.load(weights), [find_model(one["name"], one["revision"]) for one in stored["encoders"]]
    layout = Layout(
        stored_target(stored["kind"]),
        tuple(stored["texts"]),
        stored["label"],
        stored.get("paired", stored["kind"] == PAIRS),
    )

    def part(prefix: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

    kind, novelty = KINDS[layout.target.name].student, Novelty(**part("novelty.")) if part("novelty.") else None
    student = kind(
        kind.open_encoders(files, find_hardware(device), Cache(not no_cache)), Network(**part("network.")), novelty
    )
    probe = _probe(student)
    if probe.size > arrays["probe"].size and isinstance(student.encoders[0], Encoder):
        student.encoders[0].use_last_layer_only()
        probe = _probe(student)
    if probe.shape != arrays["probe"].shape or probe @ arrays["probe"] < 0.99:
        raise InputError(
            f"The encoder {files[0].name!r} has changed since {folder} was saved. Restore it, or save the model again."
        )
    taught = Taught(frozenset(arrays["examples"].tolist())) if "examples" in arrays else None
    skimmer = Skimmer.of_arrays(student.encoders[0], **part("skimmer.")) if part("skimmer.") else None
    labels = LabelSet(stored["labels"], stored["descriptions"])
    return SavedModel(layout, labels, student, stored["agreement"], taught, skimmer)


def _probe(student: Student) -> np.ndarray:
    return unit(student.probe(PROBE).astype(np.float32).ravel())
