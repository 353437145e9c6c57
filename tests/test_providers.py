"""Against each scripted provider, every row gets its label or the job halts with the true cause."""

import json
import time
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import likewise
from likewise.llms.protocol import Choice, Writing
from likewise.llms.served import client, outcomes
from likewise.llms.served.budget import Budget
from likewise.llms.served.dialect import Dialect, Request
from likewise.llms.served.llm import ServedLLM
from likewise.llms.served.transport import Response
from likewise.options import LLMOptions
from likewise.predictions import CAPPED
from likewise.runtime.cache import Cache
from likewise.targets.forms import LabelScheme
from likewise.targets.spans import EntityForm
from tests.providers import BAD_EXAMPLE, BAD_ROW, GOLD, PROVIDERS, TOPICS, ProviderServer, Sent, error, late, thinks

TEXTS = list(GOLD)
CONTEXT = f"Label each text.\nText: rain\nLabel: weather\nText: {BAD_EXAMPLE}\nLabel: food\nText: soup\nLabel: food\n"
SENT = Dialect().body("x", Request("hello", 16, {"type": "object"}), 0)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(client, "LONGEST_BACKOFF", 0.01)


def connected(server, cache=None, **options):
    remote = client.Server(server.url, "x", Budget(LLMOptions(llm="x", base_url=server.url, **options)))
    remote.connect()
    return ServedLLM(remote, cache or Cache(on_disk=False), 4, 4096)


def ask(llm, size=8, question="topic"):
    batches = [tuple(TEXTS[start : start + size]) for start in range(0, len(TEXTS), size)]
    answers = llm.choose([Choice(CONTEXT, rows, tuple(TOPICS), question=question) for rows in batches])
    return dict(zip(TEXTS, (answer for some in answers for answer in some), strict=True))


def labels(answers):
    return {text: TOPICS[answer.best] for text, answer in answers.items() if not answer.failure}


@pytest.mark.parametrize("name", PROVIDERS)
def test_every_row_gets_its_label_or_the_true_cause_and_nothing_is_paid_twice(name, monkeypatch):
    provider, cache, start = PROVIDERS[name], Cache(on_disk=False), time.monotonic()
    monkeypatch.setenv("LIKEWISE_TIMEOUT", "0.3" if "drips" in name else "20")
    question = "topic" if len(name) % 2 else ""
    with ProviderServer(provider.behave) as server:
        try:
            answers = ask(llm := connected(server, cache), question=question)
        except likewise.InputError as refusal:
            assert provider.halts and provider.halts in str(refusal) and len(server.bodies) < 8
            return
        assert time.monotonic() - start < 8 and labels(answers).items() <= GOLD.items()
        assert provider.halts in llm.usage.halted and bool(provider.halts) == bool(llm.usage.halted)
        if not provider.halts:
            assert GOLD.keys() - labels(answers).keys() == ({BAD_ROW} if provider.refuses else set())
            assert provider.refuses in str(answers[BAD_ROW].failure) and len(server.bodies) < 45
        server.behave = lambda turn: None
        assert labels(ask(connected(server, cache), question=question)) == GOLD
    paid = Counter(text for turn in server.paid for _, text in turn.rows)
    assert paid.total() <= len(GOLD) + 8 * provider.wasted


@pytest.mark.parametrize(
    ("name", "effort"),
    [
        ("OpenAI: gpt-5 refuses four parameters", "minimal"),
        ("Ollama: thinks unless told not to", "none"),
        ("Ollama: thinks least at low", "low"),
        ("Anthropic: ignores the schema", None),
    ],
)
def test_little_thinking_is_asked_of_a_model_that_thinks(name, effort):
    with ProviderServer(PROVIDERS[name].behave) as server:
        ask(connected(server))
    assert {turn.body.get("reasoning_effort") for turn in server.paid} == {effort}


def test_a_small_cap_still_buys_answers_from_a_model_that_thinks():
    with ProviderServer(thinks(400)) as server:
        answers = ask(llm := connected(server, max_tokens=3000))
    assert labels(answers) and answers[TEXTS[-1]].failure == CAPPED and llm.usage.llm_tokens <= 3000


def test_logprobs_are_used_beside_an_end_token():
    with ProviderServer(PROVIDERS["vLLM: the end token among the logprobs"].behave) as server:
        answers = ask(llm := connected(server))
    assert llm.scores_answers and all(-0.6 < max(answer.scores) < -0.05 for answer in answers.values())


def test_only_the_refused_demonstration_is_left_out():
    refusing = ProviderServer(PROVIDERS["Azure: filters a demonstration"].behave)
    with refusing as server, pytest.warns(likewise.Remark, match=BAD_EXAMPLE):
        ask(connected(server))
    kept = CONTEXT.replace(f"Text: {BAD_EXAMPLE}\nLabel: food\n", "")
    assert [turn.prompt.startswith(kept) for turn in server.paid] == [True] * 5


