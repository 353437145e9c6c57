"""Whole processes, timed. Needs Linux or macOS. On Linux, a peak is never less than this process's own memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LIKEWISE = [sys.executable, "-m", "likewise"]


def timed(command: list, status: int = 0, **variables: str) -> dict[str, float]:
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, env=os.environ | variables)
        _, ended, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if os.waitstatus_to_exitcode(ended) != status:
            errors.seek(0)
            sys.exit(f"Failed: {command}\n{errors.read()[-2000:].decode(errors='replace')}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return {"seconds": seconds, "cpu_seconds": usage.ru_utime + usage.ru_stime, "peak_gb": peak}


def write_rows(path: Path, rows) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path
