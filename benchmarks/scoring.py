"""The local LLM's scoring against Ollama on the same prompts and weights, and against the multiply's peak."""

import json
import time
import urllib.request
from pathlib import Path

import numpy as np
import torch

from benchmarks.protocol import arguments, installed, read_rows, report
from likewise.llms.local.llm import LocalLLM
from likewise.llms.protocol import Choice
from likewise.options import LOCAL_LLM
from likewise.runtime.cache import Cache
from likewise.runtime.hardware import find_hardware
from likewise.runtime.hub import find_model
from likewise.runtime.linear import Linear
from likewise.runtime.loading import load_model, load_tokenizer
from tests.real_servers import ollama

LABELS, CUE = ("negative", "neutral", "positive"), "\nLabel:"
ROWS_PER_PROMPT = 64


def sentiment_choices(data: Path, count: int) -> list[Choice]:
    """Groups of rows that share nine demonstrations, as `auto` forms them."""
    rows = read_rows(data / "sentiment/target-dynasent.jsonl")
    choices = []
    for start in range(0, count, ROWS_PER_PROMPT):
        some = [rows[(start + i) % len(rows)] for i in range(ROWS_PER_PROMPT + 9)]
        context = "".join(f"Text: {row['text']}{CUE} {row['label']}\n\n" for row in some[ROWS_PER_PROMPT:])
        texts = tuple(f"Text: {row['text']}" for row in some[:ROWS_PER_PROMPT])
        choices.append(Choice(context, texts, LABELS, CUE, False, False))
    return choices


def prompts_of(choices: list[Choice]) -> list[str]:
    return [choice.context + row + CUE for choice in choices for row in choice.rows]


def plain_scores(files, hardware):
    """Transformers' own forward pass on padded batches of 32."""
    tokenizer, model = load_tokenizer(files), load_model(files, "CausalLM", hardware)
    tokenizer.padding_side, firsts = "left", [tokenizer.encode(f" {label}")[0] for label in LABELS]

    @torch.inference_mode()
    def scores(choices):
        prompts, found = prompts_of(choices), []
        for start in range(0, len(prompts), 32):
            tokens = tokenizer(prompts[start : start + 32], padding=True, return_tensors="pt").to(hardware.device)
            logits = model(**tokens, logits_to_keep=1, use_cache=False).logits[:, -1]
            found.append(logits.float().log_softmax(-1)[:, firsts])
        return torch.cat(found).cpu().numpy()

    return scores


def first_token(address: str, model: str, prompt: str) -> dict:
    """Ollama keeps the last prompt's keys and values, so a shared prefix is computed once."""
    settings = {"num_predict": 1, "temperature": 0, "num_thread": torch.get_num_threads(), "num_ctx": 1024}
    body = {"model": model, "prompt": prompt, "raw": True, "stream": False, "options": settings}
    request = json.dumps(body | {"logprobs": True, "top_logprobs": 20}).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return json.load(opener.open(address.removesuffix("/v1") + "/api/generate", request))


def peak_seconds(model, hardware) -> float:
    """What one token costs at the best rate that the multiply reaches on each of a layer's shapes."""
    total = 0.0
    layer = model.model.layers[0]
    for linear in (module for module in layer.modules() if isinstance(module, Linear)):
        x, timings = torch.randn(hardware.block_tokens, linear.weight.shape[1]).to(hardware.dtype), []
        for _ in range(20):
            start = time.perf_counter()
            linear(x)
            timings.append(time.perf_counter() - start)
        total += min(timings) / len(x)
    return total * len(model.model.layers)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--llm", default=LOCAL_LLM)
    parser.add_argument("--rows", type=int, default=64)
    given = parser.parse_args()
    choices, hardware = sentiment_choices(given.data, given.rows), find_hardware("cpu")
    llm = LocalLLM(find_model(given.llm), hardware, Cache(False))
    ours = [int(np.argmax(answer.scores)) for answers in llm.choose(choices) for answer in answers]
    seconds, tokens = llm.usage.seconds, llm.usage.prompt_tokens
    share = tokens * peak_seconds(llm.runner.model, hardware) / seconds
    report("likewise", seconds=seconds, tokens=tokens, share_of_peak=share)
    if not installed("ollama"):
        return
    with ollama(given.llm) as (address, model):
        first_token(address, model, "Warm up")
        start = time.perf_counter()
        replies = [first_token(address, model, prompt) for prompt in prompts_of(choices)]
        taken = time.perf_counter() - start
    tops = [[top["token"].strip() for top in reply["logprobs"][0]["top_logprobs"]] for reply in replies]
    same = [next((t for t in top if t in LABELS), None) == LABELS[i] for top, i in zip(tops, ours, strict=True)]
    report("Ollama", seconds=taken, ratio=taken / seconds, same_answers=float(np.mean(same)))


if __name__ == "__main__":
    main()
