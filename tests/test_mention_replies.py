import pytest

from likewise.llms.protocol import Written
from likewise.targets.forms import LabelScheme
from likewise.targets.spans import EntityForm

TYPES = ["person", "home_city"]
FORM = EntityForm(LabelScheme(TYPES, ["", ""]))


def read(reply, text="Ann Lee met Bob in Rome."):
    spans = FORM.read(text, Written(reply)).answer
    return spans if spans is None else [(TYPES[kind], text[start:end]) for start, end, kind in spans]


@pytest.mark.parametrize(
    "reply",
    [
        '{"entities": [{"text": "Ann Lee", "type": "person"}, {"text": "Bob", "type": "person"}, '
        '{"text": "Rome", "type": "home_city"}]}',
        'Sure:\n```json\n{"people": ["Ann Lee", "Bob"], "Home City": "Rome"}\n```',
        '[["Ann Lee", "person"], ["person", "Bob"], ["Rome", "home_city"]]',
        '{"Ann Lee": "person", "Bob": "PERSON", "Rome": "home_city"}',
        '{"entity": "Ann Lee", "label": "person"}\n{"entity": "Bob", "label": "person"}\n'
        '{"entity": "Rome", "label": "home_city"}',
        "person: Ann Lee; person: Bob; home_city: Rome.",
        "person: Ann Lee, person: Bob, home_city: Rome",
        "The entities are:\n\n- **Person**: Ann Lee\n- **Person:** Bob\n* home city: “Rome”\n\nAnything else?",
        "1. person: Ann Lee and Bob\n2. home_city: Rome (the capital)",
        "### Persons\n- Ann Lee\n- Bob\n\n**Home cities:**\n• Rome",
        "Ann Lee (person), Bob (person), Rome (home_city)",
        "- Ann Lee - person\n- Bob: person\n- Rome → home_city",
        "| Text | Type |\n|---|---|\n| Ann Lee | person |\n| Bob | person |\n| Rome | home_city |",
        "person：Ann Lee、Bob；home_city：「Rome」。",
        "<think>person: Rome</think>\nperson: ann lee, Bob\nhome_city: Rome",
    ],
)
def test_entities_are_read_in_any_layout(reply):
    assert read(reply) == [("person", "Ann Lee"), ("person", "Bob"), ("home_city", "Rome")]


@pytest.mark.parametrize(
    "reply", ['{"entities": []}', "```json\n[]\n```", "None.", "person: none\nhome_city: none", "No entities found."]
)
def test_a_reply_may_say_that_there_are_none(reply):
    assert read(reply) == []


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I cannot help [].",
        '{"ok": []}',
        '{"entities": [{"text": "Zed", "type": "person"}]}',
        '{"entities": [{"text": "Bob", "type": "animal"}]}',
        '{"entities": ["Bob"]}',
        '{"entities": [{"text": "Bo',
        "<think>person: Bob",
        "person:",
        "[" * 5000,
    ],
    ids=lambda reply: reply[:50],
)
def test_what_cannot_be_read_is_a_failure(reply):
    assert read(reply) is None


@pytest.mark.parametrize(
    ("said", "text", "mention"),
    [
        ("李明", "我见了李明。", "李明"),
        ("O'Neil", "Ask O’Neil", "O’Neil"),
        ("José", "Ask Jose\u0301 now", "Jose\u0301"),
        ("Smith, Jr.", "Ask Smith, Jr. now", "Smith, Jr."),
        ("Dr: No; Yes", "Ask Dr: No; Yes", "Dr: No; Yes"),
        ("محمد", "قال محمد، نعم", "محمد"),
    ],
)
def test_mentions_keep_their_script_and_punctuation(said, text, mention):
    for reply in (f"person: {said}", f'{{"entities": [{{"text": "{said}", "type": "person"}}]}}'):
        assert read(reply, text) == [("person", mention)]
