"""A loopback server that replays a strong model's recorded answers, perhaps spoilt. It does not react to the prompt."""

import random

from likewise.targets.forms import shorten
from tests.scripted_server import ScriptedServer

SPOILT_MORE = {"high": 1.0, "medium": 1.5, "low": 2.0}  # a less sure answer is spoilt more often


def plain(label: str) -> str:
    return " ".join(label.replace("_", " ").split())


def spoilt(rows: list[dict], share: float) -> list[dict]:
    """With this share of the answers swapped for the second choice or for any label, each half of the time."""
    chance, labels = random.Random(0), sorted({row["label"] for row in rows})
    scale = share * len(rows) / sum(SPOILT_MORE[row["sure"]] for row in rows)
    return [
        row | {"answer": chance.choice([row["second"], chance.choice(labels)])}
        if chance.random() < scale * SPOILT_MORE[row["sure"]]
        else row
        for row in rows
    ]


def replaying(rows: list[dict]) -> ScriptedServer:
    """It counts a token for every four characters."""
    recorded = {shorten(row["text"], words): row for row in rows for words in (100, 200)}

    def answer(text: str, options: list[str]) -> dict:
        row, offered = recorded[text.partition(" (suggested: ")[0]], {plain(option): option for option in options}
        if isinstance(row["answer"], list):
            return {
                "labels": [offered[name] for name in map(plain, row["answer"]) if name in offered],
                "sure": row["sure"],
            }
        none = next((option for option in options if option.startswith("none")), None)
        label = offered.get(plain(row["answer"])) or none or offered.get(plain(row["second"] or "")) or options[0]
        return {"label": label, "sure": row["sure"]}

    return ScriptedServer(answer)
