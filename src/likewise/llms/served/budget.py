"""Count tokens and money, and stop before a cap is passed."""

import re
import threading

from likewise.options import LLMOptions

PIECES = re.compile(r"[A-Za-z]{1,9}|\d{1,2}|[!-/:-@\[-`{-~]{1,3}|\S|\n")
CHAT_OVERHEAD = 12  # tokens that a chat template adds


def estimate_tokens(text: str) -> int:
    """For a tokenizer that we do not have: the mean of two rules of thumb."""
    return round((len(PIECES.findall(text)) + len(text.encode()) / 4) / 2)


def most_tokens(prompt: str) -> int:
    """An estimate that leans high, for windows and caps."""
    return round(1.3 * estimate_tokens(prompt)) + 4 * CHAT_OVERHEAD


class Budget:
    """Each request reserves the most that it can use, and settles for what it did use.

    Some servers bill thinking beyond a request's own limit. So under a cap, requests start one at a time, and each
    also reserves twice the largest excess so far.
    """

    def __init__(self, options: LLMOptions) -> None:
        self.max_tokens, self.max_cost, self.cost = options.max_tokens, options.max_cost, options.cost
        self.reached = False
        self._prompt = self._completion = self._in_flight = self._answered = self._excess = 0
        self._changed = threading.Condition()

    def reserve(self, prompt: int, limit: int) -> tuple[int, int] | None:
        """The prompt and completion tokens that are reserved; None once the cap is reached."""

        def has_room() -> bool:
            uncapped = self.max_tokens is None and self.max_cost is None
            return uncapped or (self._in_flight < self._answered and self._allows(prompt, limit + 2 * self._excess))

        with self._changed:
            self._changed.wait_for(lambda: self.reached or not self._in_flight or has_room())
            completion = limit + 2 * self._excess
            self.reached = self.reached or not self._allows(prompt, completion)
            if self.reached:
                return None
            self._prompt += prompt
            self._completion += completion
            self._in_flight += 1
            return prompt, completion

    def settle(self, reserved: tuple[int, int], used: tuple[int, int], limit: int) -> None:
        with self._changed:
            self._prompt += used[0] - reserved[0]
            self._completion += used[1] - reserved[1]
            self._in_flight -= 1
            if used is not reserved and any(used):
                self._answered += 1
                self._excess = max(self._excess, used[1] - limit)
            self._changed.notify_all()

    def could_allow(self, prompt: int, limit: int) -> bool:
        """Once the requests in flight have settled."""
        with self._changed:
            self._changed.wait_for(lambda: not self._in_flight or self._allows(prompt, limit + 2 * self._excess))
            return self._allows(prompt, limit + 2 * self._excess)

    def _allows(self, prompt: int, completion: int) -> bool:
        prompt, completion = prompt + self._prompt, completion + self._completion
        if self.max_tokens is not None and prompt + completion > self.max_tokens:
            return False
        return self.max_cost is None or self.cost(prompt, completion) <= self.max_cost
