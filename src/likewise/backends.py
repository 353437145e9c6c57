"""The encoders and LLMs of one job, each found when it is first needed."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from likewise.encoders.concatenated import ConcatenatedEncoder
from likewise.encoders.encoder import Encoder, Encoding
from likewise.encoders.pairs import PairEncoder
from likewise.encoders.words import WordEncoder
from likewise.errors import InputError
from likewise.llms.local.llm import LocalLLM
from likewise.llms.protocol import LLM
from likewise.options import DEFAULT_ENCODER, LOCAL_LLM, MULTILINGUAL_ENCODER, LLMOptions, ModelOptions
from likewise.remarks import remark
from likewise.runtime.cache import Cache
from likewise.runtime.hardware import Hardware, find_hardware
from likewise.runtime.hub import ModelFiles, find_model
from likewise.runtime.lazy import LoadsLazily

PAIR_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
MULTILINGUAL_PAIR_MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
WORD_MODEL, MULTILINGUAL_WORD_MODEL = "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"
SECOND_ENCODER = "intfloat/e5-base-v2"
RECOGNISER = "dslim/bert-base-NER"

Backend = TypeVar("Backend")


@dataclass
class Backends:
    options: ModelOptions
    asking: LLMOptions = LLMOptions(llm="none")
    dry_run: bool = False
    english: bool = True

    def __post_init__(self) -> None:
        self.hardware, self.seed = find_hardware(self.options.device), int(self.options.seed)
        self.cache = Cache(not self.options.no_cache)
        self.revisions: dict[str, str] = {}  # of every model found
        self.in_use: dict[str, Any] = {}  # by role

    def __getstate__(self) -> dict[str, Any]:
        """A served LLM holds a key, so no copy has it."""
        if not self.asking.base_url:
            return vars(self)
        others = {role: backend for role, backend in self.in_use.items() if role != "llm"}
        return {name: value for name, value in vars(self).items() if name != "llm"} | {"in_use": others}

    def find(self, name: str) -> ModelFiles:
        files = find_model(name)
        self.revisions[name] = files.revision
        return files

    def check(self) -> None:
        """Find every model that the user named, so that a mistake shows before any long work."""
        if self.options.encoder:
            _ = self.encoder
        if self.asking.names_llm:
            _ = self.llm
        elif not self.asking.allows_llm:
            self.remark_on_unused_options()

    def remark_on_unused_options(self) -> None:
        """Once it is known whether the job asks an LLM."""
        if "llm" in self.in_use:
            return
        if getattr(self.options, "instruction", None):
            remark(
                "--instruction changes nothing here, since no LLM is asked. "
                "To say what a label means, describe it in --labels, as 'name: description'."
            )
        if self.asking.allows_llm and self.asking.llm_rows is not None:
            remark("--llm-rows changes nothing here, since no LLM is asked. Name one with --llm.")

    def named(self, name: str, kind: Callable[[ModelFiles, Hardware, Cache], Backend]) -> Backend:
        """Any other model, opened once for the job."""
        return self.in_use.get(name) or self._using(name, kind(self.find(name), self.hardware, self.cache))

    def _using(self, role: str, backend: Backend) -> Backend:
        return self.in_use.setdefault(role, backend)

    @cached_property
    def encoder(self) -> Encoder:
        name = self.options.encoder or (DEFAULT_ENCODER if self.english else MULTILINGUAL_ENCODER)
        return self._using("encoder", Encoder(self.find(str(name)), self.hardware, self.cache))

    @cached_property
    def text_encoder(self) -> Encoding:
        """The encoder, or with --effort high, two."""
        if self.options.effort != "high":
            return self.encoder
        if not self.english:
            remark("The second encoder of --effort high reads only English, so it is left out.")
            return self.encoder
        second = Encoder(self.find(SECOND_ENCODER), self.hardware, self.cache)
        return ConcatenatedEncoder(self.encoder, self._using("second_encoder", second))

    @cached_property
    def pair_encoder(self) -> PairEncoder:
        self.cache.rereads = True
        files = self.find(PAIR_MODEL if self.english else MULTILINGUAL_PAIR_MODEL)
        return self._using("pair_encoder", PairEncoder(files, self.encoder))

    @cached_property
    def word_encoder(self) -> WordEncoder:
        files = self.find(WORD_MODEL if self.english else MULTILINGUAL_WORD_MODEL)
        return self._using("word_encoder", WordEncoder(files, self.hardware))

    @cached_property
    def llm(self) -> LLM:
        """The one that the user named, or else the local one."""
        given: Any = self.asking.llm or "local"
        if not self.asking.allows_llm:
            raise InputError("This job needs an LLM. Leave out --llm none and --llm-rows 0, or give examples.")
        if hasattr(given, "choose"):  # an object that follows the LLM protocol
            return self._using("llm", given)
        return self._served_llm() if self.asking.base_url else self.local_llm(str(given))

    def local_llm(self, name: str, role: str = "llm") -> LLM:
        name = LOCAL_LLM if name == "local" else name
        files = find_model(name, weights=False) if self.dry_run else self.find(name)
        llm = LocalLLM(files, self.hardware, self._answer_cache())
        if self.dry_run:
            from likewise.llms.local.counting import CountingRunner

            llm.runner = CountingRunner(llm.usage, len(llm.tokenizer), llm.two_part)  # type: ignore[assignment]
        return self._using(role, llm)

    def _served_llm(self) -> LLM:
        from likewise.llms.dry_run import SilentServer
        from likewise.llms.served.budget import Budget
        from likewise.llms.served.client import Server
        from likewise.llms.served.llm import ServedLLM

        asking = self.asking
        server = (SilentServer if self.dry_run else Server)(str(asking.base_url), str(asking.llm), Budget(asking))
        server.connect()
        return self._using("llm", ServedLLM(server, self._answer_cache(), asking.concurrency, asking.context))

    def usages(self) -> dict[str, Any]:
        return {role: copy(backend.usage) for role, backend in self.in_use.items() if hasattr(backend, "usage")}

    def unload(self) -> None:
        """Free the models' weights. They load again when next needed."""
        for backend in self.in_use.values():
            if isinstance(backend, LoadsLazily):
                backend.unload()
        self.hardware.free_memory()

    def _answer_cache(self) -> Cache:
        return Cache(on_disk=False) if self.dry_run else self.cache
