"""The one place where a reply, however it is worded, becomes an outcome. tests/providers.py has the sources."""

import codecs
import json
import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from typing import Any

from likewise.llms.replies import THINKING_ENDS, THINKING_STARTS, answer_span, is_json
from likewise.llms.served.budget import CHAT_OVERHEAD, estimate_tokens
from likewise.llms.served.dialect import OPTIONAL
from likewise.llms.served.transport import Response
from likewise.predictions import Cause

KEY_ADVICE = "Set LIKEWISE_API_KEY to a key that it accepts"
NAME_ADVICE = "Check the model's name in --llm, and that --base-url is right: it usually ends in /v1"
ADDRESS_ADVICE = "Check that the server is running, and that --base-url is right: it usually ends in /v1"
LONGEST_WAIT = 900  # seconds; a server that asks for more has ended the job for now
LONGEST_ANSWER = 100_000  # characters
SLIGHT_THOUGHT = 16  # tokens, such as empty tags

FILTERED = re.compile(
    r"content.?(filter|policy|management)|moderation|flagged|usage policy|prohibited|safety|guardrail|blocklist"
    r"|recitation|^spii$|^refusal$|inappropriate content|content exists risk",
    re.I,
)
NO_CREDIT = re.compile(
    r"insufficient.(quota|credit|balance|fund)|credit balance|(out of|all available|any|more) credits"
    r"|billing.hard.limit|spend(ing)? (limit|cap)|api usage limit|budget.{0,12}exceeded|key limit exceeded",
    re.I,
)
DAILY_LIMIT = re.compile(r"PerDay|per-day|limit: 0\b")
BAD_KEY = re.compile(
    r"(invalid|incorrect|missing|valid|expired).{0,12}api.?key|api.?key.{0,12}(not valid|invalid|expired)", re.I
)
NO_MODEL = re.compile(r"model.not.found|(unknown|invalid|no such|not a valid) model|model.{0,80}does not exist", re.I)
CUT_OFF = re.compile(
    r"could not finish the message|output limit was reached|higher max_tokens|max completion tokens r", re.I
)
TOO_LONG = re.compile(
    r"context.(length|window|size)|too (long|large)|too many tokens|exceeds? the max|at most \d", re.I
)
WAIT = re.compile(r"(?:(?:retry|try again) (?:in|after)|retryDelay\W+|wait) ?((?:\d+(?:\.\d+)? ?[hms][a-z]* ?)+)", re.I)


@dataclass(frozen=True)
class Reply:
    """An answer, without any thinking."""

    text: str = ""
    tokens: Sequence[tuple[str, float]] = field(default_factory=list)  # they spell the text; with log-probabilities
    cut_off: bool = False
    model: str = ""  # as the server names it
    thought: int = 0  # tokens
    started_in_thought: bool = False
    billed: int = 0  # tokens
    seconds: float = 0.0


@dataclass(frozen=True)
class Fault:
    reason: str
    status: int = field(default=0, kw_only=True)  # where the server reported an error


@dataclass(frozen=True)
class Wait(Fault):
    """The same request may succeed later."""

    seconds: float = 0.0
    rate_limit: bool = False
    billed: bool = False  # the server may have done the work


@dataclass(frozen=True)
class Drop(Fault):
    parameters: tuple[str, ...]


@dataclass(frozen=True)
class NeedsRoom(Fault):
    """The model thought until its tokens ran out."""


@dataclass(frozen=True)
class Refused(Fault):
    """Something in this request is at fault. Without a cause, the server's words do not say what."""

    cause: Cause | None = None


@dataclass(frozen=True)
class Halt(Fault):
    advice: str


Outcome = Reply | Wait | Drop | NeedsRoom | Refused | Halt


def read(response: Response, sent: Mapping[str, Any], starts_in_thought: bool) -> tuple[Outcome, tuple[int, int]]:
    """The outcome, and the prompt and completion tokens that were billed."""
    raw = response.body.decode(errors="replace")
    try:
        body = json.loads(raw, strict=False)
    except (ValueError, RecursionError):
        body = raw
    body = body[0] if isinstance(body, list) and body else body  # Gemini
    if response.status >= 300:
        outcome = _of_error(response.status, body, response, sent)
        cut = estimate_tokens(_prompt(sent)) + CHAT_OVERHEAD, sent.get("max_tokens") or sent["max_completion_tokens"]
        return outcome, cut if isinstance(outcome, NeedsRoom) else (0, 0)
    try:
        return _of_success(body, response, sent, starts_in_thought)
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
        return Wait(f"the server's answer is not a chat completion: {raw[:200]!r}"), (0, 0)


