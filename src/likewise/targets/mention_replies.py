"""The entities in an LLM's reply, whatever its layout: JSON, lines, bullets, headings or a table."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from likewise.llms.replies import answer_span
from likewise.targets.mentions import locate

TYPE_KEYS = ("type", "label", "entity_type", "entity_group", "category", "kind", "tag", "class")
TEXT_KEYS = ("text", "mention", "entity", "name", "span", "value", "word", "entity_text")
NOTHING = re.compile(
    r"\W*((entities|answer)\W*)?(none( found)?|null|n/a|((there are|the text (has|contains)) )?no (named )?entities"
    r"( (were |are )?(found|present|mentioned))?( in th(e|is) text)?)\W*",
    re.I,
)
BULLET = re.compile(r"^\s*(?:[-*+#>]+\s|[•·・–—]|\d{1,3}[.)]\s)\s*")
WRAPPING = " \t\"'`*_“”‘’«»„「」『』[]()（）"
SEPARATORS = (r"[;；؛]", r"[,，、،]", r"\s(?:and|&|/)\s", r"\s*[(（]|\s[-–—]\s")  # the surest first
LOOKALIKES = str.maketrans("‘’ʼ“”„‐‑–—", "'''\"\"\"----")
ABBREVIATION = re.compile(r"(\.\w{1,2}|\b(Inc|Ltd|Co|Corp|Bros|Jr|Sr|St))\.$")
JSON_STARTS = 50  # brackets at which JSON is looked for

Claim = tuple[int | None, str]  # a type, or None for one that was not asked for, and a mention as the LLM wrote it


def read_mentions(reply: str, types: Sequence[str], text: str, *, whole: bool = True) -> list[tuple[int, str]] | None:
    """Types, with mentions as the text spells them. None where the reply names none of those, yet does not say so."""
    reply, names = reply[slice(*answer_span(reply))].strip(), TypeNames(types)
    values = list(_json_values(reply))
    claims = [claim for value in values for claim in _in_json(value, names, None)]
    if not any(kind is not None for kind, _ in claims):
        claims += list(_in_lines(reply, names))[: None if whole else -1]  # the last may be half written
    found = [(kind, one) for kind, mention in claims if kind is not None for one in _in_text(mention, text)]
    if found or not whole:
        return found or None
    if any(mention.strip() and not NOTHING.fullmatch(mention) for _, mention in claims):
        return None
    bare = re.sub(r"```(json)?", "", reply).strip()
    is_empty = bare in ("[]", "{}") or any(_lists_nothing(value, names) for value in values)
    return [] if is_empty or any(mention for _, mention in claims) or NOTHING.fullmatch(bare) else None


class TypeNames:
    """Types as an LLM may spell them: in any case, with spaces for underscores, or in the plural."""

    def __init__(self, types: Sequence[str]) -> None:
        self.exact = {name: i for i, name in enumerate(types)}
        plain = {self._plain(name): i for i, name in enumerate(types)}
        plurals = {many: i for one, i in plain.items() for many in (f"{one}s", f"{one}es", re.sub("y$", "ies", one))}
        people = {"people": plain["person"]} if "person" in plain else {}
        self.places = people | plurals | plain
        spellings = sorted(filter(None, self.places), key=len, reverse=True)
        self.pattern = "|".join(r"[\s_-]+".join(map(re.escape, name.split())) for name in spellings) or "(?!)"

    def find(self, name: Any) -> int | None:
        return self.exact.get(name, self.places.get(self._plain(name))) if isinstance(name, str) else None

    @staticmethod
    def _plain(name: str) -> str:
        return " ".join(re.sub(r"[_-]", " ", name.strip(WRAPPING + ":：").lower()).split())


def _json_values(reply: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(strict=False), 0
    for bracket in islice((one for one in re.finditer(r"[{\[]", reply) if one.start() >= end), JSON_STARTS):
        try:
            value, end = decoder.raw_decode(reply, bracket.start())
        except (ValueError, RecursionError):
            continue
        if reply.count("[", bracket.start(), end) + reply.count("{", bracket.start(), end) < 500:  # bounds its depth
            yield value


def _in_json(value: Any, names: TypeNames, kind: int | None) -> Iterator[Claim]:
    """`kind` is the type that an outer key named."""
    if isinstance(value, dict):
        record = {key.lower(): one for key, one in value.items()}
        stated = next((record[key] for key in TYPE_KEYS if key in record), None)
        mention = next((record[key] for key in TEXT_KEYS if key in record), None)
        if mention is not None and (stated is not None or kind is not None):
            yield from _in_json(mention, names, kind if stated is None else names.find(stated))
            return
        for key, one in value.items():
            if names.find(key) is None and names.find(one) is not None:
                yield names.find(one), key
            else:
                yield from _in_json(one, names, names.find(key))
    elif isinstance(value, list):
        kinds = list(map(names.find, value))
        if kind is None and len(value) == 2 and kinds.count(None) == 1:
            yield from _in_json(value[kinds.index(None)], names, kinds[1 - kinds.index(None)])
        else:
            yield from (claim for one in value for claim in _in_json(one, names, kind))
    elif value is not None:
        yield kind, str(value)


def _lists_nothing(value: Any, names: TypeNames) -> bool:
    keys = value if isinstance(value, dict) else ()
    return any(key.lower() == "entities" or names.find(key) is not None for key in keys)


def _in_lines(reply: str, names: TypeNames) -> Iterator[Claim]:
    marks = r"[\"'`*_]{0,3}"
    kind = rf"{marks}({names.pattern}){marks}"
    type_first = re.compile(rf"(?:^|[;；؛,，、،。.:：|{{])\s?{kind}\s?(?:[:：=]|->|→|\s[-–—]\s){marks}", re.I)
    type_last = re.compile(
        rf"(?:[(（\[:：=→]|->|\s[-–—])\s?(?:type: )?{kind}(?:[)）\]]|(?=\s?(?:[;；,，、.。]|$)))", re.I
    )
    heading = None
    for written in reply.splitlines():
        line = " ".join(BULLET.sub("", written).split())
        cells = [cell for cell in line.strip("|").split("|") if cell.strip()]
        if names.find(line) is not None:
            heading = names.find(line)
        elif len(cells) > 1 and (typed := [cell for cell in cells if names.find(cell) is not None]):
            yield from (
                (names.find(typed[0]), cell) for cell in cells if cell not in typed and not cell.strip().isdigit()
            )
        elif len(parts := type_first.split(line)) > 1:
            yield from zip(map(names.find, parts[1::2]), parts[2::2], strict=True)
        elif len(parts := type_last.split(line)) > 1:
            yield from zip(
                map(names.find, parts[1::2]), (part.lstrip(";；,，、 ") for part in parts[:-1:2]), strict=True
            )
        elif line.rstrip(WRAPPING).endswith((":", "：")) or written.startswith("#"):
            heading = None
        elif line and (heading is not None or BULLET.match(written)):
            yield heading, line


def _in_text(written: str, text: str, separators: Sequence[str] = SEPARATORS) -> list[str]:
    """The mention less any wrapping that the text lacks; or else those that it lists."""
    written = written.strip()
    if NOTHING.fullmatch(written):
        return []
    bare = written.strip(WRAPPING + ",，、;；")
    for mention in (written, bare, bare.strip(WRAPPING + ".。!")):
        if mention and (spelt := _as_spelt(mention, text)):
            is_sentence_end = spelt.endswith((".", "。")) and text.rstrip().endswith(spelt)
            return [spelt[:-1] if is_sentence_end and not ABBREVIATION.search(spelt) else spelt]
    for place, separator in enumerate(separators, 1):
        if len(parts := re.split(separator, written)) > 1:
            parts = parts[:1] if place == len(separators) else parts  # a remark follows the last kind
            return [one for part in parts for one in _in_text(part, text, separators[place:] or ["(?!)"])]
    return []


def _as_spelt(mention: str, text: str) -> str:
    """An LLM straightens quotes, composes accents and narrows wide letters."""
    if locate(text, [(0, mention)]):
        return mention
    folded = [_folded(character) for character in text]
    origins = [place for place, piece in enumerate(folded) for _ in piece]
    found = locate("".join(folded), [(0, "".join(map(_folded, mention)))])
    spelt = text[origins[found[0][0]] : origins[found[0][1] - 1] + 1] if found else ""
    return spelt if locate(text, [(0, spelt)]) else ""


def _folded(character: str) -> str:
    return unicodedata.normalize("NFKD", character).translate(LOOKALIKES)
