"""As much of HTTP as the sidecar speaks: requests have no body, and each answer has a length.

The standard library's client cannot be used from asyncio, and takes longer than the lock does.
"""

import json
import os
import re
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import urlsplit

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 4041
_HEAD = re.compile(
    rb"HTTP/1\.[01] (\d{3}) (?:.*?\r\ncontent-length: *(\d+))?.*?\r\n\r\n", re.DOTALL | re.I
)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def of(cls, text: str | None) -> "Address":
        """Takes what `--api` takes, or a URL."""
        text = (text or os.environ.get("REDLEADER_API", "")).strip().removeprefix("http://")
        try:
            parts = urlsplit(f"//:{text}" if text.isdigit() else f"//{text}")
            if parts.path.strip("/") or parts.username:
                raise ValueError
            host = (parts.hostname or "localhost").replace("localhost", DEFAULT_HOST)
            return cls(str(ip_address(host)), parts.port or DEFAULT_PORT)
        except ValueError:
            raise ValueError("expected the sidecar's --api, such as 127.0.0.1:4041") from None


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    target: str
    timeout: float

    def encode(self) -> bytes:
        return f"{self.method} {self.target} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    """0 if none came."""
    body: dict[str, Any]

    @classmethod
    def missing(cls, address: Address, error: OSError) -> "Answer":
        cause = str(error) or "timed out"
        return cls(0, {"error": f"no sidecar answers at {address.host}:{address.port}: {cause}"})

    @property
    def error(self) -> str:
        return str(self.body.get("error", f"status {self.status}; is this the sidecar's --api?"))


class Reader:
    """Collects one answer."""

    def __init__(self) -> None:
        self._data = b""

    def add(self, chunk: bytes) -> Answer | None:
        if not chunk:
            raise ConnectionResetError("it closed the connection")
        self._data += chunk
        head = _HEAD.match(self._data)
        if head is None or len(self._data) - head.end() < int(head[2] or 0):
            return None
        body = self._data[head.end() :]
        return Answer(int(head[1]), json.loads(body.decode()) if body.startswith(b"{") else {})
