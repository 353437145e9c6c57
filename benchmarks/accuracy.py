"""Accuracy and calibration on the many-class sets, with 5% of train labelled."""

import statistics
from dataclasses import replace

import likewise
from benchmarks.protocol import SETS, SMALL_TRAIN, Split, arguments, report, score
from likewise.auto.kinds import KINDS
from likewise.auto.labelling import first_model
from likewise.auto.spending import UNSURE_SHARE
from likewise.job.prepare import read_job
from likewise.job.run import open_backends
from likewise.options import Options


def on_first_rows(split: Split, rows: int, **given) -> dict[str, float]:
    """Fit on the whole table less these test rows, then label them as `auto` labels rows beyond its sample.

    That way the LLM's time goes to the rows that are scored.
    """
    options, test = Options(**given), split.test[:rows]
    job = read_job(Split(split.train, split.test[rows:], split.kept).table, options)
    backends, texts = open_backends(job, options), [row["text"].strip() for row in test]
    model = first_model(job.task, job.open_items(), backends)
    model = replace(model, teacher=KINDS[job.task.target.name].teacher(model, backends.llm))

    def scored(llm_rows: int) -> dict[str, float]:
        found = model.predict(texts, llm_rows)
        figures = score([{"predicted": job.labels.values[p.answer], "confidence": p.confidence} for p in found], test)
        return figures | {"rows_asked": sum(one.decided_by == "llm" for one in found)}

    figures = {"without_llm": scored(0)["accuracy"], **scored(round(UNSURE_SHARE * rows))}
    return figures | {"tokens": backends.llm.usage.prompt_tokens}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", default=",".join(SETS))
    parser.add_argument("--draws", type=int, default=1, help="of the examples")
    parser.add_argument("--test-rows", type=int, help="with --llm, label only so many test rows")
    parser.add_argument("--names-only", action="store_true", help="give no examples")
    parser.add_argument("--balanced", action="store_true", help="draw the examples as BIDS-ICL does")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--encoder")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--llm", default="none")
    given = parser.parse_args()
    for name in given.sets.split(","):
        runs = []
        for draw in range(given.draws):
            split = Split.of(given.data / name, draw)
            split = split.balanced(draw) if given.balanced else split
            split = Split(split.train, split.test, 0) if given.names_only else split
            options = {key: getattr(given, key) for key in ("method", "encoder", "effort", "llm")}
            if given.test_rows:
                runs.append(on_first_rows(split, given.test_rows, labels=split.labels, **options))
            else:
                runs.append(split.score(likewise.label(split.table, labels=split.labels, **options).table))
            if len(split.train) < SMALL_TRAIN:
                break
        report(name, **runs[0])
        if len(runs) > 1:
            means = {key: statistics.mean(run[key] for run in runs) for key in runs[0]}
            report(f"{name}, all draws", **means, deviation=statistics.stdev(run["accuracy"] for run in runs))


if __name__ == "__main__":
    main()
