"""How providers behave, as one table of scripted servers on loopback. None of this was run against the provider.

A behaviour is a function of a `Turn`. It returns a reply of its own, or None to let the right answer through.
"""

import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.scripted_server import Handler, ScriptedServer, rows_of

TOPICS = ["weather", "food", 'a 12" record']
GOLD = {f"row {chr(97 + i % 26) * (1 + i // 26)} of the table": TOPICS[i % 3] for i in range(40)}
BAD_ROW, BAD_EXAMPLE = list(GOLD)[13], "a foul example"


@dataclass
class Sent:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    drip: str = ""  # "head" or "body": where spaces are sent without end


@dataclass
class Turn:
    body: dict
    server: "ProviderServer"

    def __post_init__(self):
        self.prompt, self.rows = self.body["messages"][-1]["content"], rows_of(self.body)
        self.limit = self.body.get("max_tokens") or self.body["max_completion_tokens"]
        sure = {"sure": "high"} if '"sure"' in self.prompt else {}
        rows = [{"id": number, "label": GOLD[text], **sure} for number, text in self.rows]
        self.answer = json.dumps({"rows": rows} if rows else {"ok": [1]})
        self.wrong = json.dumps({"rows": [{"id": number, "label": "food"} for number, _ in self.rows]})

    def says(self, content, finish="stop", thought=0, logprobs=None, **message):
        written = min(self.limit, thought + len(self.answer) // 4)
        usage = {"prompt_tokens": len(self.prompt) // 4, "completion_tokens": written}
        choice = {"message": {"content": content, **message}, "finish_reason": finish, "logprobs": logprobs}
        return Sent({"model": self.server.model, "choices": [choice], "usage": usage})

    def has_room(self, thought):
        return thought + len(self.answer) // 4 <= self.limit

    @property
    def has_bad_row(self):
        return BAD_ROW in self.prompt

    @property
    def is_late(self):
        """Whether the job is under way."""
        return len(self.server.paid) >= 2


def error(status, message, headers=None, **more):
    return Sent({"error": {"message": message, **more}}, status, headers or {})


def gpt_5(turn):
    if "max_tokens" in turn.body:
        return error(400, "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    if "logprobs" in turn.body:
        return error(403, "You are not allowed to request logprobs from this model")
    if "temperature" in turn.body:
        return error(400, "Unsupported value: 'temperature' does not support 0.0 with this model.")
    if turn.body.get("reasoning_effort") == "none":
        return error(400, "Unsupported value: 'reasoning_effort' does not support 'none' with this model.")
    thought = 0 if turn.body.get("reasoning_effort") == "minimal" else 900
    return turn.says(turn.answer, thought=thought) if turn.has_room(thought) else turn.says("", "length", thought)


def thinks(tokens, obeys=None, on_trial=True):
    """In a field of its own, and of a wrong answer."""

    def behave(turn):
        if obeys and turn.body.get("reasoning_effort") == "minimal":
            return error(400, "invalid reasoning value: 'minimal'")
        thought = 0 if turn.body.get("reasoning_effort", "") == obeys else tokens if turn.rows or on_trial else 0
        answer, finish = (turn.answer, "stop") if turn.has_room(thought) else ("", "length")
        return turn.says(answer, finish, thought, reasoning=f"Perhaps {turn.wrong}" if thought else None)

    return behave


def thinks_aloud(opening, closing, tokens=400):
    def behave(turn):
        thought = f"{opening}Perhaps {turn.wrong}. {'Hmm. ' * 20}"
        if turn.has_room(tokens):
            return turn.says(thought + closing + turn.answer, thought=tokens)
        return turn.says(thought, "length", tokens)

    return behave


def cut_as_400(turn):
    said = "Could not finish the message because max_tokens or model output limit was reached. Please try again."
    return turn.says(turn.answer, thought=2600) if turn.has_room(2600) else error(400, said)


def small_window(turn):
    if len(turn.prompt) // 4 + turn.limit > 3000:
        return error(400, "This model's maximum context length is 3000 tokens.")
    return thinks(400)(turn)


def rate_limited(refusal):
    """A request that comes before the stated 0.3 s have passed gets the key banned."""

    def behave(turn):
        server, now = turn.server, time.monotonic()
        if turn.is_late and server.limits < 7 and now > server.closed_until:
            server.limits, server.closed_until = server.limits + (1 if server.limits else 6), now + 0.3
            return refusal
        return error(401, "banned") if server.closed_until - 0.2 < now < server.closed_until else None

    return behave


def busy(turn):
    turn.server.limits += turn.is_late
    return error(429, "Too many requests") if 0 < turn.server.limits < 30 else None


def google(status, message, **more):
    return Sent([{"error": {"code": status, "message": message, **more}}], status)


def late(sent):
    return lambda turn: sent if turn.is_late else None


def on_bad_row(sent):
    return lambda turn: sent if turn.has_bad_row else None


def on_quoted_label(sent):
    return lambda turn: sent if '12\\"' in json.dumps(turn.body.get("response_format")) else None


def with_end_token(turn):
    tokens = [{"token": token, "logprob": -0.2} for token in [*re.findall(".{1,4}", turn.answer), "<|im_end|>"]]
    return turn.says(turn.answer, logprobs={"content": tokens})


def in_total_only(turn):
    sent = turn.says(turn.answer)
    sent.body["usage"]["total_tokens"] = sum(sent.body["usage"].values()) + 700
    return sent


@dataclass
class Provider:
    source: str
    behave: Callable
    halts: str = ""  # words of the true cause, where the job cannot finish
    refuses: str = ""  # the same, where only BAD_ROW gets no label
    wasted: int = 0  # paid requests for rows that may bring no answer


GITHUB = "https://github.com"
OPENROUTER = "https://openrouter.ai/docs/api/reference/errors-and-debugging"
OLLAMA_THINKING = f"{GITHUB}/ollama/ollama/issues/14820"
GEMINI_LIMITS = f"{GITHUB}/ogkalu2/comic-translate/issues/403"
OPENAI_SDK = f"{GITHUB}/openai/openai-python/blob/main/src/openai/_base_client.py"
REPORTED = "its users' reports, with no single page"
ANY = "no provider in particular"
AZURE_FILTER = error(400, "The prompt triggered Azure OpenAI's content management policy.", code="content_filter")
QUOTA = "You exceeded your current quota, please check your plan and billing details."

PROVIDERS = {
    "OpenAI: gpt-5 refuses four parameters": Provider(f"{GITHUB}/vercel/ai/issues/10932", gpt_5),
    "OpenAI: a label with a quote": Provider(
        REPORTED,
        on_quoted_label(error(400, 'Invalid schema for response_format: " is not allowed in string literals')),
    ),
    "OpenAI: the wait in a header": Provider(
        OPENAI_SDK, rate_limited(error(429, "Rate limit reached", {"retry-after-ms": "300"}))
    ),
    "OpenAI: the wait in the message": Provider(
        REPORTED, rate_limited(error(429, "Rate limit reached. Please try again in 300ms. See /account/billing"))
    ),
    "OpenAI: no quota": Provider(REPORTED, late(error(429, QUOTA, code="insufficient_quota")), halts="Add credit"),
    "Azure: a cut as a 400": Provider(f"{GITHUB}/spiceai/spiceai/issues/7126", cut_as_400),
    "Azure: filters a row": Provider(
        "https://portkey.ai/error-library/prompt-error-10016", on_bad_row(AZURE_FILTER), refuses="content management"
    ),
    "Azure: filters a demonstration": Provider(
        "https://portkey.ai/error-library/prompt-error-10016",
        lambda turn: AZURE_FILTER if BAD_EXAMPLE in turn.prompt else None,
    ),
    "Anthropic: ignores the schema": Provider(
        "https://docs.anthropic.com/es/api/openai-sdk", lambda turn: turn.says(f"Sure:\n```json\n{turn.answer}\n```")
    ),
    "Anthropic: spent credit as a 400": Provider(
        f"{GITHUB}/anthropics/claude-quickstarts/issues/229",
        late(error(400, "Your credit balance is too low to access the Anthropic API.")),
        halts="credit balance",
    ),
    "Gemini: unknown fields": Provider(
        f"{GITHUB}/Vali-98/ChatterUI/issues/227",
        lambda turn: google(400, 'Invalid JSON payload received. Unknown name "seed"') if "seed" in turn.body else None,
    ),
    "Gemini: a bad key as a 400": Provider(
        REPORTED, lambda _: google(400, "API key not valid. Please pass a valid API key."), halts="LIKEWISE_API_KEY"
    ),
    "Gemini: the wait in the details": Provider(
        GEMINI_LIMITS, rate_limited(google(429, QUOTA, details=[{"retryDelay": "0.3s"}]))
    ),
    "Gemini: a daily limit": Provider(
        GEMINI_LIMITS,
        late(google(429, f"{QUOTA} Please retry in 58.8s.", details=[{"quotaId": "GenerateRequestsPerDayPerProject"}])),
        halts="limit is reset",
    ),
    "Gemini: a filter inside a 200": Provider(
        f"{GITHUB}/HKUDS/Vibe-Trading/pull/308",
        on_bad_row(Sent({"choices": [{"finish_reason": "PROHIBITED_CONTENT"}]})),
        refuses="PROHIBITED_CONTENT",
    ),
    "xAI: thinking only in the total": Provider(f"{GITHUB}/UKGovernmentBEIS/inspect_ai/issues/5528", in_total_only),
    "OpenRouter: no credit inside a 200": Provider(
        OPENROUTER, late(error(200, "Insufficient credits", code=402)), halts="Insufficient credits"
    ),
    "OpenRouter: a rate limit inside a 200": Provider(
        OPENROUTER, rate_limited(error(200, "Rate limited", {"Retry-After": "0.3"}, code=429))
    ),
    "OpenRouter: moderation as a 403": Provider(
        OPENROUTER,
        on_bad_row(error(403, "Your input was flagged", code=403, metadata={"flagged_input": "invalid api key"})),
        refuses="flagged",
    ),
    "Ollama: thinks unless told not to": Provider(OLLAMA_THINKING, thinks(2600, obeys="none")),
    "Ollama: thinks least at low": Provider(f"{GITHUB}/ollama/ollama/issues/11752", thinks(2600, obeys="low")),
    "LM Studio: the answer as reasoning": Provider(
        f"{GITHUB}/lmstudio-ai/lmstudio-bug-tracker/issues/1773",
        lambda turn: turn.says("", reasoning_content=turn.answer) if "response_format" in turn.body else None,
    ),
    "vLLM: the end token among the logprobs": Provider(f"{GITHUB}/vllm-project/vllm/issues/9463", with_end_token),
    "vLLM: a window with little room to think": Provider(REPORTED, small_window),
    "always thinks for 400 tokens": Provider(ANY, thinks(400)),
    "always thinks for 2,600 tokens": Provider(ANY, thinks(2600)),
    "thinks only about rows": Provider(ANY, thinks(2600, on_trial=False), wasted=1),
    "never stops thinking": Provider(ANY, thinks(10**6), halts="thinks less"),
    "thinks in tags": Provider(ANY, thinks_aloud("<think>", "</think>")),
    "its template opens the thought": Provider(ANY, thinks_aloud("", "</think>")),
    "thinks in a part of the content": Provider(
        ANY, lambda turn: turn.says([{"type": "thinking", "text": turn.wrong}, {"type": "text", "text": turn.answer}])
    ),
    "refuses a schema without naming it": Provider(ANY, on_quoted_label(error(400, "Invalid argument"))),
    "refuses a row without a reason": Provider(ANY, on_bad_row(error(400, "Bad request")), refuses="Bad request"),
    "refuses everything, in words of its own": Provider(ANY, late(error(400, "Konto gesperrt")), halts="gesperrt"),
    "bans the account in a filter's words": Provider(ANY, late(error(403, "Account flagged")), halts="flagged"),
    "limits requests without naming a wait": Provider(ANY, busy),
    "a web page": Provider(ANY, lambda _: Sent("<html>Welcome</html>"), halts="--base-url"),
    "drips spaces": Provider(ANY, late(Sent("", drip="body")), halts="LIKEWISE_TIMEOUT"),
    "drips its headers": Provider(ANY, late(Sent("", drip="head")), halts="LIKEWISE_TIMEOUT"),
    "sends 2 MB": Provider(ANY, lambda turn: turn.says('{"' * 700_000) if turn.is_late else None, halts="too large"),
}


class ProviderServer(ScriptedServer):
    """`paid` has each turn that was billed and held rows."""

    def __init__(self, behave=lambda turn: None):
        super().__init__(None)
        self.RequestHandlerClass, self.behave, self.model = ProviderHandler, behave, "x-1"
        self.paid, self.limits, self.closed_until = [], 0, 0.0


class ProviderHandler(Handler):
    def do_POST(self):
        turn = Turn(json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server)
        self.server.bodies.append(turn.body)
        sent = self.server.behave(turn) or turn.says(turn.answer)
        data = (sent.body if isinstance(sent.body, str) else json.dumps(sent.body)).encode()
        if turn.rows and "usage" in sent.body and len(data) < 10**6:
            self.server.paid.append(turn)
        if sent.drip:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Wait: 1" + b"\r\n\r\n" * (sent.drip == "body"))
            for _ in range(100):
                self.wfile.write(b" ")
                time.sleep(0.1)
            return
        self.send_response(sent.status)
        for name, value in {"Content-Length": str(len(data)), **sent.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
