"""Accuracy and calibration on the many-class sets, with 5% of train labelled."""

import statistics

import likewise
from benchmarks.protocol import SETS, SMALL_TRAIN, Split, arguments, report


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", default=",".join(SETS))
    parser.add_argument("--draws", type=int, default=1, help="of the examples")
    parser.add_argument("--test-rows", type=int, help="make the table of the examples and this many test rows alone")
    parser.add_argument("--names-only", action="store_true", help="give no examples")
    parser.add_argument("--balanced", action="store_true", help="draw the examples as BIDS-ICL does")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--encoder")
    parser.add_argument("--llm", default="none")
    given = parser.parse_args()
    for name in given.sets.split(","):
        runs = []
        for draw in range(given.draws):
            whole = Split.of(given.data / name, draw)
            whole = whole.balanced(draw) if given.balanced else whole
            split = whole.short(given.test_rows) if given.test_rows else whole
            split = Split([], split.test, 0) if given.names_only else split
            options = {"method": given.method, "encoder": given.encoder, "llm": given.llm}
            result = likewise.label(split.table, labels=whole.labels, progress=True, **options)
            runs.append(split.score(result.table))
            if asked := result.stats["decided_by"].get("llm"):
                runs[-1] |= {"rows_asked": asked, "tokens_per_row_asked": result.stats["llm"]["prompt_tokens"] / asked}
            if len(whole.train) < SMALL_TRAIN:
                break
        report(name, **runs[0])
        if len(runs) > 1:
            accuracies = [run["accuracy"] for run in runs]
            report(f"{name}, all draws", mean=statistics.mean(accuracies), deviation=statistics.stdev(accuracies))


if __name__ == "__main__":
    main()
