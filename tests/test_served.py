"""Faults and costs, forced with a scripted server."""

import json
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import likewise
from likewise.llms.replies import Found
from likewise.llms.served import client, transport
from likewise.llms.served.batches import scored
from likewise.llms.served.outcomes import Reply
from likewise.runtime.cache import cache_path
from tests.conftest import ENCODER, LLM, accuracy, partly_labelled, read_csv, topic_rows
from tests.real_servers import free_port
from tests.scripted_server import FAULTS, ScriptedServer, knowing, rows_of

ROWS = topic_rows(140)
RIGHT = knowing(dict(ROWS))
KEY = "sk-very-secret-1234"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT", 0.01)


@pytest.fixture
def command(run):
    Path("t.json").write_text(json.dumps(partly_labelled(ROWS, 14)))
    return lambda url, *more: [
        "label",
        "t.json",
        "-o",
        "out.csv",
        "--encoder",
        ENCODER,
        "--llm",
        "x",
        "--base-url",
        url,
        *more,
    ]


def label(server, table=None, **options):
    options = {"method": "bids", "encoder": ENCODER} | options
    return likewise.label(table or partly_labelled(ROWS, 14), llm="x", base_url=server.url, **options)


def test_faults_in_three_replies_of_ten_move_no_label_and_are_retried(run, command, monkeypatch):
    monkeypatch.setenv("LIKEWISE_TIMEOUT", "0.5")
    chance = random.Random(0)
    hopeless = ROWS[20][0]

    def fault(body):
        if any(text.startswith(hopeless) for _, text in rows_of(body)):
            return {"text": "no idea"}
        return chance.choice(FAULTS) if chance.random() < 0.3 else None

    with ScriptedServer(RIGHT, fault) as server:
        arguments = command(server.url, "--method", "bids", "--set", "batch=3")
        assert "Run the same command" in run(*arguments, status=1).stderr
        rows = read_csv("out.csv")
        failed = {row["text"] for row in rows if not row["predicted"]}
        assert all(row["predicted"] == gold or row["note"] for row, (_, gold) in zip(rows, ROWS, strict=True))
        assert hopeless in failed and len(failed) < 12
        server.fault, server.bodies = lambda body: None, []
        run(*arguments)
    assert {text.partition(" (")[0] for body in server.bodies for _, text in rows_of(body)} == failed
    assert accuracy([row["predicted"] for row in read_csv("out.csv")], ROWS) == 1


@pytest.mark.parametrize(
    "refusal",
    [(400, "content policy"), (413, "too large"), (500, "crash"), {"text": "", "finish_reason": "content_filter"}],
)
def test_one_refused_row_does_not_sink_its_batch(refusal):
    with ScriptedServer(RIGHT, lambda body: refusal if ROWS[20][0] + " (" in json.dumps(body) else None) as server:
        result = label(server)
        assert [i for i, guess in enumerate(result.predicted) if guess != ROWS[i][1]] == [20]
        assert "the server" in result.table[20]["note"]
        rescued = label(server, set={"fallback": True})
    assert (rescued.table[20]["decided_by"], rescued.stats["figures"]["fallbacks"]) == ("encoder", 1)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_job_resumes_without_paying_twice(run, command, stop):
    with ScriptedServer(RIGHT, latency=0.05) as server:
        arguments = command(server.url, "--method", "bids", "--set", "batch=3", "--concurrency", "2")
        process = subprocess.Popen([sys.executable, "-m", "likewise", *arguments], stderr=subprocess.PIPE)
        while len(server.prompts) < 12 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(stop)
        assert b"Traceback" not in process.communicate()[1] and not Path("out.csv").exists()
        run(*arguments)
        assert len(server.prompts) - len(set(server.prompts)) <= 2
        resumed = Path("out.csv").read_bytes()
        run(*arguments, "--no-cache")
    assert Path("out.csv").read_bytes() == resumed


