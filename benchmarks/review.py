"""How long `review` takes to keep a label and offer the next row of Banking77's table, while it refits."""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.protocol import Split, arguments, report
from likewise.job.prepare import read_job
from likewise.options import Options
from likewise.review.server import make_app
from likewise.review.session import Session


def main() -> None:
    split = Split.of(arguments(__doc__).parse_args().data / "banking77")
    gold, timings = {row["text"].strip(): row["label"] for row in split.train + split.test}, []
    with tempfile.TemporaryDirectory() as folder:
        session = Session(read_job(split.table, Options()), Options(), Path(folder, "journal"), Path(folder, "out.csv"))
        client, state = make_app(session, "token").test_client(), session.state("label")
        for _ in range(100):
            body = {"mode": "label", "key": state["row"]["key"], "label": gold[state["row"]["texts"][0]]}
            start = time.perf_counter()
            state = client.post("/api/record", json=body, headers={"X-Likewise-Token": "token"}).json
            timings.append(1000 * (time.perf_counter() - start))
            time.sleep(0.1)
    report("milliseconds to the next row", median=statistics.median(timings), slowest=max(timings))


if __name__ == "__main__":
    main()
