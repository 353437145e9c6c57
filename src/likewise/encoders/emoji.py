"""Emoji as words. To most encoders, every emoji is the same unknown token."""

import re
import unicodedata

EMOJI = re.compile("[\u2600-\u27bf\u2b50\U0001f300-\U0001f3fa\U0001f400-\U0001faff]")
MODIFIERS = "\ufe0f\u200d\U0001f3fb-\U0001f3ff"  # style, joiner and skin tones
RUN = re.compile(f"({EMOJI.pattern})(?:\\1|[{MODIFIERS}])*")
FILLER = re.compile(r"\b(?:sign|symbol|mark|heavy|black|white) ?")


def spelt_out(text: str) -> str:
    """Each run of one emoji becomes its Unicode name."""
    return text if text.isascii() else RUN.sub(lambda run: f" {_name(run[1])} ", text)


def _name(emoji: str) -> str:
    return FILLER.sub("", unicodedata.name(emoji, emoji).lower()).strip() or emoji
