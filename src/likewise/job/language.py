"""Whether a table is in English, which decides the default encoder."""

from collections.abc import Sequence

from likewise.predictions import Item
from likewise.runtime.cache import Cache, key_of

ROWS, CHARACTERS = 120, 300
FOREIGN_SHARE = 0.2  # from here on, the multilingual encoder gains more than it loses


def is_english(items: Sequence[Item], cache: Cache) -> bool:
    some = items[:: -(-len(items) // ROWS) or 1]
    texts = [(item if isinstance(item, str) else " ".join(item))[:CHARACTERS].lower() for item in some]
    return cache.remember(key_of("english", texts), lambda: bytes([_judge(texts)])) == bytes([True])


def _judge(texts: list[str]) -> bool:
    """Short texts are often misjudged, so a row counts as foreign only where the detector is sure of it."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    sure = [language for language, chance in map(identifier.classify, texts) if chance > 0.7]
    foreign = sum(language != "en" for language in sure)
    return foreign < max(2, FOREIGN_SHARE * len(sure), 0.1 * len(texts))
