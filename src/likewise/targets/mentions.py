"""Entities written as "type: mention; type: mention", by people and by LLMs, and their places in a text."""

import re
from collections.abc import Sequence
from itertools import chain, repeat
from typing import TypeVar

Type = TypeVar("Type")

# Scripts written without spaces, or with particles joined to names: there a word may end at any character.
UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


def split_mentions(written: str) -> list[tuple[str, str]]:
    """(type, mention) pairs. A semicolon that no "type:" follows belongs to the mention."""
    parts = (part.partition(":") for part in re.split(r"[;\n]\s*(?=[^;:\n]+:)", written.strip().rstrip(";")))
    return [(kind.strip(), mention.strip()) for kind, _, mention in parts if kind.strip() and mention.strip()]


def types_by_mention(mentions: Sequence[tuple[Type, str]]) -> dict[str, list[Type]]:
    types: dict[str, list[Type]] = {}
    for kind, mention in mentions:
        types.setdefault(" ".join(mention.split()), []).append(kind)
    return types


def locate(text: str, mentions: Sequence[tuple[Type, str]]) -> list[tuple[int, int, Type]]:
    """Every occurrence of each mention as whole words, in another letter case only if there is none in its own.

    Longer mentions claim their places first. A mention that is not in the text gives nothing. One that is named with
    several types has them in the text's order.
    """
    spans: list[tuple[int, int, Type]] = []
    taken = bytearray(len(text))
    for mention, kinds in sorted(types_by_mention(mentions).items(), key=lambda pair: -len(pair[0])):
        pattern = r"\s+".join(map(re.escape, mention.split()))
        for flags in (re.NOFLAG, re.IGNORECASE):
            found = [m.span() for m in re.finditer(pattern, text, flags) if pattern and _is_whole(text, *m.span())]
            if found:
                break
        turns = chain(kinds, repeat(kinds[-1]))
        for start, end in found:
            if not any(taken[start:end]):
                taken[start:end] = b"\1" * (end - start)
                spans.append((start, end, next(turns)))
    return sorted(spans, key=lambda span: span[0])


def _is_whole(text: str, start: int, end: int) -> bool:
    edges = (text[at - 1 : at + 1] for at in (start, end) if 0 < at < len(text))
    return not any(edge.isalnum() and not UNSPACED.search(edge) for edge in edges)
