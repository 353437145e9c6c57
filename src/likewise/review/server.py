"""The review's web server. It listens on loopback, and answers only a page that holds this run's token."""

import logging
import secrets
import socket
import webbrowser
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.serving import BaseWSGIServer, make_server

from likewise import progress
from likewise.errors import InputError, WorkError
from likewise.review.actions import ACTIONS, Request
from likewise.review.session import Session

HOST = "127.0.0.1"
FIELDS = set(Request.__dataclass_fields__)
# Python asks the Windows registry, which often calls scripts plain text. Browsers then refuse to run them.
MIME_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def make_app(session: Session, token: str) -> Flask:
    app = Flask(__name__)
    app.config |= {"TRUSTED_HOSTS": [HOST, "localhost"], "MAX_CONTENT_LENGTH": 5_000_000}

    @app.before_request
    def check_token() -> None:
        # Another site can neither learn the token nor send this header, since no response allows its origin.
        sent = request.headers.get("X-Likewise-Token", "")
        if request.path.startswith("/api/") and not secrets.compare_digest(sent.encode(), token.encode()):
            abort(403)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        suffix = "html" if request.path == "/" else request.path.rpartition(".")[2]
        if response.status_code == 200 and suffix in MIME_TYPES:
            response.mimetype = MIME_TYPES[suffix]
        return response

    @app.errorhandler(InputError)
    @app.errorhandler(WorkError)
    def explain(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400 if isinstance(error, InputError) else 500

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.post("/api/<action>")
    def act(action: str) -> dict[str, Any]:
        body = request.get_json()
        if action not in ACTIONS or not isinstance(body, dict) or not {"tab"} <= set(body) <= FIELDS:
            abort(400)
        return ACTIONS[action](session, Request(**body))

    return app


def open_server(session: Session, port: int) -> tuple[BaseWSGIServer, str]:
    """The server, and the page's address. The token follows the #, which browsers send to no one."""
    token = secrets.token_urlsafe(24)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    try:
        with socket.create_server((HOST, port)) as listener:
            server = make_server(HOST, port, make_app(session, token), threaded=True, fd=listener.fileno())
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from error
    return server, f"http://{HOST}:{server.port}/#{token}"


def serve(session: Session, port: int, *, open_browser: bool) -> None:
    server, address = open_server(session, port)
    progress.say(f"Open {address}")
    progress.say(f"Each label is kept at once in {session.journal.path}. Press Ctrl-C to stop.")
    if open_browser:
        webbrowser.open(address)
    server.serve_forever()
