"""Send a request to an OpenAI-compatible server, and act on each outcome until there is an answer or a failure."""

import random
import threading
import time
from dataclasses import replace
from typing import Any

from likewise.errors import InputError
from likewise.llms.protocol import Usage, object_schema
from likewise.llms.served import outcomes
from likewise.llms.served.budget import Budget, most_tokens
from likewise.llms.served.dialect import MOST_ROOM, OPTIONAL, Dialect, Request
from likewise.llms.served.outcomes import Drop, Fault, Halt, NeedsRoom, Outcome, Refused, Reply, Wait
from likewise.llms.served.transport import TooLarge, Transport
from likewise.predictions import CAPPED, Cause, Failure
from likewise.remarks import remark

ATTEMPTS = 6  # at a request that fails in passing
BILLED_ATTEMPTS = 2  # where each may be paid for
FIRST_WAIT, LONGEST_BACKOFF = 0.25, 60.0  # seconds
PATIENCE = 1200  # seconds of nothing but rate limits
FAILURES_IN_A_ROW = 6  # requests that used up their attempts; then the server is taken to be gone
REPLY_BYTES, BYTES_A_TOKEN = 500_000, 300  # a reply's limit; a token's log-probability takes about 100 bytes
TRIAL = Request(
    'Reply with the JSON {"ok": [1]}.',
    32,
    object_schema(ok={"type": "array", "items": {"type": "integer", "enum": [1]}, "minItems": 1, "maxItems": 1}),
)
LONG_TRIAL = replace(TRIAL, max_tokens=1024)


