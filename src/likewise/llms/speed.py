"""How long a model's work will take."""

import time

import torch

from likewise.llms.local.llm import LocalLLM
from likewise.llms.local.runners import count_weights
from likewise.llms.protocol import LLM, Usage
from likewise.runtime.hardware import Hardware
from likewise.runtime.hub import ModelFiles
from likewise.runtime.linear import Linear

# Assumed of a server, since nothing may be sent to measure it.
SECONDS_TO_FIRST_TOKEN, TOKENS_PER_SECOND = 0.5, 50
SHARE_OF_PEAK = 0.75  # that a whole forward pass reaches
LOCAL_LLM_WEIGHTS = 1.7e9
DECODING_COST = 3  # of a written token, against one that is read


def expected_seconds(llm: LLM, usage: Usage, concurrency: int) -> float:
    """For the work that `usage` counts."""
    if isinstance(llm, LocalLLM):
        return local_seconds(usage.prompt_tokens + DECODING_COST * usage.completion_tokens, llm.hardware, llm.files)
    return (usage.requests * SECONDS_TO_FIRST_TOKEN + usage.completion_tokens / TOKENS_PER_SECOND) / concurrency


def local_seconds(tokens: float, hardware: Hardware, files: ModelFiles | None = None) -> float:
    """For an LLM, by default that of --llm local."""
    return forward_seconds(tokens, _weights(files) if files else LOCAL_LLM_WEIGHTS, hardware)


def _weights(files: ModelFiles) -> float:
    """How many the model has. A dry run has not fetched them."""
    stored = sum(path.stat().st_size for path in files.folder.iterdir() if path.suffix in (".safetensors", ".bin"))
    config = files.json("config.json")
    width = 2 if "16" in str(config.get("dtype") or config.get("torch_dtype")) else 4
    return stored / width if stored else count_weights(files)


def forward_seconds(tokens: float, weights: float, hardware: Hardware) -> float:
    """For a model with so many weights, from a moment's timing of this machine's multiply."""
    x = torch.ones(hardware.block_tokens, 1024, dtype=hardware.dtype, device=hardware.device)
    layer, timings = Linear(x.new_ones(2048, 1024), None), []
    for _ in range(5):
        start = time.perf_counter()
        layer(x)[0, 0].item()
        timings.append(time.perf_counter() - start)
    return tokens * weights * min(timings) / (x.numel() * 2048) / SHARE_OF_PEAK
