"""On a GPU: the encoder, the local LLM and a large `label` job, each against its plain peer on the same device.

The encoder's and the LLM's answers are also held against the CPU's in float32.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from benchmarks.processes import LIKEWISE, timed, write_rows
from benchmarks.protocol import Split, arguments, report
from benchmarks.random_models import random_encoder, random_llm
from benchmarks.scoring import ROWS_PER_PROMPT, plain_scores, prompts_of, sentiment_choices
from likewise.encoders.encoder import Encoder
from likewise.llms.local.llm import LocalLLM
from likewise.llms.protocol import Choice
from likewise.options import DEFAULT_ENCODER, LOCAL_LLM
from likewise.runtime.cache import Cache
from likewise.runtime.hardware import Hardware, find_hardware
from likewise.runtime.hub import find_model

CPU = Hardware(torch.device("cpu"), torch.float32)
CHECKED_TEXTS = 200  # against the CPU


def rate(work: Callable[[list], Any], entries: list) -> tuple[float, Any, list]:
    """Entries a second after a warm-up on a fifth of them, the result, and the entries that it is of.

    Each `work` returns NumPy arrays, so the device has finished when it does.
    """
    warm = max(1, len(entries) // 5)
    work(entries[:warm])
    start = time.perf_counter()
    result = work(entries[warm:])
    return (len(entries) - warm) / (time.perf_counter() - start), result, entries[warm:]


def encoding(name: str, texts: list[str], hardware: Hardware) -> None:
    files = find_model(name)
    ours, encoded, rest = rate(Encoder(files, hardware, Cache(False)).encode, texts)
    plain = SentenceTransformer(str(files.folder), device=str(hardware.device))
    usual = rate(plain.encode, texts)[0]
    plain.bfloat16()
    tuned = rate(lambda some: plain.encode(some, batch_size=512), texts)[0]
    exact = Encoder(files, CPU, Cache(False)).encode(rest[:CHECKED_TEXTS]).vectors
    gap = f"{1 - (encoded.vectors[:CHECKED_TEXTS] * exact).sum(1).min():.1e}"
    figures = {"likewise": ours, "defaults": usual, "bfloat16": tuned, "ratio": ours / max(usual, tuned)}
    report("encoder, rows a second", **figures, largest_cosine_distance=gap)


def scoring(name: str, choices: list[Choice], hardware: Hardware) -> None:
    def scores(llm: LocalLLM, some: list[Choice]) -> np.ndarray:
        return np.array([answer.scores for answers in llm.choose(some) for answer in answers])

    files = find_model(name)
    llm, peer = LocalLLM(files, hardware, Cache(False)), plain_scores(files, hardware)
    ours, found, rest = rate(lambda some: scores(llm, some), choices)
    plain, theirs, _ = rate(peer, choices)
    with hardware.quick_attention():
        tuned = rate(peer, choices)[0]
    exact = scores(LocalLLM(files, CPU, Cache(False)), rest[:1])
    rates = {"likewise": ours, "plain": plain, "plain_without_cudnn": tuned}
    report(
        "LLM, rows a second",
        **{side: prompts * ROWS_PER_PROMPT for side, prompts in rates.items()},
        ratio=ours / max(plain, tuned),
        gap=float(np.abs(found[: len(exact)] - exact).mean()),
        plain_gap=float(np.abs(theirs[: len(exact)] - exact).mean()),
    )


def labelling(name: str, table: list[dict], hardware: Hardware, folder: Path) -> None:
    """Whole processes, from an empty cache."""
    file, output = write_rows(folder / "table.jsonl", table), folder / "labelled.jsonl"
    hardware.free_memory()
    command = [*LIKEWISE, "label", file, "-o", output, "--encoder", name, "--device", str(hardware.device)]
    ours = timed(command, LIKEWISE_CACHE_DIR=str(folder / "cache"))["seconds"]
    report("label", rows=len(table), seconds=ours)
    hidden = {"CUDA_VISIBLE_DEVICES": ""} if hardware.on_cpu else {}
    theirs = timed([sys.executable, "-m", "benchmarks.plain_script", file, output, name], **hidden)["seconds"]
    report("plain script", rows=len(table), seconds=theirs, ratio=theirs / ours)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--parts", default="encoder,llm,label")
    parser.add_argument("--device", default="cuda", help="cpu tries the benchmark out")
    parser.add_argument("--random", choices=["real", "tiny"], help="random weights in these shapes, with no download")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument("--llm", default=LOCAL_LLM)
    parser.add_argument("--rows", type=int, default=200_000, help="for the encoder and for label")
    parser.add_argument("--llm-rows", type=int, default=2560)
    given = parser.parse_args()
    parts, hardware, split = given.parts.split(","), find_hardware(given.device), Split.of(given.data / "banking77")
    device = torch.cuda.get_device_name(hardware.device) if hardware.device.type == "cuda" else given.device
    report("device", model=device, dtype=str(hardware.dtype), torch=str(torch.__version__), random=given.random)

    copies = (f"{row['text']} {copy}" for copy in count() for row in split.train + split.test)
    table = split.table[: split.kept] + [{"text": text, "label": None} for text in islice(copies, given.rows)]
    table, tiny = table[: given.rows], given.random == "tiny"
    texts = [row["text"] for row in table]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        encoder = str(random_encoder(folder, texts, tiny)) if given.random else given.encoder
        if "encoder" in parts:
            encoding(encoder, texts, hardware)
        if "llm" in parts:
            choices = sentiment_choices(given.data, max(given.llm_rows, 2 * ROWS_PER_PROMPT))
            scoring(
                str(random_llm(folder, prompts_of(choices), tiny)) if given.random else given.llm, choices, hardware
            )
        if "label" in parts:
            labelling(encoder, table, hardware, folder)


if __name__ == "__main__":
    main()
