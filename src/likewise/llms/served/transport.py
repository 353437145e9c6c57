"""One HTTP exchange with a server: its address, its key, a deadline and a limit on the reply's size."""

import json
import os
import socket
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import openai

from likewise.errors import InputError

OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
SECONDS_TO_CONNECT = 5


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes


class TooLarge(Exception):
    """The reply passed its limit, and the rest was not read."""


class Transport:
    def __init__(self, base_url: str) -> None:
        check_address(base_url)
        self.key, self.seconds = api_key(base_url), _seconds_allowed()
        self._url = f"{base_url.rstrip('/').removesuffix('/chat/completions')}/chat/completions"
        headers = {"Authorization": f"Bearer {self.key or 'none'}", "Content-Type": "application/json"}
        if _is_openai(base_url):
            headers |= {header: os.environ[name] for header, name in OPENAI_HEADERS.items() if os.environ.get(name)}
        try:
            # Only the SDK's HTTP client is used: the SDK itself reads replies without any limit.
            self._http = openai.DefaultHttpxClient(
                headers=headers,
                timeout=openai.Timeout(self.seconds + 1, connect=SECONDS_TO_CONNECT),
                trust_env=not is_loopback(base_url),  # the environment names the proxies
            )
        except (ImportError, ValueError) as error:
            raise InputError(f"Cannot use the proxy that the environment names: {error} Or unset ALL_PROXY.") from error

    def post(self, body: Mapping[str, Any], most_bytes: int) -> Response:
        """Raises TimeoutError, TooLarge or ConnectionError.

        The client's own time-out starts anew with every byte, so the exchange runs in a thread that can be left behind.
        """
        response: Future[Response] = Future()

        def exchange() -> None:
            try:
                response.set_result(self._exchange(json.dumps(body).encode(), most_bytes))
            except (TimeoutError, TooLarge) as error:
                response.set_exception(error)
            except Exception as error:  # the client's exceptions differ between versions of the SDK
                response.set_exception(ConnectionError(str(error) or type(error).__name__))

        threading.Thread(target=exchange, daemon=True).start()
        return response.result(self.seconds)

    def _exchange(self, content: bytes, most_bytes: int) -> Response:
        deadline, body = time.monotonic() + self.seconds, bytearray()
        with self._http.stream("POST", self._url, content=content) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > most_bytes:
                    raise TooLarge
                if time.monotonic() > deadline:
                    raise TimeoutError
        return Response(response.status_code, response.headers, bytes(body))


def api_key(base_url: str) -> str:
    openai_key = os.environ.get("OPENAI_API_KEY", "") if _is_openai(base_url) else ""
    key = (os.environ.get("LIKEWISE_API_KEY") or openai_key).strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError("The API key holds a line break or another odd character. Set LIKEWISE_API_KEY again.")
    return key


def is_loopback(base_url: str) -> bool:
    host = (urlsplit(base_url).hostname or "").rstrip(".")
    with suppress(OSError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # such as 127.1
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def check_address(base_url: str) -> None:
    try:
        address = urlsplit(base_url)
        valid = address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        valid = False
    if not valid or address.username or address.query:
        raise InputError(
            "--base-url must look like http://localhost:11434/v1, with no name, password or query in it. "
            "A key goes in LIKEWISE_API_KEY."
        )


def _is_openai(base_url: str) -> bool:
    address = urlsplit(base_url)
    return address.scheme == "https" and address.hostname == "api.openai.com"


def _seconds_allowed() -> float:
    setting = os.environ.get("LIKEWISE_TIMEOUT") or "300"
    if not setting.replace(".", "", 1).isdecimal() or not float(setting):
        raise InputError(f"LIKEWISE_TIMEOUT is {setting!r}. Set it to a number of seconds, above zero.")
    return min(float(setting), 86_400)
