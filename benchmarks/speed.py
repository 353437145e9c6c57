"""Whole processes side by side, with no cache: `likewise label` and the plain script. Needs Linux or macOS."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.protocol import Split, arguments, read_rows, report

LIKEWISE = [sys.executable, "-m", "likewise"]


def timed(command: list, status: int = 0) -> dict[str, float]:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, ended, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(ended) != status:
        sys.exit(f"Failed: {command}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": time.perf_counter() - start, "peak_gb": peak / 1e9}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--set", default="banking77")
    given = parser.parse_args()
    whole = Split.of(given.data / given.set)
    with tempfile.TemporaryDirectory() as folder:
        table, output = Path(folder, "table.jsonl"), Path(folder, "labelled.jsonl")
        for split in (Split(whole.train[:40], whole.test[:60], 40), whole):
            table.write_text("".join(json.dumps(row) + "\n" for row in split.table))
            labels = ",".join(whole.labels)
            ours = timed([*LIKEWISE, "label", table, "-o", output, "--labels", labels, "--no-cache"])
            report(f"likewise, {len(split.table)} rows", **ours, **split.score(read_rows(output)))
            plain = timed([sys.executable, "-m", "benchmarks.plain_script", table, output])
            report("plain script", **plain, **split.score(read_rows(output)), ratio=plain["seconds"] / ours["seconds"])
        report("--help", **timed([*LIKEWISE, "--help"]))
        report("wrong column", **timed([*LIKEWISE, "label", table, "-o", output, "--text", "nothing"], status=2))


if __name__ == "__main__":
    main()