def _of_error(status: int, error: Any, response: Response, sent: Mapping[str, Any]) -> Outcome:
    return replace(_fault(status, error, response, sent), status=status)


def _fault(
    status: int, error: Any, response: Response, sent: Mapping[str, Any]
) -> Wait | Drop | NeedsRoom | Refused | Halt:
    said = " ".join(dict.fromkeys(_words(error)))[:4000]
    reason = f"the server answered {status}, {said}"
    raw = response.body[:20_000].decode(errors="replace")
    seconds = _asked_wait(response.headers, raw) if status in (429, 402) or status >= 500 else 0
    named = tuple(name for name, words in OPTIONAL.items() if name in sent and re.search(words, said, re.I))
    if status < 500 and status not in (401, 402, 404, 429) and FILTERED.search(said):
        return Refused(reason, Cause.REFUSED)
    if NO_CREDIT.search(said) or (status == 402 and not seconds):
        return Halt(reason, "Add credit to the account, or raise its limit")
    if status == 401 or BAD_KEY.search(said):
        return Halt(reason, KEY_ADVICE)
    if CUT_OFF.search(said):
        return NeedsRoom(reason)
    if status == 413 or (TOO_LONG.search(said) and "response_format" not in named and not seconds):
        return Refused(reason, Cause.TOO_LONG)
    if status in (429, 402):
        if seconds > LONGEST_WAIT or DAILY_LIMIT.search(raw):
            return Halt(reason, "Run the same command when the limit is reset")
        return Wait(reason, seconds, rate_limit=True)
    if status == 404 or NO_MODEL.search(said):
        return Halt(reason, NAME_ADVICE)
    if named and status in (400, 403, 422, 500, 501):
        # An error about the effort may name what it clashes with, and another may call its model a reasoning one.
        return Drop(reason, tuple(name for name in named if name != "reasoning_effort") or named)
    if status in (408, 409, 425) or status >= 500:
        return Wait(reason, min(seconds, LONGEST_WAIT))
    return Refused(reason) if status in (400, 403, 422, 451) else Halt(reason, ADDRESS_ADVICE)


def _words(error: Any, depth: int = 0) -> Iterator[str]:
    """An error's own words. Any copy of the request in it is left out, since a row could say anything."""
    if isinstance(error, str):
        yield error
    elif isinstance(error, list) and depth < 6:
        yield from (word for part in error for word in _words(part, depth + 1))
    elif isinstance(error, dict) and depth < 6:
        for key in ("error", "message", "detail", "msg", "loc", "param", "code", "metadata", "raw"):
            yield from _words(error.get(key), depth + 1)


