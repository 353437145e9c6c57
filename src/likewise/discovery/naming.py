"""A name and a description for each group: from its keywords, or from an LLM."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from math import log
from statistics import mean

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from likewise.llms.protocol import LLM, Structured, Writing, object_schema
from likewise.remarks import remark
from likewise.targets.forms import shorten
from likewise.targets.labels import label_key

WORD = re.compile(r"[^\W\d_]{2,24}(?:['’][^\W\d_]+)?")
LINK = re.compile(r"https?://\S+|www\.\S+")
KEYWORDS, NAME_WORDS = 8, 3
NAME_SHARE = 0.35  # of the best keyword's score, which another needs to be in the name
SHOWN_WORDS = 40  # of a typical text, in a description or a prompt
MOST_NAME_WORDS = 8
FILLERS = ENGLISH_STOP_WORDS - {"bill", "call", "fire", "interest", "name", "top", "system", "amount", "empty", "move"}
FILLERS |= {"did", "does", "just", "like", "need", "want", "tell", "know", "hi", "hello", "thanks", "null", "nan", "na"}


@dataclass(frozen=True)
class Proposal:
    label: str
    description: str
    keywords: list[str]
    examples: list[str]  # the most typical first
    rows: int = 0


def words_of(text: str) -> list[str]:
    words = WORD.findall(LINK.sub(" ", shorten(text, 400)).lower())
    return [word for word in words if word not in FILLERS and not {"'", "’"} & set(word)]


def named_by_keywords(
    texts: Sequence[str], members: Sequence[Sequence[int]], typical: list[list[str]]
) -> list[Proposal]:
    """A keyword is in many of a group's texts, and in few of all the texts."""
    words = [list(dict.fromkeys(words_of(text))) for text in texts]
    overall, proposals = Counter(word for some in words for word in some), []
    for rows, examples in zip(members, typical, strict=True):
        counts = Counter(word for row in rows for word in words[row])
        scores = {word: n * log(1 + n / len(rows) * len(texts) / overall[word]) for word, n in counts.items()}
        keywords = sorted(scores, key=scores.__getitem__, reverse=True)[:KEYWORDS]
        best = [word for word in keywords[:NAME_WORDS] if scores[word] >= NAME_SHARE * scores[keywords[0]]]
        places = {word: mean(words[row].index(word) for row in rows if word in words[row]) for word in best}
        name = " ".join(sorted(best, key=places.__getitem__)) or "group"
        proposals.append(Proposal(name, f"Texts like: {shorten(examples[0], SHOWN_WORDS)}", keywords, examples))
    return proposals


def named_by_llm(proposals: list[Proposal], llm: LLM, about: str | None) -> list[Proposal]:
    """A group for which the LLM gives no name keeps the one that it has."""
    replies = llm.generate([_request(one, about, llm) for one in proposals])
    found = [None if reply.failure or reply.cut_off else _read(reply.text) for reply in replies]
    if failed := found.count(None):
        cause = next((f" ({reply.failure})" for reply in replies if reply.failure), "")
        remark(f"{llm.name} gave no name for {failed:,} of {len(found):,} labels{cause}. Those are named by keywords.")
    return [
        replace(one, label=said[0], description=said[1] or one.description) if said else one
        for one, said in zip(proposals, found, strict=True)
    ]


def told_apart(proposals: list[Proposal], existing: Iterable[str]) -> list[Proposal]:
    """Two rows with one name would be one label, so a later one gets another keyword, or else a number."""
    taken, distinct = set(map(label_key, existing)), []
    for one in proposals:
        longer = [f"{one.label} {word}" for word in one.keywords if word not in one.label.lower().split()]
        numbered = (f"{one.label} {number}" for number in count(2))
        name = next(name for names in ([one.label], longer, numbered) for name in names if label_key(name) not in taken)
        taken.add(label_key(name))
        distinct.append(replace(one, label=name))
    return distinct


def _request(proposal: Proposal, about: str | None, llm: LLM) -> Writing:
    context = "These texts form one category" + (f", grouped by {about}.\n" if about else ".\n")
    lines = [f"- {json.dumps(shorten(text, SHOWN_WORDS), ensure_ascii=False)}\n" for text in proposal.examples]
    while len(lines) > 1 and not llm.fits(context + "".join(lines), 200):
        lines.pop()
    shown = f"{''.join(lines)}Keywords: {', '.join(proposal.keywords)}\n\n"
    wanted = "a name of two to four words for the category, in the texts' language"
    schema = object_schema(name={"type": "string"}, description={"type": "string"})
    question = f'{shown}Give {wanted}, and a description in one sentence, as JSON: {{"name": ..., "description": ...}}'
    structured = Structured(context, question, 150, schema, lambda reply: "{" in reply and bool(_read(reply)))
    prompt = f"{context}{shown}Give {wanted}. Reply with the name alone."
    return Writing(prompt, 24, chat=True, one_line=True, structured=structured)


def _read(reply: str) -> tuple[str, str] | None:
    """A name and a description from JSON, or a bare name."""
    name, description = reply.rpartition(":")[2], ""
    if "{" in reply:
        try:
            said = json.JSONDecoder().raw_decode(reply, reply.index("{"))[0]
            name, description = said["name"].strip(), (said.get("description") or "").strip()
        except (ValueError, KeyError, AttributeError):
            return None
    words = re.sub(r'[;,:"“”*`]', " ", name).strip(" .'-").split()  # those would split a name in a list of labels
    is_name = 0 < len(words) <= MOST_NAME_WORDS and any(map(str.isalpha, name)) and " ".join(words).lower() != "none"
    return (" ".join(words), shorten(description, 2 * SHOWN_WORDS)) if is_name else None
