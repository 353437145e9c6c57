"""Find entities of any type from its name: ask a question-answering model, then compare the rows' answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import regex
from scipy.special import expit, logsumexp

from likewise.encoders.answerer import Answerer
from likewise.encoders.encoder import unit, widened
from likewise.words import split_passages, split_words

LONGEST = 10  # words in a span
DESCRIPTION_WORDS = 30
LEAST_ODDS = -4.5  # the log odds below which a span is no candidate
JOINING = {"and", "or"}
FUNCTION_WORDS = JOINING | {"the", "a", "an", "of", "in", "to", "for", "with", "by", "on", "at", "his", "her", "its"}

# Log odds. One logistic regression, on 1,300 tuning rows of BC5CDR, CrossNER's music, CoNLL-2003 and WNUT-17.
BASE_ODDS = 0.73
WEIGHTS = {
    "margin": 0.16,  # of the span's score over that of no answer
    "behind_best_span": -0.09,
    "stands_out": 0.77,  # its share of the chance that the model gives to spans
    "behind_other_types": -0.52,
    "rival_start": -0.81,  # a word inside it could as well start an answer
    "rival_end": -0.66,
    "one_word": -0.95,
    "punctuated": -1.1,
    "joined": -0.51,
    "loose_start": -0.86,  # with a function word or a mark
    "loose_end": -1.9,
    "no_letters": -2.93,
    "cuts_capitals": -2.96,  # it starts or ends within a run of words with capitals
    "holds_type": 1.26,  # answers leave out the question's own words, as in "Which award?" "Grammy."
    "is_type": -2.39,
    "before_type": -2.73,
}
# A second one, on the same rows: those odds, likeness to the type's other spans, and more likeness to another type's.
OWN_ODDS, LIKENESS, RIVAL_LIKENESS = 0.85, 4.3, -7.0
BOLDNESS = 0.85  # added to the odds, since F1 on those rows is best with spans down to a chance of about 0.18
HALF_TRUST = 10  # spans, for likeness to count half


class Candidates(NamedTuple):
    """One text's."""

    bounds: np.ndarray  # each span's first word, and the word after its last
    types: np.ndarray
    odds: np.ndarray

    def vectors(self, features: np.ndarray) -> np.ndarray:
        sums = np.insert(widened(features).cumsum(0), 0, 0, axis=0)
        return (sums[self.bounds[:, 1]] - sums[self.bounds[:, 0]]) / np.diff(self.bounds).astype(np.float32)