@pytest.mark.parametrize(
    ("answer", "advice"), [((401, f"bad key {KEY}"), "LIKEWISE_API_KEY"), ((404, "no such model"), "--llm")]
)
def test_a_wrong_key_or_model_stops_the_job_at_once(run, command, monkeypatch, answer, advice):
    monkeypatch.setenv("LIKEWISE_API_KEY", KEY)
    with ScriptedServer(RIGHT, lambda body: answer) as server:
        said = run(*command(server.url), status=2).stderr
    assert advice in said and KEY not in said
    assert len(server.bodies) == 1 and not Path("out.csv").exists()


def test_a_wrong_address_stops_the_job(run, command):
    assert "server is running" in run(*command(f"http://127.0.0.1:{free_port()}/v1"), status=2).stderr
    assert "must look like" in run(*command("localhost:11434"), status=2).stderr


def test_a_key_revoked_midway_is_no_quiet_success_and_is_written_nowhere(run, command, monkeypatch):
    monkeypatch.setenv("LIKEWISE_API_KEY", KEY)
    with ScriptedServer(RIGHT, lambda body: (401, f"revoked {KEY}") if rows_of(body) else None) as server:
        said = run(*command(server.url, "--stats", "stats.json"), status=1).stderr
    assert "revoked" in said and all(row["predicted"] for row in read_csv("out.csv"))
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"
    assert KEY not in said and not any(
        KEY.encode() in path.read_bytes() for path in [*Path().glob("[!.]*"), cache_path()]
    )