def test_rows_left_out_are_asked_again_together_and_a_refused_batch_is_halved():
    def forgetful(turn):
        return turn.says(json.dumps({"rows": json.loads(turn.answer)["rows"][:25]})) if turn.rows else None

    with ProviderServer(forgetful) as server:
        answers = ask(connected(server), 40)
    assert [len(turn.rows) for turn in server.paid] == [40, 15] and {one.sure for one in answers.values()} == {"high"}
    with ProviderServer(PROVIDERS["Azure: filters a row"].behave) as server:
        assert len(labels(ask(connected(server), 40))) == 39
    assert len(server.paid) <= 6


def test_a_cut_off_thought_without_tags_is_no_answer():
    with ProviderServer(lambda turn: turn.says(f"Perhaps {turn.wrong}", "length") if turn.rows else None) as server:
        assert not labels(ask(connected(server)))


def test_a_model_that_never_answers_is_not_paid_for_ever():
    with ProviderServer(lambda turn: turn.says("I wonder.")) as server:
        assert not labels(ask(llm := connected(server), 40))
    assert "another --llm" in llm.usage.halted and len(server.paid) == 32


def test_a_model_swapped_under_its_name_is_noticed():
    cache = Cache(on_disk=False)
    with ProviderServer() as server:
        ask(connected(server, cache))
        assert labels(ask(connected(server, cache, max_tokens=0))) == GOLD and len(server.paid) == 5
        server.model = "x-2"
        with pytest.warns(likewise.Remark, match="was 'x-1' and is now 'x-2'"):
            ask(llm := connected(server, cache))
        assert len(server.paid) == 10
        server.model = "x-3"
        with pytest.warns(likewise.Remark, match="During the job"):
            ask(llm, question="another")


def test_a_router_that_names_many_models_is_paid_once():
    def routing(turn):
        turn.server.model = f"model {len(turn.server.paid)}" if turn.rows else "small"

    cache = Cache(on_disk=False)
    with ProviderServer(routing) as server:
        for _ in range(2):
            ask(connected(server, cache), 40)
    assert len(server.paid) == 1


def test_a_cut_off_text_is_not_cached():
    with ProviderServer(lambda turn: turn.says("half a", "length") if "story" in turn.prompt else None) as server:
        llm = connected(server)
        assert llm.generate([Writing("A story", 9)])[0].cut_off
        server.behave = lambda turn: turn.says("a whole one")
        assert llm.generate([Writing("A story", 9)])[0].text == "a whole one"


def test_entities_are_asked_for_as_json_and_only_whole_readable_replies_are_kept():
    people = [f"Ann{letter}" for letter in "abcdefghijklmnopqrst"]
    whole = json.dumps({"entities": [{"text": name, "type": "person"} for name in people]})
    form, text = EntityForm(LabelScheme(["person"], [""])), " met ".join(people)
    with ProviderServer() as server:
        llm = connected(server)
        for content, finish in [("I cannot say.", "stop"), (whole[:150], "length")]:
            server.behave = lambda turn, reply=(content, finish): turn.says(*reply)
            assert form.ask(llm, [form.instruction()], [text])[0].answer is None
        assert server.bodies[-1]["max_tokens"] > server.bodies[-2]["max_tokens"] > len(whole) / 3
        server.behave = lambda turn: turn.says(whole)
        for _ in range(2):
            assert len(form.ask(llm, [form.instruction()], [text])[0].answer) == 20
    assert len(server.bodies) == 6
    assert list(server.bodies[-1]["response_format"]["json_schema"]["schema"]["properties"]) == ["entities"]


def test_endless_rate_limits_end_the_job(monkeypatch):
    monkeypatch.setattr(client, "PATIENCE", 0.2)
    with ProviderServer(late(error(429, "Slow down"))) as server:
        ask(llm := connected(server))
    assert "Slow down" in llm.usage.halted


@pytest.mark.parametrize(
    ("said", "seconds"),
    [("Please try again in 1m2.5s.", 62.5), ("Please retry after 6 seconds.", 6), ("try again in 20ms", 0.02)],
)
def test_a_wait_is_read_from_the_message(said, seconds):
    outcome, _ = outcomes.read(Response(429, {}, said.encode()), SENT, False)
    assert outcome == replace(outcome, seconds=seconds, rate_limit=True)


KEYS = ["choices", "message", "content", "usage", "error", "code", "logprobs", "finish_reason", "prompt_tokens"]
LEAVES = st.none() | st.integers() | st.floats() | st.sampled_from(["", "length", "<think>", "{}"])
BODIES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYS), inner), max_leaves=8
)


@given(st.sampled_from([200, 302, 400, 429, 500]), BODIES, BODIES)
def test_any_reply_has_an_outcome(status, body, part):
    for sent in (Sent(body), Sent({"choices": [{"message": {"content": "a"}, "logprobs": part}], "usage": body})):
        outcome, used = outcomes.read(Response(status, {}, json.dumps(sent.body).encode()), SENT, False)
        assert isinstance(outcome, outcomes.Outcome) and min(used) >= 0
