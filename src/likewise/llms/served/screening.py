"""Find the demonstrations that a server's content filter refuses, so that they do not sink every row."""

import re
import threading
from collections.abc import Sequence

from likewise.llms.served.client import Server
from likewise.llms.served.dialect import Request
from likewise.predictions import Cause, Failure
from likewise.remarks import remark

# A demonstration is a line, with any line after it that only gives its label.
LINE_ENDS = re.compile(r"(?<=\n)(?!Label:)")
MOST_REFUSED = 32  # lines; beyond that, the filter objects to the job itself


class Screen:
    def __init__(self, server: Server) -> None:
        self.server = server
        self._passed: set[str] = set()
        self._refused: set[str] = set()
        self._lock = threading.Lock()

    def cleaned(self, context: str) -> str:
        return "".join(line for line in LINE_ENDS.split(context) if line not in self._refused)

    def passed(self, context: str) -> None:
        self._passed.update(LINE_ENDS.split(context))

    def mend(self, context: str, has_instruction: bool = True) -> bool:
        """After a refusal: whether `cleaned` now leaves out some of this context. An instruction is never left out."""
        with self._lock:
            if self.cleaned(context) == context:
                lines = LINE_ENDS.split(context)[has_instruction:]
                self._search([line for line in lines if line.strip() and line not in self._passed])
            return self.cleaned(context) != context

    def _search(self, lines: Sequence[str]) -> None:
        if not lines or len(self._refused) >= MOST_REFUSED:
            return
        reply = self.server.send(Request(f"{''.join(lines)}\n\nReply with OK.", 8))
        if not isinstance(reply, Failure):
            self._passed.update(lines)
        elif reply.cause == Cause.REFUSED and len(lines) > 1:
            self._search(lines[: len(lines) // 2])
            self._search(lines[len(lines) // 2 :])
        elif reply.cause == Cause.REFUSED:
            self._refused.add(lines[0])
            remark(
                f"The server refuses a line of the examples, so it is not shown to the LLM: {lines[0][:80].strip()!r}."
            )
