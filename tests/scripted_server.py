"""An OpenAI-compatible server on loopback that answers as a test tells it to. Only for forcing faults and counting."""

import json
import random
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ROW = re.compile(r'^(\d+): (".*")$', re.M)
FAULTS = ["429", "500", "slow", "cut off", "reordered", "repeated", "off the list"]


def rows_of(body):
    """The (id, text) rows of a request."""
    shown = ROW.findall(body["messages"][-1]["content"])
    return [(int(number), json.loads(text).removeprefix("Text: ")) for number, text in shown]


def options_of(body):
    schema = body["response_format"]["json_schema"]["schema"]
    row = schema["properties"]["rows"]["items"]["properties"]
    return (row.get("label") or row["labels"]["items"])["enum"]


def knowing(gold, accuracy=1.0):
    """Answers with a text's gold label, so often, when that label is on offer."""

    def answer(text, options):
        text = re.sub(r" \(suggested: .*\)$", "", text)
        chance = random.Random(text)
        right = [option for option in options if option.replace("_", " ") == gold.get(text, "").replace("_", " ")]
        wrong = [option for option in options if option not in right] or right
        return right[0] if right and chance.random() < accuracy else chance.choice(wrong)

    return answer


class ScriptedServer(ThreadingHTTPServer):
    """`answer(text, options)` labels a row. `fault(body)` gives one of FAULTS, (status, message) or {"text"}."""

    request_queue_size = 128

    def __init__(self, answer, fault=lambda body: None, latency=0.0, count=lambda text: len(text) // 4):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.fault, self.latency, self.count = answer, fault, latency, count
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.bodies, self.headers, self.bills, self.thinking = [], [], [], lambda body: 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that timed out or was killed has hung up."""

    @property
    def prompts(self):
        """Of the requests that held rows."""
        return [body["messages"][-1]["content"] for body in self.bodies if rows_of(body)]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.bodies.append(body)
        server.headers.append({name.lower(): value for name, value in self.headers.items()})
        fault = server.fault(body)
        time.sleep(1.5 if fault == "slow" else server.latency)
        if fault in ("429", "500") or isinstance(fault, tuple):
            status, message = fault if isinstance(fault, tuple) else (int(fault), "try again")
            return self.reply(status, {"error": {"message": message}})
        options = options_of(body) if rows_of(body) and "response_format" in body else []
        rows = [] if isinstance(fault, dict) else rows_of(body)
        rows = [(number, server.answer(text, options)) for number, text in rows]
        rows = [{"id": number} | (said if isinstance(said, dict) else {"label": said}) for number, said in rows]
        if '"sure"' not in json.dumps(body.get("response_format")):
            rows = [{"id": row["id"], "label": row["label"]} for row in rows]
        if fault == "reordered":
            rows.reverse()
        if fault == "repeated" and rows:
            rows = [rows[0], *rows[:-1]]
        if fault == "off the list" and rows:
            rows[0]["label"] = "something else"
        text = fault["text"] if isinstance(fault, dict) else json.dumps({"rows": rows})
        choice = {"message": {"content": text}, "finish_reason": "stop"}
        if fault == "cut off":
            choice = {"message": {"content": text[: len(text) * 2 // 3]}, "finish_reason": "length"}
        usage = {
            "prompt_tokens": server.count(body["messages"][-1]["content"]),
            "completion_tokens": server.count(text),
        }
        usage["total_tokens"] = sum(usage.values()) + server.thinking(body)
        server.bills.append(usage)
        return self.reply(200, {"choices": [choice | (fault if isinstance(fault, dict) else {})], "usage": usage})

    def reply(self, status, answer):
        data = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
