"""One chat request to an OpenAI-compatible server: its key, its dialect, retries and backing off."""

import json
import os
import random
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import openai

from likewise.errors import InputError
from likewise.llms.protocol import Usage
from likewise.llms.served.budget import CHAT_OVERHEAD, Budget, estimate_tokens, most_tokens
from likewise.predictions import Cause

ATTEMPTS = 6
FIRST_WAIT, LONGEST_WAIT = 0.25, 120.0  # seconds
FAILURES_IN_A_ROW = 6  # requests that used up their attempts; then the server is taken to be gone
# What a server may refuse, in the order given up, with the words by which its error names each.
OPTIONAL = {
    "logprobs": ("logprob",),
    "seed": ("seed",),
    "schema": ("response_format", "schema"),
    "temperature": ("temperature",),
    "max_tokens": ("max_tokens",),
}
TRIAL_SCHEMA = {
    "type": "object",
    "properties": {"ok": {"type": "array", "items": {"type": "integer", "enum": [1]}, "minItems": 1, "maxItems": 1}},
    "required": ["ok"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Request:
    prompt: str
    max_tokens: int
    schema: dict[str, Any] | None = None
    temperature: float = 0.0
    seed: int = 0


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tokens: list[tuple[str, float]] = field(default_factory=list)  # with log-probabilities, where there are any
    cut_off: bool = False
    error: str = ""
    status: int = 200  # 0 where no answer came
    billed: int = 0  # tokens
    seconds: float = 0.0
    cause: Cause = Cause.REQUEST_FAILED  # of the error, if there is one


def api_key(base_url: str) -> str:
    address = urlsplit(base_url)
    is_openai = address.scheme == "https" and address.hostname == "api.openai.com"
    key = (os.environ.get("LIKEWISE_API_KEY") or (os.environ.get("OPENAI_API_KEY", "") if is_openai else "")).strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError("The API key holds a line break or another odd character. Set LIKEWISE_API_KEY again.")
    return key


def is_loopback(base_url: str) -> bool:
    host = (urlsplit(base_url).hostname or "").rstrip(".")
    with suppress(OSError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # such as 127.1
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def check_address(base_url: str) -> None:
    try:
        address = urlsplit(base_url)
        valid = address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        valid = False
    if not valid or address.username or address.query:
        raise InputError(
            "--base-url must look like http://localhost:11434/v1, with no name, password or query in it. "
            "A key goes in LIKEWISE_API_KEY."
        )


class Server:
    def __init__(self, base_url: str, model: str, budget: Budget) -> None:
        check_address(base_url)
        self.base_url, self.model, self.budget = base_url, model, budget
        self.usage = Usage()
        self.accepts = set(OPTIONAL)
        self.gives_logprobs = False
        self._key = api_key(base_url)
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._quiet_until, self._failures = 0.0, 0
        self._client = _client(base_url, self._key or "none")

    def connect(self) -> None:
        """A first small request, which finds a wrong key, model or address, and what the server does not accept."""
        trial = Request('Reply with the JSON {"ok": [1]}.', 16, TRIAL_SCHEMA)
        reply = self.send(trial, attempts=4)
        while reply.status in (400, 422, 500, 501) and self.accepts:
            named = [name for name, words in OPTIONAL.items() if any(word in reply.error.lower() for word in words)]
            self.accepts.remove(next(name for name in [*named, *OPTIONAL] if name in self.accepts))
            reply = self.send(trial, attempts=1)
        self._failures = self.usage.gave_up = 0
        self.gives_logprobs = bool(reply.tokens)
        if reply.error and reply.cause != Cause.CAPPED and reply.status != 200:
            advice = "Check that the server is running, and that --base-url is right: it usually ends in /v1."
            if reply.status in (401, 403):
                advice = "Set LIKEWISE_API_KEY to a key that it accepts."
            elif reply.status in (400, 404, 422):
                advice = "Check the model's name in --llm, and that --base-url is right: it usually ends in /v1."
            raise InputError(f"Cannot use {self.model!r} at {self.base_url}: {reply.error.rstrip('.')}. {advice}")

    def halt(self, reason: str) -> None:
        self.usage.halted = self.usage.halted or reason
        self._stop.set()

    def send(self, request: Request, attempts: int = ATTEMPTS) -> Reply:
        """Never raises for a fault of the server's. A rate limit pauses every thread."""
        for attempt in range(attempts):
            self._stop.wait(max(0.0, self._quiet_until - time.monotonic()))
            if self.usage.halted:
                return Reply(error=self.usage.halted, status=0)
            reply, asked_wait = self._send_once(request)
            if reply.status in (401, 402, 404) or "insufficient_quota" in reply.error:
                self.halt(reply.error)
            if (
                self.usage.halted
                or reply.cause == Cause.CAPPED
                or not (reply.status in (0, 408, 409, 429) or reply.status >= 500)
            ):
                self._failures = 0
                return reply
            wait = min(LONGEST_WAIT, max(asked_wait, FIRST_WAIT * 2**attempt * random.uniform(0.75, 1.25)))
            if reply.status == 429:
                self._quiet_until = max(self._quiet_until, time.monotonic() + max(wait, attempt**2))
            elif attempt + 1 < attempts:
                self._stop.wait(wait)
        self._failures += 1
        self.usage.gave_up += 1
        if self._failures >= FAILURES_IN_A_ROW and attempts == ATTEMPTS:
            self.halt(reply.error)
        return reply

    def _send_once(self, request: Request) -> tuple[Reply, float]:
        """The reply, and how long the server asks us to wait."""
        reserved, used = self.budget.reserve(most_tokens(request.prompt), request.max_tokens), (0, 0)
        if not reserved:
            return Reply(error=Cause.CAPPED, status=0, cause=Cause.CAPPED), 0
        try:
            start = time.perf_counter()
            raw = self._client.chat.completions.with_raw_response.create(**self._body(request))
            reply, used = _read(json.loads(raw.text), request)
            return replace(reply, billed=sum(used), seconds=time.perf_counter() - start), 0
        except openai.APIStatusError as error:
            body = error.body if isinstance(error.body, dict) else {}
            said = " ".join(str(body[part]) for part in ("message", "detail", "code") if body.get(part)) or error.body
            wait = error.response.headers.get("retry-after", "")
            reply = Reply(
                error=self._safe(f"the server answered {error.status_code}, {said}"), status=error.status_code
            )
            return reply, float(wait) if wait.replace(".", "", 1).isdecimal() else 0
        except openai.APITimeoutError:
            used = reserved  # the server may have done, and billed, the work
            return Reply(error="the server did not answer in time", status=0), 0
        except openai.APIConnectionError as error:
            return Reply(error=self._safe(f"no connection ({error.__cause__ or error})"), status=0), 0
        except (ValueError, LookupError, TypeError, AttributeError):
            return Reply(error="the server's answer is not a chat completion", status=0), 0
        finally:
            self.budget.settle(reserved, used, request.max_tokens)
            with self._lock:
                self.usage.requests += 1
                if used is not reserved:
                    self.usage.prompt_tokens += used[0]
                    self.usage.completion_tokens += used[1]

    def _body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self.model, "messages": [{"role": "user", "content": request.prompt}]}
        body["max_tokens" if "max_tokens" in self.accepts else "max_completion_tokens"] = request.max_tokens
        optional = {"logprobs": True, "temperature": request.temperature, "seed": request.seed}
        body |= {name: value for name, value in optional.items() if name in self.accepts}
        if request.schema and "schema" in self.accepts:
            schema = {"name": "labels", "strict": True, "schema": request.schema}
            # As an extra, it escapes the client's slow walk through every value.
            body["extra_body"] = {"response_format": {"type": "json_schema", "json_schema": schema}}
        return body

    def _safe(self, message: str) -> str:
        """Short, and without the key, which some servers repeat back."""
        message = message.replace(self._key, "[key]") if self._key else message
        return " ".join(message.split())[:300]


def _client(base_url: str, key: str) -> openai.OpenAI:
    timeout = os.environ.get("LIKEWISE_TIMEOUT") or "300"
    if not timeout.replace(".", "", 1).isdecimal():
        raise InputError(f"LIKEWISE_TIMEOUT is {timeout!r}. Set it to a number of seconds.")
    try:
        http = openai.DefaultHttpxClient(trust_env=not is_loopback(base_url))  # the environment names the proxies
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot use the proxy that the environment names: {error} Or unset ALL_PROXY.") from error
    wait = openai.Timeout(float(timeout), connect=3)
    client = openai.OpenAI(base_url=base_url, api_key=key, max_retries=0, timeout=wait, http_client=http)
    if urlsplit(base_url).hostname != "api.openai.com":  # the client takes these from OPENAI_* variables
        client.organization = client.project = None
        client._custom_headers = {}
    return client


def _read(answer: dict[str, Any], request: Request) -> tuple[Reply, tuple[int, int]]:
    choice, usage = answer["choices"][0], answer.get("usage") or {}
    text = choice["message"].get("content") or ""
    if isinstance(text, list):
        text = "".join(part.get("text", "") for part in text)
    tokens = [(one["token"], float(one["logprob"])) for one in (choice.get("logprobs") or {}).get("content") or []]
    expected = estimate_tokens(request.prompt) + CHAT_OVERHEAD
    used = usage.get("prompt_tokens") or expected, usage.get("completion_tokens") or estimate_tokens(text)
    used = used[0], max(used[1], (usage.get("total_tokens") or 0) - used[0])  # some count thinking only in the total
    if used[0] < 0.7 * len(request.prompt.split()) - 50:  # no tokenizer needs fewer tokens than there are words
        return Reply(error=f"the server read only {used[0]:,} tokens of the prompt; lower --context"), used
    if choice["message"].get("refusal") or choice.get("finish_reason") == "content_filter":
        return Reply(error="the server refused this text"), used
    return Reply(text, tokens, choice.get("finish_reason") == "length"), used
