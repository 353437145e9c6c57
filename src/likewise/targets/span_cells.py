"""Entities in cells: a list of {"start", "end", "type"}, or "person: Ann Lee; organization: Delta"."""

import json
import re
from typing import Any

from likewise.errors import InputError
from likewise.tables.table import as_text
from likewise.targets.mentions import locate, split_mentions, types_by_mention

NamedSpan = tuple[int, int, str]
OTHER_KEYS = {"label": "type", "labels": "type", "start_offset": "start", "end_offset": "end"}


def read_spans(cell: Any, text: str, where: str) -> list[NamedSpan] | None:
    """None for a blank cell, which is unlabelled. A mention that is only named is marked wherever it occurs."""
    written = as_text(cell).strip()
    if not written:
        return None
    if written.casefold() == "none":
        return []
    if written.startswith("["):
        try:
            listed = json.loads(written)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The entities in {where} are not valid JSON: {error}. Mend that cell.") from error
        return _checked([_listed_span(_usual_form(entry), text, where) for entry in listed], where)
    mentions = split_mentions(written)
    if not mentions:
        raise InputError(f"Cannot read the entities in {where}. Write 'person: Ann Lee; location: Rome', or 'none'.")
    for _, mention in mentions:
        if not locate(text, [("", mention)]):
            raise InputError(f"The mention {mention!r} is not in the text of {where}. Spell it as the text does.")
    for mention, kinds in types_by_mention(mentions).items():
        if len(set(kinds)) > 1 and (found := len(locate(text, [("", mention)]))) != len(kinds):
            raise InputError(
                f"{mention!r} has several types in {where}, and is named {len(kinds)} times, but the text holds it "
                f"{found} times. Name each occurrence once, in the text's order."
            )
    return locate(text, mentions)


def _usual_form(entry: Any) -> Any:
    """Annotation tools write [start, end, type], or have keys of their own."""
    if isinstance(entry, list) and len(entry) == 3:
        return dict(zip(("start", "end", "type"), entry, strict=True))
    if not isinstance(entry, dict):
        return entry
    stated = {key: value for key, value in entry.items() if value is not None}
    usual = {OTHER_KEYS[key]: value for key, value in stated.items() if key in OTHER_KEYS} | stated
    kind = usual.get("type")
    return usual | {"type": kind[0] if len(kind) == 1 else None} if isinstance(kind, list) else usual


def _listed_span(entry: Any, text: str, where: str) -> NamedSpan:
    if not isinstance(entry, dict) or not as_text(entry.get("type")).strip():
        raise InputError(f'Each entity in {where} needs "start", "end" and one "type", but one is {entry!r}.')
    start, end = entry.get("start"), entry.get("end")
    if type(start) is not int or type(end) is not int or not 0 <= start < end <= len(text):
        raise InputError(
            f"The span from {start!r} to {end!r} in {where} is not inside its text of {len(text):,} characters. "
            "Count code points from 0, with the end left out."
        )
    if text.startswith("'") and text[start:end] != entry.get("text") == text[start + 1 : end + 1]:
        start, end = start + 1, end + 1  # a CSV's guard against formulas, which the offsets may not count
    if entry.get("text") not in (None, text[start:end]):
        raise InputError(
            f"The span from {start} to {end} in {where} covers {text[start:end]!r}, not {entry['text']!r}. "
            "Count code points from 0, with the end left out."
        )
    return start, end, as_text(entry["type"])


def _checked(spans: list[NamedSpan], where: str) -> list[NamedSpan]:
    spans = sorted(set(spans))
    for before, after in zip(spans, spans[1:], strict=False):
        if after[0] < before[1]:
            raise InputError(
                f"The spans that start at {before[0]} and {after[0]} in {where} overlap. Keep one of them."
            )
    return spans


def moved_spans(spans: list[NamedSpan], old: str, new: str, where: str) -> list[NamedSpan]:
    """The same mentions in a text that a spreadsheet has touched: each at the same occurrence."""
    moved = []
    for start, end, kind in spans:
        pattern = r"\s+".join(map(re.escape, old[start:end].split()))
        turn = len(re.findall(pattern, old[:start]))
        found = list(re.finditer(pattern, new))[turn : turn + 1]
        if not found:
            raise InputError(f"The mention {old[start:end]!r} in {where} is not in the table's own text. Correct it.")
        moved.append((*found[0].span(), kind))
    return moved
