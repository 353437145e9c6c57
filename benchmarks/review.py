"""How long `review` takes to keep a decision and offer the next row or group of 100,000 rows, while it refits.

The table is Banking77's, with its open rows repeated under other endings. The browser's time is not included.
"""

import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.protocol import SMALL_ENCODER, Split, arguments, report
from likewise.job.prepare import read_job
from likewise.options import Options
from likewise.review.server import make_app
from likewise.review.session import Session

ROWS, DECISIONS = 100_000, 200


def main() -> None:
    split, options = Split.of(arguments(__doc__).parse_args().data / "banking77"), Options(encoder=SMALL_ENCODER)
    rest = islice(cycle(split.train[split.kept :] + split.test), ROWS - split.kept)
    gold = {f"{row['text'].strip()} (#{i})": row["label"] for i, row in enumerate(rest)}
    table = split.table[: split.kept] + [{"text": text, "label": None} for text in gold]
    with tempfile.TemporaryDirectory() as folder:
        session = Session(read_job(table, options), options, Path(folder, "journal"), Path(folder, "out.csv"))
        client = make_app(session, "token").test_client()
        for view in ("label", "group"):
            card, timings = session.card(view), []
            for turn in range(DECISIONS):
                rows = [{"key": row["key"], "label": gold[row["texts"][0]]} for row in card["rows"]]
                body = {"tab": "a", "id": f"{view} {turn}", "view": view, "rows": rows}
                start = time.perf_counter()
                card = client.post("/api/decide", json=body, headers={"X-Likewise-Token": "token"}).json["card"]
                timings.append(1000 * (time.perf_counter() - start))
                time.sleep(0.1)
            median, p95, slowest = np.percentile(timings, [50, 95, 100]).tolist()
            report(f"milliseconds to the next {view}", median=median, p95=p95, slowest=slowest)
        session.close()


if __name__ == "__main__":
    main()
