"""An LLM in this process. It scores options and never has to be parsed."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch

from likewise import progress
from likewise.errors import InputError
from likewise.llms.local.runners import Runner, check_is_llm, load_runner
from likewise.llms.local.trie import shared_length
from likewise.llms.local.writer import FormWriter, Writer
from likewise.llms.protocol import Answer, Choice, Sharing, Usage, Writing, Written
from likewise.predictions import TOO_LONG
from likewise.runtime.cache import ANSWER, Cache, key_of
from likewise.runtime.clock import work_clock
from likewise.runtime.hardware import Hardware
from likewise.runtime.hub import ModelFiles
from likewise.runtime.lazy import LoadsLazily
from likewise.runtime.loading import load_text_config, load_tokenizer

FORM_CUE = " Label:"
# Rows between saves to the cache. Writing holds all their keys and values at once.
SCORED_AT_ONCE, WRITTEN_AT_ONCE = 48, 24
GPU_TIMES = 8  # as many, memory allowing
WINDOW_NAMES = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")
# How a chat template may end short of the answer, and what leads on to it: an open thought, or gpt-oss's channels.
BEFORE_ANSWER = {
    "<think>": "\n</think>\n\n",
    "<thought>": "\n</thought>\n\n",
    "[THINK]": "[/THINK]",
    "<|start|>assistant": "<|channel|>final<|message|>",
}

Request = TypeVar("Request")
Scores = Sequence[float]  # none where the prompt is too long


def _window(files: ModelFiles) -> int:
    config = files.json("config.json")
    config = load_text_config(files) if "text_config" in config else config
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    # Past its first window, such a model (Phi) places every token anew, so what prompts share would no longer hold.
    if {rope.get("rope_type"), rope.get("type")} & {"longrope", "su"} and (
        first := (rope | config).get("original_max_position_embeddings")
    ):
        return first
    return next((config[name] for name in WINDOW_NAMES if config.get(name)), 2048)


class LocalLLM(LoadsLazily):
    sharing = Sharing(rows=64, options=4, demonstrations=3, spare_options=False)
    scores_answers = scores_text = True

    def __init__(self, files: ModelFiles, hardware: Hardware, cache: Cache) -> None:
        check_is_llm(files)
        self.name, self.files, self.hardware, self.cache = files.name, files, hardware, cache
        self.usage = Usage()
        self.window, self.two_part = _window(files), bool(files.json("config.json").get("is_encoder_decoder"))

    @cached_property
    def tokenizer(self) -> Any:
        return load_tokenizer(self.files)

    @cached_property
    def runner(self) -> Runner:
        return load_runner(self.files, self.hardware, self.usage)

    def fits(self, prompt: str, reply_tokens: int = 16) -> bool:
        room = self.window - reply_tokens
        return len(prompt.encode()) + 64 <= room or len(self._prompt(prompt, "", chat=True)) <= room

    def choose(self, choices: Sequence[Choice]) -> list[list[Answer]]:
        found = self._through_cache("choose", choices, self._choose, SCORED_AT_ONCE, lambda choice: len(choice.rows))
        return [[Answer(scores, None if scores else TOO_LONG) for scores in rows] for rows in found]

    def logprob(self, pairs: Sequence[tuple[str, str]]) -> list[list[float]]:
        return self._through_cache("logprob", pairs, self._logprob, 4 * SCORED_AT_ONCE)

    def generate(self, requests: Sequence[Writing]) -> list[Written]:
        found = self._through_cache("generate", requests, self._generate, WRITTEN_AT_ONCE)
        return [Written(*parts) if parts else Written(failure=TOO_LONG) for parts in found]

    def _through_cache(
        self,
        verb: str,
        requests: Sequence[Request],
        compute: Callable[[list[Request]], list[Any]],
        at_once: int,
        rows: Callable[[Request], int] = lambda _: 1,
    ) -> list[Any]:
        model = (self.files.revision, str(self.hardware.dtype), self.window)
        keys = [key_of(verb, *model, repr(request)) for request in requests]

        @torch.inference_mode()
        def work(batch: list[Request]) -> list[bytes]:
            start, results = work_clock(), compute(batch)
            self.usage.seconds += work_clock() - start
            self.usage.requests += len(batch)
            return [json.dumps(result).encode() for result in results]

        def in_batches(missing: list[Request]) -> Iterator[tuple[list[int], list[bytes]]]:
            sizes, most = list(map(rows, missing)), 1 if self.hardware.on_cpu else GPU_TIMES
            with progress.bar(f"Asking {self.name}", sum(sizes)) as advance:
                for batch, results in self.hardware.in_batches(
                    sizes, at_once, lambda some: work([missing[i] for i in some]), by_size=False, most=most
                ):
                    yield batch, results
                    advance(sum(sizes[i] for i in batch))

        # In alphabetical order, requests that begin alike meet in one batch.
        ordered = dict(sorted(zip(keys, requests, strict=True), key=lambda pair: repr(pair[1])))
        found = dict(self.cache.through(ANSWER, ordered, in_batches, self.usage))
        return [json.loads(found[key]) for key in keys]

    def _choose(self, choices: list[Choice]) -> list[list[Scores]]:
        scored = iter(self._score_rows([choice for choice in choices if not choice.together]))
        filled = iter(self._fill_forms([choice for choice in choices if choice.together]))
        return [next(filled) if choice.together else [next(scored) for _ in choice.rows] for choice in choices]

    def _score_rows(self, choices: list[Choice]) -> list[Scores]:
        pairs, counts = [], []
        for choice in choices:
            options = self._options(choice.options)
            if choice.first_token and len({option[0] for option in options}) == len(options):
                options = [option[:1] for option in options]
            for row in choice.rows:
                prompt = self._prompt(choice.context + row, choice.cue, choice.chat)
                fits = len(prompt) + max(map(len, options)) <= self.window
                pairs += [(prompt, option) for option in options if fits]
                counts.append(len(options) * fits)
        scores = iter(self.runner.score(pairs) if pairs else [])
        return [[sum(next(scores)) for _ in range(count)] for count in counts]

    def _fill_forms(self, choices: list[Choice]) -> list[list[Scores]]:
        """Show numbered rows, then let the model write one valid option after each number."""
        prompts, writers = [], []
        for choice in choices:
            numbered = "\n".join(f"{number}. {row}" for number, row in enumerate(choice.rows, 1))
            prompts.append(self._prompt(choice.context + numbered, f"\n1.{FORM_CUE}", choice.chat))
            leads = [self._after_word(f"\n{number}.{FORM_CUE}") for number in range(2, len(choice.rows) + 1)]
            end = self._after_word("\n")
            options = [option + ([] if option[-len(end) :] == end else end) for option in self._options(choice.options)]
            writers.append(FormWriter([lead[len(end) :] for lead in leads], options))
        self._write(prompts, writers)
        return [
            [Answer.naming(i, len(choice.options)).scores for i in writer.chosen] or [[]] * len(choice.rows)
            for choice, writer in zip(choices, writers, strict=True)
        ]

    def _logprob(self, texts: list[tuple[str, str]]) -> list[list[float]]:
        pairs = []
        for prefix, continuation in texts:
            if self.two_part:
                prompt, rest = self._prompt(prefix, "", chat=False), self._tokens(continuation)
            else:
                # A text's very first token has nothing before it, and is not scored.
                whole, start = self._prompt(prefix + continuation, "", chat=False), self._prompt(prefix, "", chat=False)
                shared = max(1, shared_length(start, whole))
                prompt, rest = whole[:shared], whole[shared:]
            rest = rest[: self.window - 1]
            pairs.append((prompt[len(rest) - self.window :], rest))
        scores = iter(self.runner.score([pair for pair in pairs if pair[1]]) if any(rest for _, rest in pairs) else [])
        return [next(scores) if rest else [] for _, rest in pairs]

    def _generate(self, requests: list[Writing]) -> list[Any]:
        def finished(one_line: bool) -> Callable[[list[int]], bool]:
            return lambda tokens: tokens[-1] in self._ends or (one_line and "\n" in self.tokenizer.decode(tokens[-1:]))

        writers = [Writer(r.max_tokens, finished(r.one_line), r.temperature, r.seed) for r in requests]
        self._write([self._prompt(request.prompt, "", request.chat) for request in requests], writers)
        results = []
        for request, writer in zip(requests, writers, strict=True):
            text = self.tokenizer.decode(writer.tokens, skip_special_tokens=True)
            text = text.partition("\n")[0] if request.one_line else text
            results.append([text.strip(), writer.logprobs, writer.entropies, writer.cut_off] if writer.done else [])
        return results

    def _write(self, prompts: list[list[int]], writers: Sequence[Writer | FormWriter]) -> None:
        """Writers whose prompt leaves them no room are not started."""
        fitting = [i for i, writer in enumerate(writers) if len(prompts[i]) + writer.max_tokens <= self.window]
        if fitting:
            self.runner.write([prompts[i] for i in fitting], [writers[i] for i in fitting])

    def _prompt(self, text: str, cue: str, chat: bool) -> list[int]:
        text = self._as_text(text)
        if not (chat and self.tokenizer.chat_template):
            return self.tokenizer.encode(text + cue)
        turn = [{"role": "user", "content": text}]
        shown = self.tokenizer.apply_chat_template(
            turn, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        shown += next((rest for end, rest in BEFORE_ANSWER.items() if shown.rstrip().endswith(end)), "")
        return self.tokenizer.encode(shown + cue.lstrip(), add_special_tokens=False)

    def _options(self, names: Sequence[str]) -> list[list[int]]:
        """Each option's tokens. If one begins another, all are closed, or the longer could never be the likelier."""
        options = [self._tokens(name) if self.two_part else self._after_word(f" {name}") for name in names]
        if len(set(map(tuple, options))) < len(options):
            raise InputError(
                f"{self.name} cannot spell all of the labels, so some look alike to it. Rename them or use another LLM."
            )
        end = [self.tokenizer.eos_token_id] if self.two_part else self._after_word("\n")
        beginnings = {tuple(option[:length]) for option in options for length in range(len(option))}
        return [option + end for option in options] if beginnings & set(map(tuple, options)) else options

    def _after_word(self, text: str) -> list[int]:
        """A text's tokens in the midst of a line, where some tokenizers spell it differently than at the start."""
        before, whole = self._tokens("a"), self._tokens(f"a{text}")
        return whole[len(before) :] if whole[: len(before)] == before else self._tokens(text)

    def _tokens(self, text: str) -> list[int]:
        return self.tokenizer.encode(self._as_text(text), add_special_tokens=False)

    def _as_text(self, text: str) -> str:
        """Break up the names of control tokens, so that a row cannot end its turn of the chat."""
        return self._controls.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)

    @cached_property
    def _controls(self) -> re.Pattern[str]:
        added = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        return re.compile("|".join(map(re.escape, added)) or "(?!)")

    @cached_property
    def _ends(self) -> set[int]:
        stated = self.files.json("generation_config.json").get("eos_token_id")
        return {self.tokenizer.eos_token_id, *np.atleast_1d(stated).tolist()}
