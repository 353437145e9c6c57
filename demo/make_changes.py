"""Make changes.csv from Python 3.11's changelog: `python demo/make_changes.py NEWS > demo/changes.csv`."""

import csv
import re
import sys
from collections.abc import Iterator
from pathlib import Path

STAGES = {"alpha": "alpha", "beta": "beta", "release": "final", "final": "final"}  # candidates count as final
RELEASE = re.compile(r"^What's New in Python (.+)\?\n=+\n+\*Release date: (.+)\*", re.MULTILINE)
SECTION = re.compile(r"^(.+)\n-{4,}$", re.MULTILINE)
ENTRY = re.compile(r"^- ((?:bpo|gh-issue)-\d+): ", re.MULTILINE)
CREDIT = re.compile(r"\W?\b((Initial|Original|Based on( an?)?) )?(patch(es)?|contributed)( \w+)? by\b.*", re.IGNORECASE)
SHORT_NAMES = {"Core and Builtins": "Core", "Tools/Demos": "Tools"}


def parts(pattern: re.Pattern[str], text: str) -> Iterator[tuple[str, ...]]:
    """Each match's groups, and the text that follows it."""
    pieces, step = pattern.split(text)[1:], pattern.groups + 1
    return (tuple(pieces[start : start + step]) for start in range(0, len(pieces), step))


def plain(text: str) -> str:
    text = re.sub(r":pep:`(\d+)`", r"PEP \1", " ".join(text.split()), flags=re.IGNORECASE)
    text = re.sub(r"(:[\w:]+:)?`+[~!.]?([^`]+?)( <[^`]+>)?`+_*", r"\2", text)
    return CREDIT.sub("", text).strip()


writer = csv.writer(sys.stdout, lineterminator="\n")
writer.writerow(["date", "stage", "text", "gold"])
for release, date, sections in reversed(list(parts(RELEASE, Path(sys.argv[1]).read_text(encoding="utf-8")))):
    if release.startswith("3.11.") and date >= "2021-11":
        for section, entries in parts(SECTION, sections):
            for _, entry in parts(ENTRY, entries):
                writer.writerow([date, STAGES[release.split()[1]], plain(entry), SHORT_NAMES.get(section, section)])
