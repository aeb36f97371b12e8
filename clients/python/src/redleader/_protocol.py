"""The client's rules, with no I/O, so that the plain client and the asyncio one share them.

Each generator yields a request and is sent its answer, or yields seconds to pause for.
"""

import logging
import math
import secrets
import time
from collections.abc import Generator
from dataclasses import dataclass
from datetime import datetime
from typing import TypeAlias, TypeVar
from urllib.parse import quote

from ._errors import BusyError, LostError, RedleaderError, UnavailableError
from ._hold import Deadline, now
from ._http import Answer, Request

T = TypeVar("T")
Steps: TypeAlias = Generator[Request | float, Answer, T]

NO_ANSWER = Answer(0, {})
"""What a pause is sent."""
LONGEST_WAIT = 300.0
RETRY_PAUSE = 0.1
_log = logging.getLogger("redleader")


@dataclass(slots=True)
class Grant:
    what: str
    token: int
    slot: int
    deadline: Deadline
    renewal: tuple[str, str]
    release: tuple[str, str]
    is_long_poll: bool = False

    def pause(self) -> float:
        """How long it needs no renewal. A leader always polls, to hear of a transfer."""
        return 0.0 if self.is_long_poll else self.deadline.remaining() / 4


class _Wait:
    """One caller's wait, through any outage."""

    def __init__(self, seconds: float | None, timeout: float) -> None:
        if seconds is not None and not seconds >= 0:
            raise ValueError("wait must be None, or seconds from 0 up")
        self._timeout, self._has_warned = timeout, False
        self._ends_at = math.inf if seconds is None else now() + seconds

    def request(self, method: str, target: str) -> Request:
        seconds = min(max(self._ends_at - now(), 0), LONGEST_WAIT)
        target += f"wait={math.ceil(seconds * 1000)}ms"
        return Request(method, target, seconds + self._timeout)

    def give_up_if_over(self, error: RedleaderError) -> None:
        if now() >= self._ends_at:
            raise error

    def after_refusal(self, error: RedleaderError) -> Steps[None]:
        """Raises it, unless waiting may help and there is time."""
        if type(error) is RedleaderError:
            raise error
        self.give_up_if_over(error)
        if isinstance(error, UnavailableError):
            if not self._has_warned:
                _log.warning("still waiting for %s", error)
            self._has_warned = True
            yield RETRY_PAUSE


def _refusal(what: str, answer: Answer) -> RedleaderError:
    kinds = {0: UnavailableError, 409: BusyError, 429: UnavailableError, 503: UnavailableError}
    return kinds.get(answer.status, RedleaderError)(f"{what}: {answer.error}")


def _path(route: str, name: str) -> str:
    if not name:
        raise ValueError("the name is empty")
    return f"/{route}/{quote(name, safe='')}"


def _is_fresh(sent: float, answer: Answer) -> bool:
    """`remaining_ms` counts from before the request, so a long wait has used it up."""
    return bool(now() - sent < answer.body["remaining_ms"] / 2000)


def lock(name: str, seconds: float | None, timeout: float) -> Steps[Grant]:
    what, path = f"lock {name!r}", _path("locks", name)
    wait = _Wait(seconds, timeout)
    while True:
        sent = now()
        answer = yield wait.request("POST", f"{path}?")
        while answer.status == 200:
            ours = f"{path}/{answer.body['id']}"
            if _is_fresh(sent, answer):
                deadline = Deadline(sent, answer.body["remaining_ms"])
                token = answer.body["token"]
                return Grant(what, token, 0, deadline, ("PUT", ours), ("DELETE", ours))
            sent = now()
            answer = yield Request("PUT", ours, timeout)
        if answer.status == 410:
            answer = Answer(503, {"error": "it was lost as soon as it was won"})
        yield from wait.after_refusal(_refusal(what, answer))


def leader(seconds: float | None, timeout: float) -> Steps[Grant]:
    what, holder, seen = "the leadership", f"holder={secrets.token_hex(8)}", ""
    wait = _Wait(seconds, timeout)
    while True:
        sent, target = now(), f"/leader?{holder}"
        answer = yield (
            wait.request("GET", f"{target}&token={seen}&")
            if seen
            else Request("GET", target, timeout)
        )
        body, seen = answer.body, ""
        if answer.status not in (200, 503):
            yield from wait.after_refusal(_refusal(what, answer))
        elif "election" not in body:
            raise RedleaderError("the sidecar has no --election")
        elif answer.status == 503:
            seen = str(body["token"] or 0)
            name = body["leader"]
            error = BusyError(f"{name} leads") if name else UnavailableError("nobody leads")
            wait.give_up_if_over(error)
        elif _is_fresh(sent, answer):
            deadline, token = Deadline(sent, body["remaining_ms"]), body["token"]
            poll = ("GET", f"{target}&token={token}&wait=5m")
            resign = ("POST", f"/resign?{holder}")
            return Grant(what, token, body.get("slot", 0), deadline, poll, resign, True)


def keep(grant: Grant) -> Steps[None]:
    """Renews, and returns once it is lost or released."""
    deadline = grant.deadline
    while left := deadline.remaining():
        sent = now()
        answer = yield Request(*grant.renewal, left)
        if answer.status == 200 and answer.body.get("token") == grant.token:
            deadline.extend(sent, answer.body["remaining_ms"])
            yield grant.pause()
        elif answer.status == 0:
            # What was promised holds without the sidecar.
            yield min(RETRY_PAUSE, deadline.remaining())
        else:
            deadline.end()


def release(grant: Grant, timeout: float) -> Steps[LostError | None]:
    """Gives an error if the hold had ended before the work did."""
    was_held = grant.deadline.remaining() > 0
    grant.deadline.end()
    answer = yield Request(*grant.release, timeout)
    if answer.status == 0 and was_held:
        _log.warning("%s is left to lapse: %s", grant.what, answer.error)
    return None if was_held else LostError(f"{grant.what} was lost before the block ended")


def once(name: str, at: datetime, timeout: float) -> Steps[bool]:
    if at.utcoffset() is None:
        raise ValueError("at has no time zone, so replicas could mean different times")
    early = max(at.timestamp() - time.time(), 0)
    target = f"{_path('ticks', name)}?at={quote(at.isoformat())}"
    answer = yield Request("POST", target, early + timeout)
    if answer.status not in (200, 409):
        raise _refusal(f"tick {at.isoformat()} of {name!r}", answer)
    return answer.status == 200
