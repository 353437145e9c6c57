"""Whole processes side by side, each from an empty cache: likewise and the plain script."""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import LIKEWISE, timed, write_rows
from benchmarks.protocol import Split, arguments, read_rows, report
from likewise.options import DEFAULT_ENCODER

AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
AVX2["OPENBLAS_CORETYPE"] = "Haswell"
EXPORTS = ["openvino/openvino/openvino_model.xml", "openvino/openvino_model.xml", "onnx/model_qint8_avx512_vnni.onnx"]
POOLED = ["banking77", "clinc150", "mtop", "massive-intent", "reddit", "stackexchange", "fewrel", "sentiment"]
POOLED += ["toxicity", "not-by-topic/tweet-emotion"]


@dataclass(frozen=True)
class Bench:
    folder: Path
    encoder: str

    @property
    def files(self) -> list[Path]:
        return [self.folder / "table.jsonl", self.folder / "labelled.jsonl"]

    def run(self, name: str, split: Split, command: list, cache: str = "", **variables: str) -> float:
        write_rows(self.files[0], split.table)
        figures = timed(command, LIKEWISE_CACHE_DIR=str(self.folder / (cache or name)), **variables)
        report(name, **figures, **split.score(read_rows(self.files[1])))
        return figures["seconds"]

    def label(self, name: str, split: Split, *flags: object, cache: str = "", **variables: str) -> float:
        labels = ",".join(sorted({row["label"] for row in split.train} - {None}))
        command = ["label", self.files[0], "-o", self.files[1], "--labels", labels, "--encoder", self.encoder, *flags]
        return self.run(name, split, [*LIKEWISE, *command], cache, **variables)

    def script(self, script: str, name: str, split: Split, *more: object, python: str = "", **variables: str) -> float:
        command = [python or sys.executable, "-m", f"benchmarks.{script}_script", *self.files, *more]
        return self.run(name, split, command, **variables)

    def against_plain(self, name: str, split: Split, **variables: str) -> None:
        ours = self.label(name, split, **variables)
        plain = self.script("plain", f"{name}, plain script", split, self.encoder, **variables)
        report(f"{name}, against the plain script", ratio=plain / ours)


def whole_table(bench: Bench, split: Split) -> None:
    bench.against_plain("100 rows", Split(split.train[:40], split.test[:60], 40))
    bench.against_plain("all rows", split)
    more = Split(split.train, split.test, split.kept + 20)
    bench.label("20 more labels", more, cache="all rows")
    bench.label("every row encoded", split, "--effort", "full")
    bench.label("every row encoded, 20 more labels", more, "--effort", "full", cache="every row encoded")
    bench.label("every row encoded, in float32", split, "--effort", "full", LIKEWISE_DTYPE="float32")
    report("--help", **timed([*LIKEWISE, "--help"]))
    report(
        "wrong column", **timed([*LIKEWISE, "label", bench.files[0], "-o", bench.files[1], "--text", "no"], status=2)
    )


def exports(bench: Bench, split: Split, python: str) -> None:
    """The time to export and to quantise is not counted."""
    exported, table = bench.folder / "exported", write_rows(bench.files[0], split.table)
    subprocess.run([python, "-m", "benchmarks.export_script", bench.encoder, table, exported], check=True)
    ours = bench.label("beside the exports", split)
    for export in EXPORTS:
        report(f"against {export}", ratio=bench.script("plain", export, split, exported, export, python=python) / ours)


def among_others(split: Split, data: Path, rows: int) -> Split:
    """A set's table among other sets' texts, most of which fit none of its labels. Only its test rows are scored."""
    files = sorted(file for name in POOLED for file in (data / name).glob("*.jsonl"))
    own = {row["text"] for row in split.train + split.test}
    others = sorted({row["text"] for file in files for row in read_rows(file)} - own)
    others = [
        {"text": text, "label": None} for text in random.Random(0).sample(others, min(len(others), rows - len(own)))
    ]
    return Split(split.train + others, split.test, split.kept)


def pooled(bench: Bench, split: Split, timed_rows: int) -> None:
    rows, stats, model = len(split.table), bench.folder / "stats.json", bench.folder / "model"
    ours = bench.label(f"{rows} pooled rows", split, "--stats", stats)
    report("pooled rows, encoded", share=json.loads(stats.read_text())["encoder"]["texts"] / rows)
    plain = _by_sample(lambda name, part: bench.script("plain", name, part, bench.encoder), split, timed_rows)
    report("pooled rows, against the plain script", plain_seconds=plain, ratio=plain / ours)
    bench.label(
        "pooled rows, every row encoded, from a warm cache", split, "--effort", "full", cache=f"{rows} pooled rows"
    )
    bench.label("pooled rows, saving", split, "--save", model, cache=f"{rows} pooled rows")
    saved = bench.run("predict", split, [*LIKEWISE, "predict", model, bench.files[0], "-o", bench.files[1]])
    report("predict, against the plain script", ratio=plain / saved)
    bench.script("tfidf", "pooled rows, TF-IDF", split)


def _by_sample(run: Callable[[str, Split], float], split: Split, rows: int) -> float:
    """The seconds for the whole table, on the line through those for its examples alone and with a random sample."""
    examples, rest = split.train[: split.kept], split.train[split.kept :] + split.test
    sample = [row | {"label": row["label"] or ""} for row in random.Random(0).sample(rest, min(rows, len(rest)))]
    few, many = (run(f"plain script, {n} rows", Split(examples, sample[:n], split.kept)) for n in (1, len(sample)))
    return few + (many - few) * len(rest) / len(sample)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--parts", default="whole,avx2,pooled", help="and exports, which needs --python")
    parser.add_argument("--set", default="banking77")
    parser.add_argument("--pooled-set", default="clinc150")
    parser.add_argument("--pooled-rows", type=int, default=100_000)
    parser.add_argument("--timed-rows", type=int, default=5000, help="of the pooled ones, for the plain script")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument("--python", help="of an environment as export_script.py describes")
    given = parser.parse_args()
    split = Split.of(given.data / given.set)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), given.encoder)
        if "whole" in given.parts:
            whole_table(bench, split)
        if "avx2" in given.parts:
            bench.against_plain("AVX2", split, **AVX2)
        if "exports" in given.parts:
            exports(bench, split, given.python)
        if "pooled" in given.parts:
            pooled(
                bench,
                among_others(Split.of(given.data / given.pooled_set), given.data, given.pooled_rows),
                given.timed_rows,
            )


if __name__ == "__main__":
    main()
