"""Number rows for a prompt, and read a reply back by those numbers. Position in the reply never counts."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

OBJECT = re.compile(r'\{(?:[^{}"\\]++|"(?:[^"\\]++|\\.)*+")*+\}')
LINE = re.compile(r"^[^\w\n]*(?:(?:row|id|item|text)[^\w\n]*)?(\d+)[\"'*]*[^\S\n]*[-.:)\]|=>,–]+(.*)$", re.I | re.M)
ECHO = re.compile(r"^[^\w\n]*(?:\d+[^\w\n]*)?(?:Text|Premise): .*", re.M)  # a row repeated back is no answer
LONE = re.compile(r"^\W*(?:label|answer|prediction)\W*?:", re.I)
THINKING_STARTS = re.compile(r"<(think|thinking|thought|reasoning)>|\[THINK\]|<\|channel\|?>(analysis|thought)")
THINKING_ENDS = re.compile(
    r"</(think|thinking|thought|reasoning)>|\[/THINK\]|<channel\|>|<\|channel\|>final.{0,40}?<\|message\|>"
)
NEGATION = re.compile(r"\b(not|no|non|neither|never|cannot|isn t|can t)\b")


@dataclass(frozen=True)
class Found:
    option: int
    start: int  # where the label stands in the reply
    end: int
    sure: str = ""


def row_ids(rows: Sequence[str]) -> list[int]:
    """Numbers that no row mentions, so that an answer planted in a text belongs to no row.

    They start above the count of rows, so that a model that counts from 0 or 1 shifts no label.
    """
    mentioned = {number for row in rows for number in re.findall(r"\d+", json.dumps(row) + row)}
    first = (len(rows) // 100 + 1) * 100 + 1
    while any(str(first + i) in mentioned for i in range(len(rows))):
        first += 100
    return list(range(first, first + len(rows)))


def numbered(ids: Sequence[int], rows: Sequence[str]) -> str:
    """A line for each row. Quoting keeps a text's own line breaks from starting another."""
    return "\n".join(f"{number}: {json.dumps(row, ensure_ascii=False)}" for number, row in zip(ids, rows, strict=True))


def answer_span(reply: str) -> tuple[int, int]:
    """What follows the last thought. A chat template may have opened the first, and a cut may leave one open."""
    if is_json(reply):  # a tag in it is quoted from a row
        return 0, len(reply)
    start = max((match.end() for match in THINKING_ENDS.finditer(reply)), default=0)
    opened = THINKING_STARTS.search(reply, start)
    return start, opened.start() if opened else len(reply)


def is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text, strict=False), dict | list)
    except (ValueError, RecursionError):
        return False


def read_answers(reply: str, ids: Sequence[int], options: Sequence[str], *, whole: bool = True) -> dict[int, Found]:
    """By the row's place in `ids`. A row that is given two different labels has none.

    In a reply that is not `whole`, the last line may end in the middle of a label, and is not trusted.
    """
    start, end = answer_span(reply)
    reply = " " * start + reply[start:end]
    places = {str(number): place for place, number in enumerate(ids)}
    offers: dict[int, list[Found | None]] = {}
    claims = list(_in_objects(reply)) or list(_in_lines(reply if whole else reply[: reply.rfind("\n") + 1]))
    for number, label, start, end, sure in claims:
        if number in places:
            option = match_option(label, options)
            offers.setdefault(places[number], []).append(None if option is None else Found(option, start, end, sure))
    if len(ids) == 1 and whole and not offers and len(claims) <= 1:
        label = claims[0][1] if claims else LONE.sub("", ECHO.sub("", reply))
        if (option := match_option(label, options)) is not None:
            return {0: Found(option, 0, len(reply), claims[0][4] if claims else "")}
    agreed = {place: found for place, found in offers.items() if len({one and one.option for one in found}) == 1}
    return {place: found[0] for place, found in agreed.items() if found[0]}


def read_sets(reply: str, ids: Sequence[int], options: Sequence[str]) -> dict[int, tuple[frozenset[int], str]]:
    """Each row's options and sureness, by its place. A row with a name off the list, or two answers, has none."""
    places = {str(number): place for place, number in enumerate(ids)}
    offers: dict[int, dict[frozenset[Any], str]] = {}
    for _, pairs in _objects(reply[slice(*answer_span(reply))]):
        record = {key.lower(): value for key, value in pairs}
        place, names = places.get(str(record.get("id")).strip()), record.get("labels")
        if place is not None and isinstance(names, list) and len(record) == len(pairs):
            chosen = frozenset(match_option(str(name), options) for name in names if _plain(str(name)) != "none")
            offers.setdefault(place, {})[chosen] = str(record.get("sure", "")).strip().lower()
    agreed = {place: found.popitem() for place, found in offers.items() if len(found) == 1}
    return {place: answer for place, answer in agreed.items() if None not in answer[0]}


def _objects(reply: str) -> Iterator[tuple[re.Match[str], list[tuple[str, Any]]]]:
    for match in OBJECT.finditer(reply):
        with suppress(ValueError, RecursionError):
            yield match, json.loads(match[0], object_pairs_hook=list, strict=False)


def _in_objects(reply: str) -> Iterator[tuple[str, str, int, int, str]]:
    for match, pairs in _objects(reply):
        record = {key.lower(): value for key, value in pairs}
        if "label" in record:
            if len(record) < len(pairs):
                continue
            pairs = [(record.get("id", ""), record["label"])]
        for number, value in pairs:
            label = value if isinstance(value, str) else json.dumps(value)
            after_key = match[0].lower().find('"label"') + len('"label"') if "label" in record else 0
            start = match.start() + max(0, match[0].find(label, after_key))
            yield str(number).strip(), label, start, start + len(label), str(record.get("sure", "")).strip().lower()


def _in_lines(reply: str) -> Iterator[tuple[str, str, int, int, str]]:
    for match in LINE.finditer(reply):
        if not ECHO.match(match[2]):
            yield match[1], match[2], *match.span(2), ""


def match_option(label: str, options: Sequence[str]) -> int | None:
    """The option that a label spells, whatever its case and punctuation; else the only one that it names."""
    label = label.strip()
    plain, plain_options = _plain(label), [_plain(option) for option in options]
    for found in (
        [i for i, option in enumerate(options) if option == label],
        [i for i, option in enumerate(options) if option.casefold() == label.strip("\"'`*. ").casefold()],
        [i for i, option in enumerate(plain_options) if option == plain and plain],
    ):
        if found:
            return found[0] if len(found) == 1 else None
    # Chatter around a label is set off from it. "not_refund" or "refund delay" is another label, not a mention.
    named = []
    rest = f" {plain} "
    for i in sorted(range(len(options)), key=lambda i: -len(plain_options[i])):
        if plain_options[i] and f" {plain_options[i]} " in rest:
            named.append(i)
            rest = rest.replace(f" {plain_options[i]} ", "  ")
    if len(named) != 1 or NEGATION.search(f" {plain} ".partition(f" {plain_options[named[0]]} ")[0]):
        return None
    words = r"[\W_]+".join(map(re.escape, plain_options[named[0]].split()))
    set_off = rf"(^|[:\"'`*\n.!(]|\b(is|be|as|say|choose))\s*{words}\s*($|[\"'`*\n.,;:!()]|\s[-–]|because)"
    return named[0] if re.search(set_off, label, re.I) else None


@lru_cache(maxsize=4096)
def _plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))