def test_openai_credentials_go_to_openai_alone(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Secret: {KEY}")
    with ScriptedServer(RIGHT) as server:
        label(server)
    assert KEY not in repr(server.headers)
    assert [transport.api_key(url) for url in ("https://api.openai.com/v1", "https://api.openai.com.example/v1")] == [
        KEY,
        "",
    ]


def test_a_server_without_schemas_logprobs_or_max_tokens_still_works():
    def fault(body):
        if refused := {"response_format", "logprobs", "max_tokens"} & set(body):
            return 400, f"unknown field {min(refused)}"
        return {"text": "\n".join(f"{n}. {dict(ROWS)[text.partition(' (')[0]]}" for n, text in rows_of(body)) or "ok"}

    with ScriptedServer(RIGHT, fault) as server:
        assert accuracy(label(server).predicted, ROWS) == 1


def test_an_empty_cut_off_reply_is_asked_again_with_more_room():
    thinking = {"text": "<think>hmm", "finish_reason": "length"}
    with ScriptedServer(RIGHT, lambda body: thinking if body["max_tokens"] < 1000 else None) as server:
        assert accuracy(label(server).predicted, ROWS) == 1


def test_a_prompt_is_shrunk_to_the_window_and_a_silent_cut_is_reported():
    with ScriptedServer(RIGHT) as server:
        assert accuracy(label(server, context=520).predicted, ROWS) == 1
        assert max(len(rows_of(body)) for body in server.bodies) < 10
        assert "--context" in label(server, context=100).table[-1]["note"]
        server.count = lambda text: min(100, len(text) // 4)
        assert "read only 100 tokens" in label(server, instruction="Think hard. " * 300).table[-1]["note"]


@pytest.mark.parametrize("method", ["bids", "zero-shot"])
def test_a_dry_run_sends_nothing_and_comes_close(method):
    with ScriptedServer(RIGHT) as server:
        options = {"method": method, "encoder": ENCODER, "price_in": 1, "price_out": 4}
        expected = likewise.estimate(partly_labelled(ROWS, 14), llm="x", base_url=server.url, **options)["llm"]
        assert not server.bodies
        real = label(server, **options).stats["llm"]
    assert real["cached"] == 0
    assert expected["prompt_tokens"] == pytest.approx(real["prompt_tokens"], rel=0.25)
    assert real["cost"] == pytest.approx((real["prompt_tokens"] + 4 * real["completion_tokens"]) / 1e6)


@pytest.mark.parametrize(
    "cap", [["--max-tokens", "2500"], ["--max-cost", "2.5", "--price-in", "1000", "--price-out", "1000"]]
)
def test_a_cap_stops_cleanly_and_the_encoder_labels_the_rest(run, command, cap):
    with ScriptedServer(RIGHT) as server:
        run(*command(server.url, "--method", "bids", "--stats", "stats.json", *cap))
    used, rows = json.loads(Path("stats.json").read_text())["llm"], read_csv("out.csv")[14:]
    assert 1000 < used["prompt_tokens"] + used["completion_tokens"] <= 2500
    assert {(row["decided_by"], "cap" in row["note"]) for row in rows} == {("llm", False), ("encoder", True)}


@pytest.mark.parametrize(
    ("method", "reason"), [("lpl", "proxy"), ("cone", "given text"), ("dricl", "given text"), ("mdl", "answers")]
)
def test_a_method_that_a_server_cannot_run_says_why(method, reason):
    with ScriptedServer(RIGHT) as server, pytest.raises(likewise.InputError, match=reason):
        label(server, method=method)


def test_lpl_with_a_proxy_takes_its_labels_from_the_server():
    with ScriptedServer(RIGHT) as server:
        result = label(server, partly_labelled(ROWS[:21], 14), method="lpl", set={"proxy": LLM, "rounds": 2})
    assert accuracy(result.predicted, ROWS[:21]) == 1 and result.stats["proxy"]["prompt_tokens"] > 0


def test_logprobs_of_a_labels_own_tokens_set_its_score():
    def score(logprob):
        return scored(Found(0, 3, 6), Reply("1: red", [("1:", -9.0), (" red", logprob)]), 3).scores

    assert score(-0.01)[0] > score(-2.0)[0] > score(-2.0)[1]
    assert score(-0.01)[0] == pytest.approx(-0.02, abs=0.005)


def test_a_cap_holds_for_a_whole_comparison():
    with ScriptedServer(RIGHT) as server, pytest.raises(likewise.WorkError, match="cap was reached"):
        options = {"llm": "x", "base_url": server.url, "encoder": ENCODER, "max_tokens": 9000}
        likewise.compare(partly_labelled(ROWS, 140), "bids", keep=14, seeds=4, **options)
    assert 4000 < sum(map(len, server.prompts)) / 4 < 9000


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_never_goes_through_a_proxy(monkeypatch, host):
    with ScriptedServer(RIGHT) as server, ScriptedServer(RIGHT) as proxy:
        for name, value in {"http_proxy": proxy.url[:-3], "all_proxy": "socks5://127.0.0.1:1", "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        server.url = server.url.replace("127.0.0.1", host)
        assert accuracy(label(server).predicted, ROWS) == 1
    assert not proxy.bodies


@pytest.mark.parametrize("cap", [{"max_cost": 0.02}, {"max_tokens": 9000}])
def test_a_cap_holds_when_thinking_is_billed_only_in_the_total(cap):
    with ScriptedServer(RIGHT) as server:
        server.thinking = lambda body: 1500 if rows_of(body) else 50
        used = label(server, price_in=1, price_out=2, **cap).stats["llm"]
    prompt, total = (sum(bill[name] for bill in server.bills) for name in ("prompt_tokens", "total_tokens"))
    assert used["capped"] and used["cost"] == pytest.approx((2 * total - prompt) / 1e6)
    assert 3000 < total <= cap.get("max_tokens", total) and used["cost"] <= cap.get("max_cost", 1)


def test_failed_requests_reach_python_callers():
    refusing = ScriptedServer(RIGHT, lambda body: (400, "content policy") if rows_of(body) else None)
    with refusing as server, pytest.warns(likewise.Remark, match="content policy"):
        assert "unanswered" in label(server, partly_labelled(ROWS[:16], 14)).remarks[-1]
