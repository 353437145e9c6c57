"""The models of one job, each found when it is first needed."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch

from likewise.encoders.concatenated import ConcatenatedEncoder
from likewise.encoders.encoder import Encoder, Encoding
from likewise.encoders.pairs import PairEncoder
from likewise.encoders.words import WordEncoder
from likewise.errors import InputError
from likewise.llms.local.llm import LocalLLM
from likewise.llms.protocol import LLM
from likewise.llms.served.budget import Budget, Prices
from likewise.llms.speed import local_seconds
from likewise.options import DEFAULT_ENCODER, LOCAL_LLM, MULTILINGUAL_ENCODER, Options
from likewise.remarks import remark
from likewise.runtime.cache import Cache
from likewise.runtime.hardware import Hardware, find_hardware
from likewise.runtime.hub import ModelFiles, find_model

PAIR_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
WORD_MODEL, MULTILINGUAL_WORD_MODEL = "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"
SECOND_ENCODER = "intfloat/e5-base-v2"
RECOGNISER = "dslim/bert-base-NER"
CPU_LLM_ROWS = 2000


@dataclass
class Backends:
    options: Options
    english: bool = True
    dry_run: bool = False

    def __post_init__(self) -> None:
        self.hardware: Hardware = find_hardware(self.options.device)
        self.cache = Cache(not self.options.no_cache, rereads=self.options.other is not None or bool(self.options.save))
        self.seed = int(self.options.seed)
        self.revisions: dict[str, str] = {}  # of every model found
        self.encoders: list[Encoder] = []
        self.llms: list[LLM] = []
        self.llm_allowed = self.options.llm != "none" and str(self.options.llm_rows) != "0"
        self.llm_named = self.llm_allowed and self.options.llm is not None

    def find(self, name: str) -> ModelFiles:
        files = find_model(name)
        self.revisions[name] = files.revision
        return files

    def check(self) -> None:
        """Find every model that the user named, so that a mistake shows before any long work."""
        if self.options.encoder:
            _ = self.encoder
        if self.llm_named:
            _ = self.llm

    @cached_property
    def encoder(self) -> Encoder:
        name = self.options.encoder or (DEFAULT_ENCODER if self.english else MULTILINGUAL_ENCODER)
        return self._encoder(str(name))

    def _encoder(self, name: str) -> Encoder:
        self.encoders.append(Encoder(self.find(name), self.hardware, self.cache))
        return self.encoders[-1]

    @cached_property
    def head_encoder(self) -> Encoding:
        if self.options.effort != "high":
            return self.encoder
        if not self.english:
            remark("The second encoder of --effort high reads only English, so it is left out.")
            return self.encoder
        return ConcatenatedEncoder(self.encoder, self._encoder(SECOND_ENCODER))

    @cached_property
    def pair_encoder(self) -> PairEncoder:
        return PairEncoder(self.find(PAIR_MODEL), self.encoder)

    @cached_property
    def word_encoder(self) -> WordEncoder:
        return WordEncoder(self.find(WORD_MODEL if self.english else MULTILINGUAL_WORD_MODEL), self.hardware)

    @cached_property
    def llm(self) -> LLM:
        """The one that the user named, or else the local one."""
        given = self.options.llm or "local"
        if not self.llm_allowed:
            raise InputError("This job needs an LLM. Leave out --llm none and --llm-rows 0, or give examples.")
        if hasattr(given, "choose"):  # an object that follows the LLM protocol
            self.llms.append(given)  # type: ignore[arg-type]
            return self.llms[-1]
        return self._served_llm() if self.options.base_url else self.local_llm(str(given))

    def local_llm(self, name: str) -> LLM:
        files = self.find(LOCAL_LLM if name == "local" else name)
        llm = LocalLLM(files, self.hardware, self._answer_cache())
        if self.dry_run:
            from likewise.llms.dry_run import CountingRunner

            llm.runner = CountingRunner(llm.usage, len(llm.tokenizer))  # type: ignore[assignment]
        self.llms.append(llm)
        return llm

    def _served_llm(self) -> LLM:
        from likewise.llms.dry_run import SilentServer
        from likewise.llms.served.client import Server
        from likewise.llms.served.llm import ServedLLM

        options = self.options
        budget = Budget(options.max_tokens, options.max_cost, self.prices)
        server = (SilentServer if self.dry_run else Server)(str(options.base_url), str(options.llm), budget)
        server.connect()
        self.llms.append(ServedLLM(server, self._answer_cache(), options.concurrency, options.context))
        return self.llms[-1]

    def unload(self) -> None:
        """Free the models' weights. They load again when next needed."""
        llms = [llm for llm in self.llms if isinstance(llm, LocalLLM)]
        parts = [*self.encoders, *llms, vars(self).get("pair_encoder"), vars(self).get("word_encoder")]
        for part in filter(None, parts):
            for name in ("embedder", "runner", "_loaded", "bert"):
                vars(part).pop(name, None)
        torch.cuda.empty_cache()

    def _answer_cache(self) -> Cache:
        return Cache(on_disk=False) if self.dry_run else self.cache

    @property
    def prices(self) -> Prices | None:
        prompt, completion = self.options.price_in, self.options.price_out
        return None if prompt is None or completion is None else Prices(prompt, completion)

    def llm_rows(self, rows: int, share: float) -> int:
        """How many of so many rows may go to the LLM, where the method would send this share of them."""
        wanted = self.options.llm_rows
        if wanted is None:
            slow = self.hardware.on_cpu and not self.options.base_url
            return min(math.ceil(round(rows * share, 6)), CPU_LLM_ROWS if slow else rows)
        return rows if wanted == "all" else min(rows, int(wanted))

    def seconds_for(self, tokens: int, llm: LLM | None = None) -> float | None:
        """About how long a local LLM, by default that of --llm local, takes over so many tokens here."""
        if llm is not None and not isinstance(llm, LocalLLM):
            return None
        return local_seconds(tokens, self.hardware, llm.files if llm else None)
