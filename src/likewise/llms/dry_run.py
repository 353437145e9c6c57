"""Stand-ins for --dry-run. They count what a job would send or compute, and make up answers that are never kept."""

import json
import random

from likewise.llms.served.budget import CHAT_OVERHEAD, estimate_tokens
from likewise.llms.served.client import Server
from likewise.llms.served.dialect import Request
from likewise.llms.served.outcomes import Reply


class SilentServer(Server):
    def connect(self) -> None:
        self.gives_logprobs = True

    def send(self, request: Request) -> Reply:
        text, written = " word" * (request.max_tokens // 2), 0
        if request.schema and "rows" not in request.schema["properties"]:
            text = json.dumps({name: [] for name in request.schema["properties"]})
            written = request.max_tokens // 4
        elif request.schema:
            row, chance = request.schema["properties"]["rows"]["items"]["properties"], random.Random(request.prompt)
            labels = (row.get("label") or row["labels"]["items"]).get("enum", [""])
            sure = {"sure": "high"} if "sure" in row else {}
            said = (
                {"label": chance.choice(labels)} if "label" in row else {"labels": chance.choices(labels, k=2)}
                for _ in row["id"]["enum"]
            )
            text = json.dumps({"rows": [{"id": i, **next(said), **sure} for i in row["id"]["enum"]]})
        with self._lock:
            self.usage.requests += 1
            self.usage.prompt_tokens += estimate_tokens(request.prompt) + CHAT_OVERHEAD
            self.usage.completion_tokens += written or estimate_tokens(text)
        return Reply(text.strip())
