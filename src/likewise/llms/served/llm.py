"""An LLM behind a server. It answers batches by row id, and every paid answer is cached as it arrives."""

import json
import re
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import asdict, replace
from itertools import accumulate
from typing import Any, NamedTuple

from likewise import progress
from likewise.errors import InputError
from likewise.llms.protocol import Answer, Choice, Sharing, Structured, Writing, Written
from likewise.llms.served.batches import ANSWER_FORMAT, answers_in, request_for
from likewise.llms.served.budget import most_tokens
from likewise.llms.served.client import Server
from likewise.llms.served.dialect import Request
from likewise.llms.served.outcomes import Reply
from likewise.llms.served.screening import Screen
from likewise.predictions import CAPPED, NO_VALID_ANSWER, TOO_LONG, Cause, Failure
from likewise.remarks import remark
from likewise.runtime.cache import ANSWER, Cache, Cost, key_of

MORE_ROOM = 4  # times the tokens, for a second try at an answer that was cut off
USELESS_REPLIES = 32  # with no valid answer yet; then the model is taken to be unfit for the job
CUT_OFF = Failure(Cause.NO_VALID_ANSWER, "no valid answer: the reply was cut off")
JSON_FRAME = re.compile(r'"\w+"\s*:|[^\w\]]')  # what a schema dictates


class Batch(NamedTuple):
    choice: Choice
    question: bytes  # with a row, it names that row's answer