def _asked_wait(headers: Mapping[str, str], body: str) -> float:
    """In seconds; zero where the server does not say."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) * unit
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    said = WAIT.search(body)
    parts = re.findall(r"([\d.]+) ?(ms|mil|[hms])", said[1].lower()) if said else []
    return sum(float(count) * {"h": 3600, "m": 60, "s": 1}.get(unit, 0.001) for count, unit in parts)


def _of_success(
    body: dict[str, Any], response: Response, sent: Mapping[str, Any], starts_in_thought: bool
) -> tuple[Outcome, tuple[int, int]]:
    choice, usage = (body.get("choices") or [{}])[0], body.get("usage") or {}
    message, finish = choice.get("message") or {}, str(choice.get("finish_reason") or "")
    text, thinking = _text_and_thinking(message)
    if error := body.get("error") or choice.get("error"):
        code = str(error.get("code")) if isinstance(error, dict) else ""
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 500 if code.endswith("_error") else 400
        return _of_error(status, error, response, sent), _billed(usage, 0, 0)
    if not message and not finish and not (body.get("choices") == [] or body.get("promptFeedback")):
        raise ValueError
    prompt = _prompt(sent)
    used = _billed(usage, estimate_tokens(prompt) + CHAT_OVERHEAD, estimate_tokens(text + thinking))
    if message.get("refusal") or FILTERED.search(finish) or not choice:
        why = message.get("refusal") or finish or body.get("promptFeedback") or "an empty reply"
        return Refused(f"{Cause.REFUSED} ({why})", Cause.REFUSED), used
    if finish == "error":
        return Wait("the server failed while its model wrote", billed=True), used
    if used[0] < 0.7 * len(prompt.split()) - 50:  # no tokenizer needs fewer tokens than there are words
        return Refused(f"the server read only {used[0]:,} tokens of the prompt; lower --context", Cause.TOO_LONG), used
    if len(text) > LONGEST_ANSWER:
        return Refused(f"the server's answer is too large: {len(text):,} characters", Cause.NO_VALID_ANSWER), used

    cut_off, content = finish.lower() in ("length", "max_tokens"), str(message.get("content") or "")
    stated = int((usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)
    unseen = used[1] - len(content.encode())  # a token has a byte or more
    thought = max(stated, estimate_tokens(thinking), unseen)
    only_spaces = content.isspace() and not thinking and unseen <= 0  # a schema lets a model write them without end
    if cut_off and (not (text or only_spaces) or (starts_in_thought and not thinking)):
        return NeedsRoom(f"the model thought for {used[1]:,} tokens and gave no answer"), used
    if not (text or cut_off) and thinking and "response_format" in sent:
        # Held to a schema, the model cannot close its thought, so the server files the answer as thinking.
        if not is_json(thinking):
            return Drop("the model gave only its thinking", ("response_format",)), used
        text, thinking, thought = thinking.strip(), "", 0
    reply = Reply(
        text,
        _tokens_of(text, choice.get("logprobs")),
        cut_off,
        str(body.get("model") or ""),
        thought if thought > SLIGHT_THOUGHT else 0,
        bool(thinking and THINKING_ENDS.search(content) and not THINKING_STARTS.search(content)),
        sum(used),
    )
    return reply, used


def _prompt(sent: Mapping[str, Any]) -> str:
    return sent["messages"][0]["content"]


def _billed(usage: Mapping[str, Any], prompt: int, completion: int) -> tuple[int, int]:
    """The estimates stand in for what the server does not count. Some count thinking only in the total."""
    counts = [max(0, int(usage.get(f"{name}_tokens") or 0)) for name in ("prompt", "completion", "total")]
    prompt = counts[0] or prompt
    return prompt, max(counts[1] or completion, counts[2] - prompt)


def _text_and_thinking(message: Mapping[str, Any]) -> tuple[str, str]:
    content = message.get("content") or ""
    apart = [message.get(name) for name in ("reasoning_content", "reasoning", "thinking")]
    if isinstance(content, list):
        answers = [part for part in content if part.get("type", "text") == "text" and not part.get("thought")]
        apart += [f"Thought: {part}" for part in content if part not in answers]
        content = "".join(part.get("text", "") for part in answers)
    start, end = answer_span(content)
    thinking = next((one for one in apart if isinstance(one, str) and one.strip()), "")
    return content[start:end].strip(), thinking + content[:start] + content[end:]


def _tokens_of(text: str, logprobs: Any) -> list[tuple[str, float]]:
    """The tokens that spell the text. A server may also list those of the thinking, and the end token."""
    try:
        listed = logprobs["content"]
        values = [min(0.0, float(one["logprob"])) for one in listed]
        pieces = [one["token"] for one in listed]
        if text not in "".join(pieces):  # a character is split between tokens
            decode = codecs.getincrementaldecoder("utf-8")(errors="replace").decode
            pieces = [decode(bytes(one.get("bytes") or one["token"].encode())) for one in listed]
    except (TypeError, LookupError, ValueError, AttributeError):
        return []
    start, at, tokens = "".join(pieces).rfind(text), 0, []
    for piece, value in zip(pieces, values, strict=True):
        if start >= 0 and at + max(1, len(piece)) > start and at < start + len(text) and math.isfinite(value):
            tokens.append((piece[max(0, start - at) : start + len(text) - at], value))
        at += len(piece)
    return tokens if "".join(piece for piece, _ in tokens) == text else []
