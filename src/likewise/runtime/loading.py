"""Load transformers models, and decide how each can be run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import torch

from likewise.errors import InputError
from likewise.llms.protocol import Usage
from likewise.runtime.clock import start_up
from likewise.runtime.hardware import OUT_OF_MEMORY, Hardware
from likewise.runtime.hub import ModelFiles
from likewise.runtime.linear import speed_up

if TYPE_CHECKING:
    from likewise.llms.local.packed import PackedRunner
    from likewise.llms.local.plain import PlainRunner

Runner: TypeAlias = "PackedRunner | PlainRunner"
LLM_ENDINGS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration", "WithLMHeadModel")


def check_is_llm(files: ModelFiles) -> None:
    kinds = files.json("config.json").get("architectures") or []
    if kinds and not any(kind.endswith(LLM_ENDINGS) for kind in kinds):
        raise InputError(f"{files.name!r} is a {kinds[0]}, which writes no text. Try --llm local.")


@contextmanager
def loading(files: ModelFiles) -> Iterator[None]:
    """Keep transformers quiet while it loads, and turn its failures into advice."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # each file format fails in its own way
        raise unreadable(files, error) from error
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def unreadable(files: ModelFiles, error: Exception) -> InputError:
    if isinstance(error, torch.OutOfMemoryError):
        return InputError(f"Cannot load {files.name!r}. {OUT_OF_MEMORY}")
    cause = str(error).strip().partition("\n")[0]
    return InputError(
        f"Cannot load {files.name!r} from {files.folder}: {cause} Fetch it again or choose another model."
    )


@start_up()
def load_tokenizer(files: ModelFiles) -> Any:
    from transformers import AutoTokenizer

    with loading(files):
        # Lengths are checked against the model's window by the caller.
        return AutoTokenizer.from_pretrained(files.folder, trust_remote_code=False, model_max_length=10**9)


@start_up()
def load_model(files: ModelFiles, kind: str, hardware: Hardware, **settings: Any) -> Any:
    """`kind` completes a class name: AutoModelFor<kind>."""
    import transformers

    with loading(files):
        loader = getattr(transformers, f"AutoModelFor{kind}")
        model = loader.from_pretrained(files.folder, dtype=hardware.dtype, trust_remote_code=False, **settings)
        return model.to(hardware.device).eval()


@start_up()
def load_runner(files: ModelFiles, hardware: Hardware, usage: Usage) -> Runner:
    from likewise.llms.local.plain import PlainRunner

    two_part = files.json("config.json").get("is_encoder_decoder")
    model = load_model(files, "Seq2SeqLM" if two_part else "CausalLM", hardware)
    if two_part:
        return PlainRunner(model, hardware, usage)
    with loading(files):
        return _packed(model, hardware, usage) or PlainRunner(model, hardware, usage)


@torch.inference_mode()
def _packed(model: Any, hardware: Hardware, usage: Usage) -> "PackedRunner | None":
    """A packed runner, if on a trial it scores as the model's own forward pass does."""
    from likewise.llms.local.packed import PackedRunner
    from likewise.llms.local.plain import PlainRunner

    config = model.config
    windowed = getattr(config, "sliding_window", None) or getattr(config, "attention_chunk_size", None)
    if windowed or set(getattr(config, "layer_types", None) or []) - {"full_attention"}:
        return None
    tokens = np.random.default_rng(0).integers(min(1000, config.get_text_config().vocab_size), size=(3, 8)).tolist()
    trial = [(tokens[0] + tokens[1][:3], tokens[1][3:]), (tokens[0] + tokens[2][:3], tokens[2][3:])]
    expected = PlainRunner(model, hardware, Usage()).score(trial)
    usual = config._attn_implementation
    try:
        runner = PackedRunner(model, hardware, Usage())
        gap = np.abs(np.subtract(runner.score(trial), expected)).mean()
    except torch.OutOfMemoryError:
        raise
    except (NotImplementedError, TypeError, KeyError, ValueError, IndexError, RuntimeError):
        gap = np.inf
    if not gap < (0.2 if hardware.dtype.itemsize == 2 else 1e-3):
        model.set_attn_implementation(usual)
        return None
    speed_up(model)
    runner.usage = usage
    return runner
