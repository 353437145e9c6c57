"""Where a text's words and passages are, in any script."""

import regex

# In scripts without spaces, every character is a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Hangul}"
WORD = regex.compile(rf"[\w--[{_UNSPACED}_]]+|(?=\S)\X", regex.VERSION1)
# A stop after a short word with a capital, as in "Dr. Lee", ends nothing.
_SENTENCE_END = regex.compile(r"""(?<!\b\p{Lu}\w{0,3} ?)[.!?]["'\p{Pf})]?(?=\s++\P{Ll})|\S(?=[^\S\n]*+\n\s*+\P{Ll})""")
FEWEST_WORDS, PASSAGE_WORDS = 6, 100


def split_words(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in WORD.finditer(text)]


def split_passages(text: str) -> list[str]:
    """Sentences, more or less. Their words, end to end, are the text's words."""
    words, passages, first = split_words(text), [], 0
    ends = {match.end() for match in _SENTENCE_END.finditer(text)}
    for last, (_, end) in enumerate(words):
        length, left = last + 1 - first, len(words) - last - 1
        is_clause = length > PASSAGE_WORDS * 3 // 4 and text[end - 1] in ",;:."
        if not left or length == PASSAGE_WORDS or (min(length, left) >= FEWEST_WORDS and (end in ends or is_clause)):
            passages.append(text[words[first][0] : end])
            first = last + 1
    return passages
