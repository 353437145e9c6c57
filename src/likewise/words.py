"""Where a text's words are, in any script."""

import regex

# In scripts without spaces, every character is a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Hangul}"
WORD = regex.compile(rf"[\w--[{_UNSPACED}_]]+|(?=\S)\X", regex.VERSION1)


def split_words(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in WORD.finditer(text)]