class Server:
    def __init__(self, base_url: str, model: str, budget: Budget) -> None:
        self._transport = Transport(base_url)
        self.base_url, self.model, self.budget = base_url.rstrip("/"), model, budget
        self.usage, self.dialect = Usage(), Dialect()
        self.gives_logprobs = False
        self.answers_as: str | None = None  # the name that replies give the model; None until there is one
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._quiet_until, self._answered_at, self._failures = 0.0, time.monotonic(), 0
        self._names_seen: set[str] = set()
        self._about_rows: set[str] = set()  # refusals that proved to be about neither the schema nor the account

    def connect(self) -> None:
        """A first small request, which finds a wrong key, model or address, and the server's dialect."""
        first = outcome = self._insist(TRIAL, attempts=4)
        for name in OPTIONAL:  # the server may be refusing a parameter without naming it
            if isinstance(outcome, Refused | Wait) and outcome.status in (400, 403, 422, 500, 501):
                efforts = () if name == "reasoning_effort" and self.dialect.room else self.dialect.efforts
                self.dialect = replace(self.dialect.without([name], {}), efforts=efforts)
                outcome = self._insist(TRIAL, attempts=1)
        if isinstance(outcome, Reply) and outcome.cut_off and self.affords(LONG_TRIAL):
            longer = self._insist(LONG_TRIAL)  # it may be thinking, with no tag to show it until the end
            outcome = longer if isinstance(longer, Reply) else outcome
        if isinstance(outcome, Reply):
            self.gives_logprobs, self.answers_as = bool(outcome.tokens), outcome.model
        elif isinstance(outcome, Fault):
            fault = first if isinstance(first, Fault) and not isinstance(outcome, Halt) else outcome
            raise InputError(f"Cannot use {self.model!r} at {self.base_url}: {self._explained(fault)}.")

    def halt(self, reason: str) -> None:
        self.usage.halted = self.usage.halted or reason
        self._stop.set()

    def affords(self, request: Request) -> bool:
        return self.budget.could_allow(most_tokens(request.prompt), request.max_tokens + self.dialect.least_room)

    def send(self, request: Request) -> Reply | Failure:
        """Never raises for a fault of the server's."""
        outcome = self._insist(request)
        if (
            isinstance(outcome, Refused)
            and outcome.cause in (None, Cause.REFUSED)
            and outcome.reason not in self._about_rows
        ):
            outcome = self._look_into(outcome, request)
        match outcome:
            case Reply():
                self._notice(outcome.model)
                return outcome
            case Failure():
                return outcome
            case Halt():
                self.halt(self._explained(outcome))
                return Failure(Cause.REQUEST_FAILED, self.usage.halted)
            case Refused() if outcome.cause != Cause.NO_VALID_ANSWER:
                return Failure(outcome.cause or Cause.REFUSED, self._safe(outcome.reason))
        with self._lock:
            self._failures += 1
            self.usage.gave_up += 1
        if self._failures >= FAILURES_IN_A_ROW:
            self.halt(self._safe(outcome.reason))
        return Failure(Cause.REQUEST_FAILED, self._safe(outcome.reason))

    def _look_into(self, refusal: Refused, request: Request) -> Outcome | Failure:
        """A refusal may be about the rows or the account. In unknown words, it may also be about the schema."""
        if not refusal.cause and request.schema and "response_format" not in self.dialect.refused:
            outcome = self._insist(replace(request, schema=None))
            if isinstance(outcome, Reply):
                with self._lock:
                    self.dialect = self.dialect.without(["response_format"], {})
            if not isinstance(outcome, Refused):
                return outcome
        if isinstance(trial := self._insist(TRIAL), Refused | Halt):
            return trial if isinstance(trial, Halt) else Halt(refusal.reason, "It now refuses every request")
        self._about_rows.add(refusal.reason)
        return refusal

    def _notice(self, name: str) -> None:
        """A router names another model from request to request, but answers the same trial alike."""
        with self._lock:
            is_new = bool(name and self.answers_as) and name not in {*self._names_seen, self.answers_as}
            self._names_seen.add(name)
        if is_new and isinstance(trial := self._insist(TRIAL), Reply) and trial.model == name:
            remark(f"During the job, the server changed {self.model!r} from {self.answers_as!r} to {name!r}.")
            self.answers_as = name

    def _insist(self, request: Request, attempts: int = ATTEMPTS) -> Outcome | Failure:
        """Learn from each outcome and try again, for as long as that may help. A rate limit pauses every thread."""
        failed = limited = 0
        started, shrunk = time.monotonic(), False
        while True:
            while (pause := self._quiet_until - time.monotonic()) > 0 and not self._stop.wait(pause):
                pass
            if self.usage.halted:
                return Failure(Cause.REQUEST_FAILED, self.usage.halted)
            room = self._room(request)
            sent = self.dialect.body(self.model, request, room)
            outcome = self._send_once(request, sent, request.max_tokens + room)
            match outcome:
                case Reply():
                    self._learn(outcome, sent)
                    return outcome
                case Drop():
                    with self._lock:
                        self.dialect = self.dialect.without(outcome.parameters, sent)
                case NeedsRoom() if room < MOST_ROOM and not shrunk:
                    with self._lock:
                        self.dialect = self.dialect.after_thought(request.max_tokens + room, sent)
                case Refused(cause=Cause.TOO_LONG) if room > self.dialect.least_room:
                    with self._lock:  # the room itself may be what does not fit
                        self.dialect = replace(self.dialect, room=max(self.dialect.least_room, room // 2))
                    shrunk = True
                case Wait(rate_limit=True):
                    if time.monotonic() - max(started, self._answered_at) > PATIENCE:
                        return Halt(outcome.reason, "Run the same command when the limit is reset")
                    if outcome.seconds > 5:
                        remark("The server limits the rate of requests, so the job waits as it asks.")
                    until = time.monotonic() + max(outcome.seconds, _backoff(limited))
                    self._quiet_until, limited = max(self._quiet_until, until), limited + 1
                case Wait() if (failed := failed + 1) < min(attempts, BILLED_ATTEMPTS if outcome.billed else attempts):
                    self._stop.wait(max(outcome.seconds, _backoff(failed - 1)))
                case _:
                    return outcome

    def _room(self, request: Request) -> int:
        dialect = self.dialect
        fits = not dialect.room or self.budget.could_allow(
            most_tokens(request.prompt), request.max_tokens + dialect.room
        )
        return dialect.room if fits else dialect.least_room

    def _learn(self, reply: Reply, sent: dict[str, Any]) -> None:
        with self._lock:
            self._failures, self._answered_at = 0, time.monotonic()
            if reply.thought:
                thinking = self.dialect.after_thought(reply.thought, sent)
                self.dialect = replace(thinking, starts_in_thought=reply.started_in_thought)

    def _send_once(self, request: Request, sent: dict[str, Any], limit: int) -> Outcome | Failure:
        reserved, used = self.budget.reserve(most_tokens(request.prompt), limit), (0, 0)
        if not reserved:
            return CAPPED
        start, most_bytes = time.perf_counter(), REPLY_BYTES + BYTES_A_TOKEN * limit
        try:
            response = self._transport.post(sent, most_bytes)
            outcome, used = outcomes.read(response, sent, self.dialect.starts_in_thought)
            return replace(outcome, seconds=time.perf_counter() - start) if isinstance(outcome, Reply) else outcome
        except TimeoutError:
            used = reserved  # the server may have done, and billed, the work
            late = f"the server did not answer in time ({self._transport.seconds:g} s; LIKEWISE_TIMEOUT allows more)"
            return Wait(late, billed=True)
        except TooLarge:
            used = reserved
            return Refused(f"the server's answer is too large: over {most_bytes / 1e6:.1f} MB", Cause.NO_VALID_ANSWER)
        except ConnectionError as error:
            return Wait(f"no connection ({error})")
        finally:
            self.budget.settle(reserved, used, limit)
            with self._lock:
                self.usage.requests += 1
                if used is not reserved:
                    self.usage.prompt_tokens += used[0]
                    self.usage.completion_tokens += used[1]

    def _explained(self, fault: Fault) -> str:
        match fault:
            case Halt():
                advice = fault.advice
            case NeedsRoom():
                advice = "Choose a model that thinks less"
            case Refused(status=403):
                advice = "Check that the key in LIKEWISE_API_KEY may use this model"
            case _:
                advice = outcomes.NAME_ADVICE if isinstance(fault, Refused) else outcomes.ADDRESS_ADVICE
        return f"{self._safe(fault.reason).rstrip('.')}. {advice}"

    def _safe(self, message: str) -> str:
        """Short, printable, and without the key, which some servers repeat back."""
        key = self._transport.key
        message = " ".join((message.replace(key, "[key]") if key else message).split())[:300]
        return "".join(filter(str.isprintable, message))


def _backoff(tries: int) -> float:
    return min(LONGEST_BACKOFF, FIRST_WAIT * 2 ** min(tries, 16) * random.uniform(0.75, 1.25))
