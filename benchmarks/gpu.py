"""The GPU path against plain transformers on the same GPU, and its answers against the CPU's in float32."""

import time

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from benchmarks.protocol import arguments, read_rows, report
from benchmarks.scoring import plain_scores, sentiment_choices
from likewise.encoders.encoder import Encoder
from likewise.llms.local.llm import LocalLLM
from likewise.options import DEFAULT_ENCODER, LOCAL_LLM
from likewise.runtime.cache import Cache
from likewise.runtime.hardware import Hardware, find_hardware
from likewise.runtime.hub import find_model

CPU = Hardware(torch.device("cpu"), torch.float32)


def rate(work, rows):
    """Rows a second, after a warm-up on other rows, and the result."""
    warm, rest = rows[: len(rows) // 5], rows[len(rows) // 5 :]
    work(warm)
    start = time.perf_counter()
    result = work(rest)
    return len(rest) / (time.perf_counter() - start), result, rest


def encoding(name, texts):
    files = find_model(name)
    encoder, plain = Encoder(files, find_hardware("cuda"), Cache(False)), SentenceTransformer(str(files.folder))
    ours, encoded, rest = rate(encoder.encode, texts)
    usual = rate(plain.encode, texts)[0]
    tuned = rate(lambda some: plain.bfloat16().encode(some, batch_size=512), texts)[0]
    cosines = (encoded.vectors[:200] * Encoder(files, CPU, Cache(False)).encode(rest[:200]).vectors).sum(1)
    report("encoder, rows a second", likewise=ours, defaults=usual, bfloat16=tuned, least_cosine=str(cosines.min()))


def scoring(name, choices):
    def scores(llm, some):
        return np.array([answer.scores for answers in llm.choose(some) for answer in answers])

    files = find_model(name)
    llm = LocalLLM(files, find_hardware("cuda"), Cache(False))
    ours, found, rest = rate(lambda some: scores(llm, some), choices)
    plain, theirs, _ = rate(plain_scores(files, find_hardware("cuda")), choices)
    exact, rows = scores(LocalLLM(files, CPU, Cache(False)), rest[:2]), len(choices[0].rows)
    gaps = {"gap": np.abs(found[: len(exact)] - exact).mean(), "plain_gap": np.abs(theirs[: len(exact)] - exact).mean()}
    report("LLM, rows a second", likewise=ours * rows, plain=plain * rows, **{k: float(v) for k, v in gaps.items()})


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument("--llm", default=LOCAL_LLM)
    given = parser.parse_args()
    report("GPU", device=torch.cuda.get_device_name())
    texts = [row["text"] for row in read_rows(given.data / "banking77/train.jsonl")]
    encoding(given.encoder, [f"{text} {copy}" for copy in range(10) for text in texts])
    scoring(given.llm, sentiment_choices(given.data, 2560))


if __name__ == "__main__":
    main()
