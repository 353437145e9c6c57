"""Values that may not be the labels that they seem: NA for "not labelled", or `a; b` for two labels."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from typing import Any

from likewise.errors import InputError
from likewise.remarks import remark
from likewise.tables.table import as_text
from likewise.targets.base import Target
from likewise.targets.labels import label_key

_WORDS = "null|nil|nan|nat|\\n|?|??|???|todo|to do|tbd|unlabelled|unlabeled|undefined|not set|blank|empty"
SELDOM_LABELS = {form.format(word) for word in _WORDS.split("|") for form in ("{}", "({})", "[{}]", "<{}>")} | {"<na>"}
PLACEHOLDERS = SELDOM_LABELS | {"na", "n/a", "n.a.", "-1", "-9", "-99", "-100", "-999", "-", "--", "—", ".", "missing"}
OFTEN_LABELS = {"none", "unknown"}  # suspect only where they fill the table


def check_placeholders(
    marks: Sequence[Any],
    title: str,
    named: Sequence[Any],
    blanks: int = 0,
    *,
    expect_blanks: bool = False,
    advice: str = "If it is a real label, name all the labels with --labels.",
) -> None:
    """Refuse a value that seems to stand where blanks would. `expect_blanks` is for a table with rows to label."""
    counts = Counter(label_key(mark) for mark in marks if mark is not None)
    for key in sorted(counts.keys() & (PLACEHOLDERS | OFTEN_LABELS) - set(map(label_key, named))):
        value = next(as_text(mark).strip() for mark in marks if label_key(mark) == key)
        others = [count for other, count in counts.items() if other != key]
        dominates = counts[key] > max(2 * max(others, default=0), blanks, 2)
        if (key == "-" and "+" in counts) or counts.keys() in ({"-1", "1"}, {"-1", "+1"}):
            continue
        if key in OFTEN_LABELS:
            suspect = dominates and expect_blanks and not blanks
        else:
            suspect = dominates or (not blanks and (expect_blanks or key in SELDOM_LABELS))
        found, flag = f"{counts[key]:,} rows of {title} have the label {value!r}", f"--missing {shlex.quote(value)}"
        if suspect:
            raise InputError(f"{found}, which may mean that they are not labelled. If so, add {flag}. {advice}")
        if key in PLACEHOLDERS:
            remark(f"{found}. It is taken for a real label. If it means that they are not labelled, add {flag}.")
    if expect_blanks and not blanks and counts:
        commonest = shlex.quote(counts.most_common(1)[0][0])
        remark(f"Every row of {title} has a label. If one means 'not labelled', add it, as in --missing {commonest}.")


def check_not_lists(values: Sequence[Any], title: str, named: Sequence[Any], target: Target) -> None:
    """Names joined by commas or bars show only where each is a label too."""
    keys, declared = {label_key(value): value for value in values}, set(map(label_key, named))
    for key in sorted(keys.keys() - declared) if not target.has_offsets else []:
        parts = {part.strip() for part in re.split("[,|]", key)}
        if ";" in key or re.fullmatch(r"\[['\"].*['\"]\]", key) or (len(parts) > 1 and parts <= keys.keys() | declared):
            advice = "Join them with ';'." if target.several_labels else "For several labels a row, add --multi."
            raise InputError(
                f"The label {keys[key]!r} in {title} looks like several. {advice} If it is one, name it in --labels."
            )
