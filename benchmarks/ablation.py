"""What each step of `auto`'s first guess adds. Each line has all the steps above it."""

from unittest.mock import patch

import likewise
from benchmarks import heads
from benchmarks.protocol import SETS, Split, arguments, report
from likewise.auto.head import space
from likewise.auto.head import stacked as head


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", default=",".join(SETS))
    given = parser.parse_args()
    for name in given.sets.split(","):
        split = Split.of(given.data / name)

        def auto(split=split):
            return split.score(likewise.label(split.table, labels=split.labels, effort="full").table)

        steps = {"logistic": heads.plain(split), "ridge_and_names": heads.ridge(split)}
        with patch.object(head.StackedRidge, "refined", lambda self, logits, compact: logits):
            with patch.object(space, "MIN_ANCHORS", 10**9):
                steps["layers_and_words"] = auto()
            steps["graph"] = auto()
        steps["centres"] = auto()
        report(name, **{step: figures["accuracy"] for step, figures in steps.items()})


if __name__ == "__main__":
    main()
