"""What is learnt about a server, once for the job: the parameters that it takes, and how long its model thinks."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

# What a server may refuse, in the order given up, with the words by which its error names each.
OPTIONAL = {
    "logprobs": r"logprob",
    "seed": r"seed\b",
    "reasoning_effort": r"reasoning|think|effort",
    "response_format": r"response.?format|schema|grammar|structured output|json mode",
    "temperature": r"temperature",
    "max_tokens": r"max_tokens",  # max_completion_tokens takes its place
}
EFFORTS = ("none", "minimal", "low")  # no one of them is known to every server
FIRST_ROOM, MOST_ROOM = 4096, 32_768  # tokens to think in; only those that are used are billed
LEAST_ROOM = 256


@dataclass(frozen=True)
class Request:
    prompt: str
    max_tokens: int  # of the answer, without thinking
    schema: Mapping[str, Any] | None = None
    temperature: float = 0.0
    seed: int = 0


@dataclass(frozen=True)
class Dialect:
    refused: frozenset[str] = frozenset()
    efforts: tuple[str, ...] = EFFORTS  # those not ruled out, least first
    room: int = 0  # added to each request's limit, once the model is seen to think
    longest_thought: int = 0
    starts_in_thought: bool = False  # its chat template opens the thought, so a reply has only the closing tag

    @property
    def least_room(self) -> int:
        """For when a cap or a window has no place for `room`."""
        return min(self.room, max(LEAST_ROOM, 2 * self.longest_thought))

    def body(self, model: str, request: Request, room: int) -> dict[str, Any]:
        optional: dict[str, Any] = {"logprobs": True, "temperature": request.temperature, "seed": request.seed}
        if request.schema:
            schema = {"name": "labels", "strict": True, "schema": request.schema}
            optional["response_format"] = {"type": "json_schema", "json_schema": schema}
        if self.room and self.efforts:  # a model that does not think unasked might be set thinking by it
            optional["reasoning_effort"] = self.efforts[0]
        return {
            "model": model,
            "messages": [{"role": "user", "content": request.prompt}],
            "max_completion_tokens" if "max_tokens" in self.refused else "max_tokens": request.max_tokens + room,
            **{name: value for name, value in optional.items() if name not in self.refused},
        }

    def without(self, parameters: Collection[str], sent: Mapping[str, Any]) -> Self:
        """A refused effort gives way to the next."""
        effort = sent.get("reasoning_effort") if "reasoning_effort" in parameters else None
        refused = self.refused | set(parameters) - {"reasoning_effort"}
        return replace(self, refused=refused, efforts=tuple(one for one in self.efforts if one != effort))

    def after_thought(self, tokens: int, sent: Mapping[str, Any]) -> Self:
        """A model that cannot stop thinking may take "none" for its default, and think less at "low"."""
        ignored = self.without(["reasoning_effort"], sent) if sent.get("reasoning_effort") == "none" else self
        room = min(MOST_ROOM, max(self.room or FIRST_ROOM, 2 * tokens))
        return replace(ignored, room=room, longest_thought=max(self.longest_thought, tokens))
