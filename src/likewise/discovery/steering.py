"""--about: what of each text the grouping sees."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from likewise.discovery.naming import FILLERS
from likewise.encoders.encoder import Encoder
from likewise.errors import listing
from likewise.llms.protocol import LLM, Writing
from likewise.remarks import remark
from likewise.targets.forms import shorten

ADDRESS = re.compile(r"https?://\S+|www\.\S+|(?<![\w.+-])[\w.+-]*@\w+(?:\.\w+)*")
HANDLE = re.compile(r"(?<!\w)@(\w+)")
WORD = re.compile(r"#?([^\W\d_]\w+)(?:['’]s\b)?")
INNER_WORD = re.compile(r"(?<=\w )[^\W\d_]\w+")  # one that starts no sentence
MOST_WORDS, FEWEST_USES = 2000, 3
READ_WORDS = 400  # of a text

# What --about may ask for: where names are the point, where they are a part of it, and where they are in the way.
BY_NAME = ["the company", "the brand", "the person", "the place", "the country", "who it is sent to"]
BY_THING = ["the product", "the feature", "the device", "the item"]
BY_MATTER = ["the complaint", "the topic", "the problem", "the request", "the intent", "the reason", "the feeling"]
BY_MATTER += ["what the customer wants", "what is wrong with the product", "the complaint about the company"]

# The direction from the second list to the first tells a name from a word, whatever its letter case.
NAMES = "sony toyota adidas lufthansa pepsi ikea hsbc verizon tesco airbnb nokia fedex hilton ebay siemens qantas"
NAMES += " maria john ahmed london texas japan"
PLAIN = "car shoes flight drink furniture bank phone shop hotel parcel music film refund late broken password account"
PLAIN += " payment order app internet cancel help why please price card taxi"
# From 0 at the second list to 1 at the first: for a word that is often capitalised, and for any word.
# Chosen on twenty other companies and the commonest words of two sets of intents, with two encoders.
NAMELIKE, SURELY_NAME = 0.43, 0.75


def steered(texts: Sequence[str], about: str, encoder: Encoder) -> list[str]:
    """The texts without handles, addresses and names or, if `about` asks for those, with nothing else."""
    texts = [shorten(text, READ_WORDS) for text in texts]
    aim = max(BY_MATTER, BY_THING, BY_NAME, key=lambda phrases: _cosines([about], phrases, encoder).max())
    names = {} if aim is BY_THING else dict.fromkeys(_names_in(texts, encoder))
    such_as = f" and names ({listing(list(names)[:6])})" if names else ""
    if aim is BY_NAME:
        remark(f"For --about, rows are grouped by their handles{such_as}, where they have any.")
        kept = [" ".join(word for word in WORD.findall(text) if word.lower() in names) for text in texts]
    else:
        remark(f"For --about, the grouping ignores links, handles{such_as}.")
        kept = [WORD.sub(lambda word: "" if word[1].lower() in names else word[0], ADDRESS.sub("", t)) for t in texts]
    return [" ".join(some.split()).lstrip(",: ") or text for some, text in zip(kept, texts, strict=True)]


def answers(texts: Sequence[str], about: str, llm: LLM) -> list[str]:
    """What an LLM says of each text; empty where it says nothing."""
    question = f"In at most six words, state only this about the text: {about}"
    prompts = [f"Text: {shorten(text, 150)}\n\n{question}" for text in texts]
    replies = llm.generate([Writing(prompt, 24, chat=True, one_line=True) for prompt in prompts])
    if failures := [reply.failure for reply in replies if reply.failure]:
        remark(f"{llm.name} did not answer --about for {len(failures):,} of {len(texts):,} rows ({failures[0]}).")
    return [reply.text.strip() for reply in replies]


def _names_in(texts: Sequence[str], encoder: Encoder) -> list[str]:
    """In lower case: the commoner words that are written like names or read like them, and handles."""
    bare = [ADDRESS.sub(".", text) for text in texts]
    spellings = Counter(word for text in bare for word in WORD.findall(text))
    uses = Counter(word.lower() for word in spellings.elements())
    words = [word for word, count in uses.most_common(MOST_WORDS) if count >= FEWEST_USES and word not in FILLERS]
    handles = [handle.lower() for text in texts for handle in HANDLE.findall(text)]
    if not words:
        return handles
    name, plain = (encoder.encode(some.split()).vectors.mean(0) for some in (NAMES, PLAIN))
    likeness = (encoder.encode(words).vectors - plain) @ (name - plain) / np.sum((name - plain) ** 2)
    # Capitals say nothing in a title, in shouting, or where all nouns have them.
    inner = [INNER_WORD.findall(text) for text in bare]
    sober = [word for some in inner if 2 * sum(not word.islower() for word in some) < len(some) for word in some]
    capitals = Counter(word.lower() for word in sober if not word.islower())
    telling = capitals.total() < len(sober) / 4

    def is_name(word: str, like: float) -> bool:
        capitalised = spellings[word] < uses[word] * 2 / 3
        stands_out = telling and capitals[word] >= max(2, spellings[word] / 2)
        return stands_out or like > (NAMELIKE if capitalised else SURELY_NAME)

    return [word for word, like in zip(words, likeness.tolist(), strict=True) if is_name(word, like)] + handles


def _cosines(texts: Sequence[str], others: Sequence[str], encoder: Encoder) -> np.ndarray:
    return encoder.encode(texts).vectors @ encoder.encode(others).vectors.T
