"""Find a model's files: a folder, the local Hugging Face cache, or a download."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from likewise import progress
from likewise.errors import InputError
from likewise.remarks import remark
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


def find_model(name: str, commit: str | None = None, *, weights: bool = True) -> ModelFiles:
    """A model that is already on disk is used without any request to the hub. Of another, `weights` may be left out."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file() and not (folder / "modules.json").is_file():
            raise InputError(f"The folder {name!r} holds no model: it has no config.json. Name the model's own folder.")
        files = sorted((str(p), p.stat().st_size, p.stat().st_mtime_ns) for p in folder.resolve().rglob("*"))
        return ModelFiles(name, folder, hashlib.sha256(repr(files).encode()).hexdigest())
    folder = _downloaded(name, commit) or _download(name, commit, weights)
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
def _download(name: str, commit: str | None, weights: bool) -> Path:
    from huggingface_hub import snapshot_download

    rest = " (once)." if weights else ": only its settings and tokenizer. A real run also fetches its weights."
    progress.say(f"Fetching {name} from huggingface.co{rest}")
    try:
        # The weights come last, so that their presence shows a finished download.
        for patterns in (SMALL_FILES, ["*.safetensors"], ["*pytorch_model*.bin"]):
            folder = Path(
                snapshot_download(name, revision=commit, allow_patterns=patterns, ignore_patterns=OTHER_RUNTIMES)
            )
            if not weights or (patterns is not SMALL_FILES and any(folder.rglob(patterns[0]))):
                return folder
    except Exception as error:  # the hub's client raises its own, its HTTP library's and the system's errors
        raise _unavailable(name, error) from error
    raise InputError(f"The model {name!r} has no safetensors or PyTorch weights. Choose another.")


def _unavailable(name: str, error: BaseException) -> InputError:
    from huggingface_hub.errors import GatedRepoError

    if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
        return InputError(
            f"The model {name!r} is gated. Accept its terms at https://huggingface.co/{name}, then log in with "
            "`hf auth login` or set HF_TOKEN."
        )
    return InputError(
        f"Cannot get the model {name!r}: it is not a folder here, and huggingface.co did not supply it "
        f"({type(error).__name__}). Check the name and the connection, or give a folder that holds the model."
    )


@start_up()
def complete_encoder(files: ModelFiles) -> None:
    """Fetch an encoder's pooling, prompts and last layers, which transformers leaves out of the cache that we share."""
    if files.commit and not _has_modules(files):
        try:
            _download_modules(files)
        except Exception as error:  # as in _download
            if files.json("modules.json"):
                raise _unavailable(files.name, error) from error
            remark(
                f"The copy of {files.name!r} here does not say how it pools its tokens, and huggingface.co cannot be "
                "asked. Their mean is used, which is wrong for some encoders. Run once with a connection to settle it."
            )
    if lacking := _lacking_modules(files):
        raise InputError(f"{files.folder} lacks the encoder's part {lacking[0]!r}. Copy or fetch the whole model.")


def _has_modules(files: ModelFiles) -> bool:
    """Whether they are all here, or the hub has said that there are none."""
    from huggingface_hub import try_to_load_from_cache

    if (files.folder / "modules.json").is_file():
        return not _lacking_modules(files)
    return try_to_load_from_cache(files.name, "modules.json", revision=files.commit) is not None


def _lacking_modules(files: ModelFiles) -> list[str]:
    """The folders of the modules that are not whole."""
    needs = {"Pooling": ["config.json"], "Dense": ["*.safetensors", "*.bin"]}
    return [
        module["path"]
        for module in files.json("modules.json")
        if (patterns := needs.get(module["type"].rpartition(".")[2]))
        and not any(any((files.folder / module["path"]).glob(pattern)) for pattern in patterns)
    ]


def _download_modules(files: ModelFiles) -> None:
    from huggingface_hub import hf_hub_download, snapshot_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        listed = hf_hub_download(files.name, "modules.json", revision=files.commit)
    except RemoteEntryNotFoundError:  # the hub's client notes this, so it is asked once
        return
    progress.say(f"Fetching the rest of {files.name} from huggingface.co (once).")
    parts = [f"{module['path']}/*" for module in json.loads(Path(listed).read_bytes()) if module["path"]]
    # The modules come last, so that their presence shows a finished download.
    for patterns, ignored in ((SMALL_FILES, ["*/*"]), (parts, [])):
        snapshot_download(files.name, revision=files.commit, allow_patterns=patterns, ignore_patterns=ignored)
