"""Whether a label's name is a code, which does not say what the label means."""

import regex

EMPTY_WORDS = {"yes", "no", "true", "false", "class", "label", "category", "group", "other"}
LONGEST_ACRONYM = 4


def is_code(name: str, *, if_in_doubt: bool = False) -> bool:
    """As "0", "K3" and "yes" are. A short word in capitals leaves doubt: it may be "ENTY", or "JOY"."""
    return all(
        word.casefold() in EMPTY_WORDS
        or (len(word) < 3 and word.isascii())
        or (if_in_doubt and word.isupper() and len(word) <= LONGEST_ACRONYM)
        for word in regex.findall(r"\p{L}[\p{L}\p{M}]*", name)
    )