@dataclass(frozen=True)
class Questions:
    answerer: Answerer
    names: Sequence[str]
    descriptions: Sequence[str]

    @property
    def texts(self) -> list[str]:
        questions = []
        for name, about in zip(map(plain_name, self.names), self.descriptions, strict=True):
            meaning = " ".join(about.split()[:DESCRIPTION_WORDS]).rstrip(".")
            questions.append((f"{name}: {meaning}. " if meaning else "") + f"Which {name} is mentioned?")
        return questions

    def cost(self, text: str) -> int:
        """The words that the model reads to answer them all."""
        passages, words = len(split_passages(text)), len(split_words(text))
        return sum(words + passages * len(split_words(question)) for question in self.texts)

    def candidates(self, texts: Sequence[str]) -> list[Candidates]:
        return list(map(self._candidates, texts, self.answerer.scores(texts, self.texts)))

    def _candidates(self, text: str, scores: list[np.ndarray]) -> Candidates:
        parts, before, names = [], 0, list(map(plain_name, self.names))
        for passage, logits in zip(split_passages(text), scores, strict=True):
            words = [passage[start:end] for start, end in split_words(passage)]
            bounds, clues = _clues(words, names, logits)
            odds = np.asarray(BASE_ODDS + sum(WEIGHTS[name] * clue for name, clue in clues.items()))
            types, spans = np.nonzero(odds > LEAST_ODDS)
            parts.append((before + bounds[spans], types, odds[types, spans]))
            before += len(words)
        return Candidates(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Asker:
    """Trusts an answer more where it is like the other rows' answers to the same question."""

    questions: Questions
    mean: np.ndarray  # of the candidates' vectors
    centres: np.ndarray  # of each type's
    usual: np.ndarray  # the likeness of each type's candidates to its centre

    @classmethod
    def fit(cls, questions: Questions, texts: Sequence[str], features: Iterable[np.ndarray]) -> "Asker":
        found = questions.candidates(texts)
        vectors = np.concatenate([some.vectors(words) for some, words in zip(found, features, strict=True)])
        _, types, odds = map(np.concatenate, zip(*found, strict=True))
        mean = vectors.sum(0) / max(1, len(vectors))
        vectors = unit(vectors - mean)
        chances = (expit(odds) * (types == np.arange(len(questions.names))[:, None])).astype(np.float32)
        centres = unit(chances**2 @ vectors) * (chances.sum() / (chances.sum() + HALF_TRUST))
        return cls(questions, mean, centres, (chances * (centres @ vectors.T)).sum(1) / (chances.sum(1) + 1e-9))

    def marks(self, texts: Sequence[str], features: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each text, words x types x 2: the chances that a word begins an entity, and that it continues one."""
        return list(map(self._marks, self.questions.candidates(texts), features))

    def _marks(self, found: Candidates, features: np.ndarray) -> np.ndarray:
        likeness = unit(found.vectors(features) - self.mean) @ self.centres.T
        own = likeness[np.arange(len(likeness)), found.types]
        odds = OWN_ODDS * found.odds + LIKENESS * (own - self.usual[found.types])
        odds += RIVAL_LIKENESS * (likeness.max(1) - own) + BOLDNESS
        marks = np.zeros((len(features), len(self.centres), 2), np.float32)
        for (first, end), kind, chance in zip(found.bounds, found.types, expit(odds), strict=True):
            marks[first, kind, 0] += chance
            marks[first + 1 : end, kind, 1] += chance
        return marks


def plain_name(name: str) -> str:
    """`DRUG_NAME` and `drugName` are "drug name"."""
    return regex.sub(r"_|(?<=\p{Ll})(?=\p{Lu})", " ", name).lower()


def _clues(words: list[str], names: Sequence[str], logits: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Every span's bounds, and what speaks for or against it, in arrays that broadcast to types x spans."""
    first, last = np.nonzero(np.tri(len(words), k=LONGEST - 1) - np.tri(len(words), k=-1))
    opens, closes = logits[:, 1:, 0, 0], logits[:, 1:, 1, 1]
    margin = opens[:, first] + closes[:, last] - logits[:, 0, 0].sum(1, keepdims=True)
    inner = np.minimum(first[:, None] + np.arange(LONGEST), last[:, None])

    def count(flags: list[bool] | np.ndarray) -> np.ndarray:
        sums = np.cumsum(np.insert(np.array(flags, int), 0, 0, axis=-1), axis=-1)
        return sums[..., last + 1] - sums[..., first]

    def rival(scores: np.ndarray, edge: np.ndarray) -> np.ndarray:
        others = np.where(inner == edge[:, None], -np.inf, scores[:, inner]).max(2)
        return np.maximum(others - scores[:, edge] + 3, 0)

    stems = [{word.removesuffix("s") for word in name.casefold().split()} - FUNCTION_WORDS for name in names]
    named = np.array([[word.casefold().removesuffix("s") in some for word in [*words, ""]] for some in stems])
    capital = np.array([place > 0 and word[0].isupper() for place, word in enumerate(words)])
    within_name = np.r_[False, capital[1:] & capital[:-1], False]
    loose = np.array([word in FUNCTION_WORDS or not word[0].isalnum() for word in words])
    size, of_name = last + 1 - first, count(named)
    return np.c_[first, last + 1], {
        "margin": margin,
        "behind_best_span": margin.max(1, keepdims=True) - margin,
        "stands_out": np.exp(margin - logsumexp(margin, 1, keepdims=True)),
        "behind_other_types": logsumexp(margin, 0) - margin,
        "rival_start": rival(opens, first),
        "rival_end": rival(closes, last),
        "one_word": size == 1,
        "punctuated": count([word in ",;()" for word in words]) > 0,
        "joined": count([word in JOINING for word in words]) > 0,
        "loose_start": loose[first],
        "loose_end": loose[last],
        "no_letters": count([any(map(str.isalpha, word)) for word in words]) == 0,
        "cuts_capitals": within_name[first] * 1 + within_name[last + 1],
        "holds_type": (of_name > 0) & (of_name < size),
        "is_type": of_name == size,
        "before_type": named[:, last + 1],
    }
