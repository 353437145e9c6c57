"""Decide how a local model is run."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import torch

from likewise.errors import InputError
from likewise.llms.protocol import Usage
from likewise.runtime.clock import start_up
from likewise.runtime.hardware import Hardware
from likewise.runtime.hub import ModelFiles
from likewise.runtime.linear import speed_up
from likewise.runtime.loading import load_model, loading

if TYPE_CHECKING:
    from likewise.llms.local.packed import PackedRunner
    from likewise.llms.local.plain import PlainRunner

Runner: TypeAlias = "PackedRunner | PlainRunner"
LLM_ENDINGS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration", "WithLMHeadModel")


def check_is_llm(files: ModelFiles) -> None:
    kinds = files.json("config.json").get("architectures") or []
    if kinds and not any(kind.endswith(LLM_ENDINGS) for kind in kinds):
        raise InputError(f"{files.name!r} is a {kinds[0]}, which writes no text. Try --llm local.")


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
