"""Decide how a local model is run."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import torch

from likewise.errors import InputError
from likewise.llms.protocol import Usage
from likewise.remarks import remark
from likewise.runtime.clock import start_up
from likewise.runtime.hardware import Hardware, is_out_of_memory
from likewise.runtime.hub import ModelFiles
from likewise.runtime.linear import speed_up
from likewise.runtime.loading import load_model, loading

if TYPE_CHECKING:
    from likewise.llms.local.forking import ForkingRunner
    from likewise.llms.local.packed import PackedRunner
    from likewise.llms.local.plain import PlainRunner

Runner: TypeAlias = "PackedRunner | ForkingRunner | PlainRunner"
LLM_ENDINGS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration", "WithLMHeadModel")


def check_is_llm(files: ModelFiles) -> None:
    kinds = files.json("config.json").get("architectures") or []
    if kinds and not any(kind.endswith(LLM_ENDINGS) for kind in kinds):
        raise InputError(f"{files.name!r} is a {kinds[0]}, which writes no text. Try --llm local.")


@start_up()
def count_weights(files: ModelFiles) -> int:
    """From the model's settings alone."""
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

    with loading(files), torch.device("meta"):
        config = AutoConfig.from_pretrained(files.folder, trust_remote_code=False)
        kind: Any = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        return kind.from_config(config, trust_remote_code=False).num_parameters()


@start_up()
def load_runner(files: ModelFiles, hardware: Hardware, usage: Usage) -> Runner:
    from likewise.llms.local.plain import PlainRunner

    two_part = files.json("config.json").get("is_encoder_decoder")
    model = load_model(files, "Seq2SeqLM" if two_part else "CausalLM", hardware)
    if two_part:
        return PlainRunner(model, hardware, usage)
    with loading(files), hardware.quick_attention():
        runner = _sharing_runner(model, hardware)
    if not runner:
        remark(f"{files.name} cannot share the start of its prompts, so it computes more than --dry-run counts.")
        return PlainRunner(model, hardware, usage)
    runner.usage = usage
    return runner


@torch.inference_mode()
def _sharing_runner(model: Any, hardware: Hardware) -> "PackedRunner | ForkingRunner | None":
    """The quickest runner that, on a trial, scores as the model's own forward pass does."""
    from likewise.llms.local.forking import ForkingRunner
    from likewise.llms.local.packed import PackedRunner
    from likewise.llms.local.plain import PlainRunner

    config = model.config.get_text_config()
    if getattr(config, "attn_logit_softcapping", None):  # the fused kernel leaves the cap out
        model.set_attn_implementation("eager")
    tokens = np.random.default_rng(0).integers(min(1000, config.vocab_size), size=(3, 8)).tolist()
    trial = [(tokens[0] + tokens[1][:3], tokens[1][3:]), (tokens[0] + tokens[2][:3], tokens[2][3:])]
    expected, usual = PlainRunner(model, hardware, Usage()).score(trial), config._attn_implementation

    def agrees(kind: Any) -> bool:
        try:
            gap = np.abs(np.subtract(kind(model, hardware, Usage()).score(trial), expected)).mean()
        except (TypeError, LookupError, ValueError, AttributeError, RuntimeError) as error:
            if is_out_of_memory(error):
                raise
            return False
        return gap < (0.2 if hardware.dtype.itemsize == 2 else 1e-3)

    if _only_attends(config):
        if agrees(PackedRunner):
            speed_up(model)
            return PackedRunner(model, hardware, Usage())
        model.set_attn_implementation(usual)
    return ForkingRunner(model, hardware, Usage()) if agrees(ForkingRunner) else None


def _only_attends(config: Any) -> bool:
    """Whether tokens meet only in full or sliding attention. A recurrent layer would mix a trie's branches."""
    kinds = getattr(config, "layer_types", None) or getattr(config, "layers_block_type", None) or []
    return set(kinds) <= {"full_attention", "sliding_attention"} and not getattr(config, "attention_chunk_size", None)
