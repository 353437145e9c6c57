"""Find a model's files: a folder, the local Hugging Face cache, or a download."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from likewise import progress
from likewise.errors import InputError
from likewise.runtime.clock import start_up

SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*", "runs/*", "original/*", "consolidated*"]


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    revision: str  # changes whenever the files do
    commit: str | None = None  # on the hub

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine finds its own copy."""
        return find_model, (self.name, self.commit) if self.commit else (str(self.folder.resolve()),)

    def json(self, name: str) -> Any:
        """The contents of one of the model's JSON files; empty if it has none of that name."""
        path = self.folder / name
        return json.loads(path.read_bytes()) if path.is_file() else {}


def find_model(name: str, commit: str | None = None) -> ModelFiles:
    """A model that is already on disk is used without any request to the hub."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file() and not (folder / "modules.json").is_file():
            raise InputError(f"The folder {name!r} holds no model: it has no config.json. Name the model's own folder.")
        files = sorted((str(p), p.stat().st_size, p.stat().st_mtime_ns) for p in folder.resolve().rglob("*"))
        return ModelFiles(name, folder, hashlib.sha256(repr(files).encode()).hexdigest())
    folder = _downloaded(name, commit) or _download(name, commit)
    return ModelFiles(name, folder, f"{name}@{folder.name}", folder.name)


def _downloaded(name: str, commit: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    for single in ("model.safetensors", "pytorch_model.bin"):
        for weights in (single, f"{single}.index.json"):
            try:
                found = try_to_load_from_cache(name, weights, revision=commit)
            except ValueError:  # not a hub name; the download says so
                return None
            if isinstance(found, str) and _is_whole(Path(found)):
                return Path(found).parent
    return None


def _is_whole(weights: Path) -> bool:
    """False after a download that was interrupted between files."""
    shards = json.loads(weights.read_bytes())["weight_map"].values() if weights.suffix == ".json" else []
    folder = weights.parent
    return all((folder / name).exists() for name in [*shards, "config.json"]) and any(folder.glob("tokenizer*"))


@start_up()
def _download(name: str, commit: str | None) -> Path:
    from huggingface_hub import snapshot_download

    progress.say(f"Fetching {name} from huggingface.co (once).")
    try:
        # The weights come last, so that their presence shows a finished download.
        for patterns in (SMALL_FILES, ["*.safetensors"], ["*pytorch_model*.bin"]):
            folder = Path(
                snapshot_download(name, revision=commit, allow_patterns=patterns, ignore_patterns=OTHER_RUNTIMES)
            )
            if patterns is not SMALL_FILES and any(folder.rglob(patterns[0])):
                return folder
    except Exception as error:  # the hub's client raises its own, its HTTP library's and the system's errors
        raise InputError(
            f"Cannot get the model {name!r}: it is not a folder here, and huggingface.co did not supply it "
            f"({type(error).__name__}). Check the name and the connection, or give a folder that holds the model."
        ) from error
    raise InputError(f"The model {name!r} has no safetensors or PyTorch weights. Choose another.")