class ServedLLM:
    sharing = Sharing(rows=16, options=12, demonstrations=1, spare_options=True)

    def __init__(self, server: Server, cache: Cache, concurrency: int, window: int) -> None:
        self.server, self.cache, self.concurrency, self.window = server, cache, concurrency, window
        self.name, self.usage = server.model, server.usage
        self.scores_answers, self.scores_text = server.gives_logprobs, False
        self._screen, self._has_asked = Screen(server), False
        self._useful = self._useless = 0  # replies
        self._recall_model()

    def __reduce__(self) -> Any:
        raise TypeError("A served LLM holds a key, so it is not pickled. Fit without base_url to get a model to keep.")

    def fits(self, prompt: str, reply_tokens: int = 16) -> bool:
        return most_tokens(ANSWER_FORMAT + prompt) + reply_tokens + 64 <= self.window

    def logprob(self, pairs: Sequence[tuple[str, str]]) -> list[list[float]]:
        raise InputError("A server does not give the probabilities of a given text. Use a local LLM.")

    def choose(self, choices: Sequence[Choice]) -> list[list[Answer]]:
        """A row whose question was answered before is not asked again."""
        batches = [Batch(choice, _question(choice)) for choice in choices]
        stored = self._stored([(batch.question, row) for batch in batches for row in batch.choice.rows])
        answers = {name: Answer(scores, None, sure) for name, (scores, sure) in stored.items()}
        parts = []
        for choice, question in batches:
            if rows := tuple(row for row in choice.rows if (question, row) not in answers):
                parts += [Batch(part, question) for part in self._fitting_parts(replace(choice, rows=rows))]
        if not any(choice.question for choice in choices):
            parts.sort(key=repr)  # prompts that begin alike meet in the server's prefix cache
        for batch, found in self._in_parallel(self._ask, parts, lambda batch: len(batch.choice.rows)).items():
            answers |= {(batch.question, row): answer for row, answer in found.items()}
        return [[answers[question, row] for row in choice.rows] for choice, question in batches]

    def generate(self, requests: Sequence[Writing]) -> list[Written]:
        stored = self._stored([_name(request) for request in requests])
        missing = sorted((request for request in requests if _name(request) not in stored), key=repr)
        new = self._in_parallel(self._write, missing, lambda _: 1)
        return [new[request] if request in new else Written(**stored[_name(request)]) for request in requests]

    def _in_parallel(
        self, work: Callable[[Any], Any], jobs: Sequence[Any], rows: Callable[[Any], int]
    ) -> dict[Any, Any]:
        """In the order given. The job's very first goes alone, so that what it shows of the server is paid for once."""
        waiting, start = deque(dict.fromkeys(jobs)), time.perf_counter()
        results: dict[Any, Any] = {}
        running: dict[Future[Any], Any] = {}
        with progress.bar(f"Asking {self.name}", sum(map(rows, waiting))) as advance:
            pool = ThreadPoolExecutor(self.concurrency)
            try:
                while waiting or running:
                    while waiting and len(running) < (2 * self.concurrency if self._has_asked else 1):
                        job = waiting.popleft()
                        running[pool.submit(copy_context().run, work, job)] = job
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        job = running.pop(future)
                        results[job], self._has_asked = future.result(), True
                        advance(rows(job))
            except BaseException:
                self.server.halt("interrupted")  # requests in flight still finish, and are cached
                raise
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
        self.usage.seconds += time.perf_counter() - start
        return results

    def _fitting_parts(self, choice: Choice) -> list[Choice]:
        if len(choice.rows) == 1 or self._fits(request_for(choice)):
            return [choice]
        return [part for rows in _halves(choice.rows) for part in self._fitting_parts(replace(choice, rows=rows))]

    def _fits(self, request: Request) -> bool:
        return most_tokens(request.prompt) + request.max_tokens <= self.window

    def _ask(self, batch: Batch) -> dict[str, Answer]:
        """Rows that a reply leaves out are asked again together. Where it answers none, they are halved."""
        choice, waiting = batch.choice, deque([batch.choice.rows])
        answers: dict[str, Answer] = {}
        while waiting:
            rows = waiting.popleft()
            answers |= dict.fromkeys(rows, Answer(failure=CAPPED))
            rows = self._affordable(replace(choice, rows=rows)) if choice.question else rows
            found = self._ask_once(batch, rows)
            worth_a_retry = found == CUT_OFF or (found == NO_VALID_ANSWER and not choice.together)
            if isinstance(found, Failure) and len(rows) == 1 and worth_a_retry:
                found = self._ask_once(batch, rows, after=found)
            if isinstance(found, dict):
                answers |= found
                waiting += [left] if (left := tuple(row for row in rows if row not in found)) else []
            elif len(rows) > 1 and found != CAPPED and not self.usage.halted:
                waiting += _halves(rows)
            else:
                answers |= dict.fromkeys(rows, Answer(failure=found))
        return answers

    def _affordable(self, choice: Choice) -> tuple[str, ...]:
        """Near a cap, as many of the first rows as it allows."""
        while len(choice.rows) > 1 and not self.server.affords(request_for(choice)):
            choice = replace(choice, rows=choice.rows[: len(choice.rows) * 3 // 4])
        return choice.rows

    def _ask_once(
        self, batch: Batch, rows: tuple[str, ...], after: Failure | None = None
    ) -> dict[str, Answer] | Failure:
        choice = replace(batch.choice, rows=rows)

        def request(context: str) -> Request:
            return self._after(after, request_for(replace(choice, context=context)))

        reply = self._send_screened(request, choice.context, choice.listed)
        if isinstance(reply, Failure):
            return reply
        found = {rows[place]: answer for place, answer in answers_in(reply, choice).items()}
        self._keep({(batch.question, row): [one.scores, one.sure] for row, one in found.items()}, reply)
        return found or (CUT_OFF if reply.cut_off else NO_VALID_ANSWER)

    def _write(self, writing: Writing) -> Written:
        if form := writing.structured:
            written = self._write_structured(writing, form, None)
            again = written.failure in (CUT_OFF, NO_VALID_ANSWER)
            return self._write_structured(writing, form, written.failure) if again else written
        reply = self._send(Request(writing.prompt, writing.max_tokens, None, writing.temperature, writing.seed))
        if isinstance(reply, Failure) or not reply.text:
            return Written(failure=reply if isinstance(reply, Failure) else NO_VALID_ANSWER)
        cut_off = reply.cut_off and not (writing.one_line and "\n" in reply.text)
        text = reply.text.partition("\n")[0] if writing.one_line else reply.text
        written = Written(text, [logprob for _, logprob in reply.tokens], (), cut_off)
        if not cut_off:
            self._keep({_name(writing): asdict(written)}, reply)
        return written

    def _write_structured(self, writing: Writing, form: Structured, after: Failure | None) -> Written:
        def request(context: str) -> Request:
            prompt = context + form.question
            tokens = min(form.max_tokens, max(writing.max_tokens, self.window - most_tokens(prompt)))
            return self._after(after, Request(prompt, tokens, form.schema, writing.temperature, writing.seed))

        reply = self._send_screened(request, form.context, True)
        if isinstance(reply, Failure):
            return Written(failure=reply)
        if reply.cut_off or not form.is_valid(reply.text):
            self._keep({}, reply)
            return Written(failure=CUT_OFF if reply.cut_off else NO_VALID_ANSWER)
        written = Written(reply.text, _chosen_logprobs(reply))
        self._keep({_name(writing): asdict(written)}, reply)
        return written

    def _after(self, failure: Failure | None, request: Request) -> Request:
        """A second try has as much more room as the window allows, or else some chance of another answer."""
        if failure == CUT_OFF:
            most = max(request.max_tokens, self.window - most_tokens(request.prompt))
            return replace(request, max_tokens=min(most, MORE_ROOM * request.max_tokens))
        return replace(request, seed=request.seed + 1, temperature=request.temperature or 0.5) if failure else request

    def _send_screened(self, request: Callable[[str], Request], context: str, has_instruction: bool) -> Reply | Failure:
        while True:
            context = self._screen.cleaned(context)
            reply = self._send(request(context))
            if isinstance(reply, Reply):
                self._screen.passed(context)
            if (
                isinstance(reply, Reply)
                or reply.cause != Cause.REFUSED
                or not self._screen.mend(context, has_instruction)
            ):
                return reply

    def _send(self, request: Request) -> Reply | Failure:
        if not self._fits(request):
            return Failure(
                Cause.TOO_LONG, f"{TOO_LONG} of {self.window:,} tokens; if it has more, say so with --context"
            )
        return self.server.send(request)

    def _keep(self, answers: Mapping[tuple[bytes, str], Any], reply: Reply) -> None:
        """Cache a reply's valid answers. A model that never gives one is not paid for ever."""
        if answers:
            self._useful += 1
            records = {self._key(name): json.dumps(answer).encode() for name, answer in answers.items()}
            self.cache.put(ANSWER, records, Cost(reply.seconds / self.concurrency, reply.billed))
        else:
            self._useless += 1
        if not self._useful and self._useless >= USELESS_REPLIES:
            self.server.halt(
                f"none of the model's first {USELESS_REPLIES} replies held a valid answer. Try another --llm"
            )

    def _stored(self, names: Sequence[tuple[bytes, str]]) -> dict[tuple[bytes, str], Any]:
        keys = {self._key(name): name for name in names}
        found = self.cache.get(list(keys))
        self.usage.cached += len(found)
        self._useful += len(found)
        return {keys[key]: json.loads(record) for key, record in found.items()}

    def _key(self, name: tuple[bytes, str]) -> bytes:
        return key_of(self.server.base_url, self.name, self.server.answers_as, name[0].hex(), name[1])

    def _recall_model(self) -> None:
        """Answers are kept under the name that replies give the model. Where a cap allowed none, the last is used."""
        server, key = self.server, key_of(self.server.base_url, self.name, "answers as")
        before = json.loads(self.cache.get([key]).get(key, b"null"))
        if server.answers_as is None:
            server.answers_as = before
        elif server.answers_as != before:
            self.cache.put(ANSWER, {key: json.dumps(server.answers_as).encode()}, Cost())
            if before is not None:
                remark(
                    f"{self.name!r} was {before!r} and is now {server.answers_as!r}, so its old answers are not used."
                )


def _question(choice: Choice) -> bytes:
    """Unless it is named, a row's question is its whole batch, since the other rows may sway the answer."""
    return key_of(choice.question or (choice.context, choice.rows, choice.listed), choice.options)


def _name(writing: Writing) -> tuple[bytes, str]:
    form = writing.structured
    return key_of(repr(writing), form and (form.context, form.question)), ""


def _halves(rows: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [rows[: len(rows) // 2], rows[len(rows) // 2 :]]


def _chosen_logprobs(reply: Reply) -> list[float]:
    """A server reports how likely a token was before the schema forced it, so the JSON's frame would count as doubt."""
    chosen = JSON_FRAME.sub(lambda match: " " * len(match[0]), reply.text)
    ends = accumulate(len(token) for token, _ in reply.tokens)
    return [
        value for (token, value), end in zip(reply.tokens, ends, strict=True) if chosen[end - len(token) : end].strip()
    ]
