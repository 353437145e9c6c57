import csv
import gc
import hashlib
import random
import shutil
import tempfile
from functools import cache, lru_cache
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from likewise.auto import reader_choice
from likewise.cli import main
from likewise.encoders import encoder
from likewise.llms.local import llm as local
from likewise.llms.protocol import Answer, Sharing, Usage, Written
from likewise.tables.files import read_table, write_table
from likewise.tables.records import from_records, to_records

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEMO = Path(__file__).parents[1] / "demo/tickets.csv"

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

# Model-written parts of sentences, from which tables of any size are made.
TOPICS = {
    "weather": ["the rain", "the snow forecast", "a thunderstorm", "the heatwave", "strong wind", "morning fog"],
    "food": ["a pasta recipe", "baking bread", "a spicy curry", "tomato soup", "grilled fish", "a chocolate cake"],
    "money": ["my bank loan", "the interest rate", "a tax refund", "my savings", "a credit card", "the mortgage"],
    "sport": ["the football match", "a tennis final", "the marathon", "a rugby team", "the golf open", "a boxing bout"],
    "music": ["a guitar solo", "the jazz album", "a piano concerto", "the rock band", "an opera singer", "the drummer"],
    "pets": ["my puppy", "a sick kitten", "the hamster cage", "dog training", "my parrot", "a goldfish bowl"],
    "travel": ["a cheap flight", "the hotel booking", "my passport", "a train ticket", "the cruise", "lost luggage"],
}
OPENINGS = [
    "Tell me about",
    "I have a question on",
    "Any news of",
    "We talked about",
    "I keep thinking of",
    "Help with",
]
ENDINGS = ["please", "today", "if you can", "this week", "again", "for my sister", "right now", "in Leeds"]


def topic_rows(count, topics=TOPICS, seed=0):
    """Distinct (text, label) rows, the labels taking turns."""
    chance, columns = random.Random(seed), []
    for label in topics:
        texts = [f"{a} {b} {c}" for a in OPENINGS for b in TOPICS[label] for c in ENDINGS]
        columns.append([(text, label) for text in chance.sample(texts, len(texts))])
    return [row for turn in zip(*columns, strict=True) for row in turn][:count]


def partly_labelled(rows, kept):
    return [{"text": text, "label": label if i < kept else None} for i, (text, label) in enumerate(rows)]


def accuracy(predicted, rows):
    return sum(guess == label for guess, (_, label) in zip(predicted, rows, strict=True)) / len(rows)


def read_csv(path, **dialect):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file, **dialect))


def read_rows(path):
    return list(to_records(read_table(Path(path), ["text"])))


def write_rows(path, rows):
    """As a person's own program saves a file: likewise has no record of it."""
    with tempfile.TemporaryDirectory() as folder:
        write_table(from_records(rows, "rows"), Path(folder, Path(path).name))
        shutil.copyfile(Path(folder, Path(path).name), path)


def visible():
    return {path.name for path in Path().glob("[!.]*")}


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache") / "likewise"
    monkeypatch.setenv("LIKEWISE_CACHE_DIR", str(folder))
    return folder


@pytest.fixture(autouse=True)
def no_reader(monkeypatch):
    """Tests that use noise for labels would wait for the reader's trial. test_reader.py lets it run."""
    monkeypatch.setattr(reader_choice, "MOST_LABELS", 0)


@pytest.fixture(autouse=True, scope="module")
def memory_is_freed():
    """The command turns the garbage collector down, and finished jobs hold models."""
    yield
    gc.collect()


@pytest.fixture(autouse=True, scope="session")
def models_load_once():
    """Real models, shared between tests."""
    load_runner, runners = local.load_runner, {}

    def shared_runner(files, hardware, usage):
        if (files, hardware) not in runners:
            runners[files, hardware] = load_runner(files, hardware, usage)
        runners[files, hardware].usage = usage
        return runners[files, hardware]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoder, "load_embedder", lru_cache(maxsize=6)(encoder.load_embedder))
        patch.setattr(local, "load_tokenizer", cache(local.load_tokenizer))
        patch.setattr(local, "load_runner", shared_runner)
        yield


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


class NoisyLLM:
    """Answers by a hash of the prompt: repeatable, useless, and quick. It keeps what it was asked."""

    name = "noise"
    sharing = Sharing(rows=64, options=4, demonstrations=3, spare_options=False)
    scores_answers = scores_text = True

    def __init__(self, salt=""):
        self.usage, self.asked, self.salt = Usage(), [], salt

    def noise(self, *parts):
        return -1 - hashlib.sha256(repr((self.salt, parts)).encode()).digest()[0] / 64

    def fits(self, prompt, reply_tokens=16):
        return True

    def choose(self, choices):
        self.asked += choices
        return [[Answer([self.noise(c.context, row, o) for o in c.options]) for row in c.rows] for c in choices]

    def logprob(self, pairs):
        self.asked += pairs
        return [[self.noise(*pair)] for pair in pairs]

    def generate(self, requests):
        self.asked += requests
        words = [request.prompt.rpartition("Text: ")[2].split()[0] for request in requests]
        return [
            Written(f"person: {word}", [self.noise(r.prompt, r.seed)]) for word, r in zip(words, requests, strict=True)
        ]
