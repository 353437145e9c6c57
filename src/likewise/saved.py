"""A model to keep: a folder with model.json and weights.safetensors. docs/saved-models.md describes the format."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import numpy as tensors

from likewise import progress
from likewise.errors import InputError
from likewise.job.labels import LabelSet
from likewise.job.layout import Layout, expected_names
from likewise.job.output import count_rows, output_columns, row_predictions
from likewise.job.prepare import Job, chosen_rows
from likewise.methods.auto.auto import CHUNK_ROWS
from likewise.methods.auto.novelty import Novelty
from likewise.methods.auto.other import fit_novelty
from likewise.methods.guess import label_names
from likewise.methods.student import Student
from likewise.methods.tagger import Tagger
from likewise.models.cache import Cache
from likewise.models.encoder import Encoder, unit
from likewise.models.hardware import find_hardware
from likewise.models.hub import ModelFiles, find_model
from likewise.models.pairs import PairEncoder
from likewise.models.toolbox import Toolbox
from likewise.models.training import Network
from likewise.models.words import WordEncoder
from likewise.options import Options
from likewise.result import Result
from likewise.tables.files import check_writable, replacing, write_json_file
from likewise.tables.frames import to_table
from likewise.tables.table import as_text
from likewise.task import ENCODER, GIVEN, Item, Labelled, Prediction, Task

FORMAT = 1
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"
CHECK_EVERY, MOST_CHECKS = 10, 1000  # rows kept back to measure agreement
PROBE = "A short text, to tell this encoder from another."


@dataclass(frozen=True)
class SavedModel:
    """Gives a row the same label whatever rows come with it."""

    layout: Layout
    labels: LabelSet
    reader: Student | Tagger
    agreement: float | None = None  # with the table that it learnt from, on rows that it was not shown

    def predict(self, items: Sequence[Any]) -> list[Any]:
        """The label of each text or pair of texts; None for a blank one."""
        if isinstance(items, str):
            raise InputError("predict takes a list of texts, not one text. Put it in a list.")
        names = self.layout.texts if self.layout.kind == "pairs" else ("text",)
        rows = [dict(zip(names, item if len(names) > 1 else [item], strict=True)) for item in items]
        return replace(self, layout=replace(self.layout, texts=names)).label(rows).predicted if rows else []

    def label(
        self,
        data: Any,
        /,
        *,
        text: Any = None,
        pair: Any = None,
        where: Any = None,
        sheet: str | None = None,
        min_confidence: float = 0.0,
    ) -> Result:
        """As `likewise.label`, reading the columns that the model was made from unless told others."""
        options = Options(
            text=text, pair=pair, where=where, entities=self.layout.kind == "entities", min_confidence=min_confidence
        )
        table = to_table(data, "the table", [*self.layout.texts, *expected_names(options)], sheet)
        layout = self.layout
        if text or pair or (len(table.columns) == 1 and layout.kind != "pairs"):
            layout = Layout.of(table, options)
        if layout.kind != self.layout.kind:
            raise InputError(
                f"This model labels {self.layout.kind}. Name its columns with --{'pair' if text else 'text'}."
            )
        task = Task(layout.kind, self.labels.names, self.labels.descriptions)
        job = Job(
            table, layout, self.labels, task, layout.items(table), [None] * len(table), chosen_rows(table, options), {}
        )
        items = job.open_items()
        rows = row_predictions(job, dict(zip(items, self._read(items), strict=True)), min_confidence)
        return Result(
            {"rows": len(rows), "rows_to_label": len(items), **count_rows(job, rows)},
            data,
            table,
            output_columns(job, rows),
        )

    def _read(self, items: Sequence[Item]) -> list[Prediction]:
        if isinstance(self.reader, Tagger):
            return [reading.prediction(ENCODER) for reading in self.reader.read(items)]
        found: list[Prediction] = []
        with progress.bar("Labelling", len(items) if len(items) > CHUNK_ROWS else 0) as advance:
            for start in range(0, len(items), CHUNK_ROWS):
                found += self.reader.predict(items[start : start + CHUNK_ROWS])
                advance(min(CHUNK_ROWS, len(items) - start))
        return found

    def write(self, folder: Path) -> None:
        """The description comes last and names its weights by checksum, so a half-written model never opens."""
        arrays = {f"network.{name}": array for name, array in vars(self.reader.network).items()}
        if novelty := getattr(self.reader, "novelty", None):
            arrays |= {f"novelty.{name}": array for name, array in vars(novelty).items()}
        arrays["probe"] = _probe(self.reader)
        weights = tensors.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
        values = [value if isinstance(value, str | int | float) else as_text(value) for value in self.labels.values]
        description = {
            "format": FORMAT,
            **asdict(self.layout),
            "labels": values,
            "descriptions": self.labels.descriptions,
        }
        description |= {"other": values[-1] if novelty else None, "agreement": self.agreement}
        description["encoders"] = [
            {"name": files.name if files.commit else str(files.folder.resolve()), "revision": files.commit}
            for files in _files(self.reader)
        ]
        description["checksum"] = _checksum(description, weights)
        folder.mkdir(exist_ok=True)
        with replacing(folder / WEIGHTS) as draft:
            draft.write_bytes(weights)
        write_json_file(description, folder / DESCRIPTION)


def learn(job: Job, rows: Sequence[Prediction], tools: Toolbox) -> SavedModel:
    """From the examples and every row that has a label."""
    examples = zip(job.task.examples.items, job.task.examples.answers, strict=True)
    known = {item: row for item, row in zip(job.items, rows, strict=True) if item and row.answer is not None}
    known |= {item: Prediction(answer, 1.0, None, GIVEN) for item, answer in examples}
    guessed = [item for item, row in known.items() if row.decided_by != GIVEN]
    checks = guessed[CHECK_EVERY - 1 :: max(CHECK_EVERY, len(guessed) // MOST_CHECKS)]
    expected = [known.pop(item).answer for item in checks]
    if not known:
        raise InputError("No row has both a text and a label, so there is no model to save.")
    if job.layout.kind == "classes":
        names = label_names(job.task)
        known = {name: Prediction(label, 0.9) for name, label in zip(names.items, names.answers, strict=True)} | known
    reader: Student | Tagger
    if job.layout.kind == "entities":
        sure = [item for item in guessed if item in known]
        groups = [job.task.examples, Labelled(sure, [known[item].answer for item in sure]), job.task.source]
        reader = Tagger.fit(tools.word_encoder, groups, len(job.task.labels), tools.seed)
    else:
        encoder = tools.pair_encoder if job.layout.kind == "pairs" else tools.encoder
        reader = Student.fit(encoder, list(known), list(known.values()), len(job.task.labels), tools.seed)
        if job.task.other is not None:
            reader = replace(reader, novelty=fit_novelty(job.task, tools.encoder))
    model = SavedModel(job.layout, job.labels, reader)
    agreed = [row.answer == answer for row, answer in zip(model._read(checks), expected, strict=True)]
    return replace(model, agreement=sum(agreed) / len(agreed) if agreed else None)


def load(folder: str | os.PathLike[str], *, device: str | None = None, no_cache: bool = True) -> SavedModel:
    """Open a model that `label(save=...)` wrote. No code in the folder is run."""
    description, arrays = _read_folder(Path(folder))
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
        layout, LabelSet(description["labels"], description["descriptions"]), reader, description["agreement"]
    )


def _read_folder(folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        version = description["format"]
        weights = (folder / WEIGHTS).read_bytes() if version == FORMAT else b""
    except OSError as error:
        raise InputError(
            f"{folder} is not a whole saved model: {error.strerror}, {error.filename}. Make one with label --save."
        ) from error
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{folder / DESCRIPTION} is damaged. Save the model again.") from error
    if version != FORMAT:
        raise InputError(
            f"{folder} is in format {version!r}, and this likewise reads format {FORMAT}. Upgrade likewise."
        )
    if description.pop("checksum", None) != _checksum(description, weights):
        raise InputError(f"{folder} is damaged: its files do not match their checksum. Save the model again.")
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
    """It must be new, empty, or hold a model that may be replaced."""
    if not folder.is_dir():
        check_writable(folder)
    if folder.exists() and not (folder.is_dir() and {p.name for p in folder.iterdir()} <= {DESCRIPTION, WEIGHTS}):
        raise InputError(f"{folder} exists and is not a saved model. Give --save a new folder.")
