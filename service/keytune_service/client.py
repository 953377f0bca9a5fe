"""A client for the service that rides out lost connections and restarts.

with Client("http://127.0.0.1:8737", token) as client:
    client.add_examples(session, ["see you at the bouldering gym"])
    client.wait(client.train(session))
    client.download(session, "tuned.gguf")
"""

import hashlib
import os
import secrets
import ssl
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Any, BinaryIO, Literal, Self, TypeVar
from urllib.parse import quote

import httpx
import tenacity
from pydantic import TypeAdapter, ValidationError
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from keytune import AnswerSample, Generation, KeytuneError, RunStatus, Settings, Suggestion
from keytune.files.draft import replacing
from keytune_service.wire import (
    Event,
    Forgotten,
    Invitation,
    NewSession,
    Problem,
    Purged,
    Receipt,
    Run,
    Session,
    SuggestionBar,
    Suggestions,
    Version,
    Words,
    Written,
)

_T = TypeVar("_T")
_Errors = tuple[type[Exception], ...]
_HTTP = (httpx.TransportError,)
_SOCKET = (WebSocketException, OSError)
_EVENT: TypeAdapter[Event] = TypeAdapter(Event)
_TIMEOUT_SECONDS = 120.0
_WRITING = httpx.Timeout(_TIMEOUT_SECONDS, read=None)  # a text waits for those before it
_FIRST_WAIT = 0.1
_LONGEST_WAIT = 5.0
_BACKOFF = tenacity.wait_exponential(_FIRST_WAIT, _LONGEST_WAIT)
_POLL_SECONDS = 0.25
_SILENCE_SECONDS = 5.0
_UNFINISHED = RunStatus.QUEUED, RunStatus.RUNNING, RunStatus.PAUSED


class Refused(KeytuneError):
    """The server said no."""

    def __init__(self, status: int, body: bytes, retry_after: float | None = None) -> None:
        self.retry_after = retry_after
        """The seconds after which it may be asked again, if it said."""
        try:
            self.problem = Problem.model_validate_json(body)
        except ValidationError:  # something stands before the server
            self.problem = Problem(title="", status=status, detail=f"The answer had the status {status}.")
        super().__init__(self.problem.detail)


class Unreachable(KeytuneError):
    """No connection could be had in time, or the server is not the one expected."""


class Client:
    """With a `fingerprint`, that certificate alone is trusted, under any name.

    A request that is safe to repeat is tried for `patience` seconds after it first fails, and so is any that
    was turned away with "try again later". It is not sent before the server's `Retry-After`, and where that
    is beyond the patience, the refusal is raised at once.
    """

    def __init__(
        self, url: str, token: str = "", *, fingerprint: str | None = None, patience: float = 60
    ) -> None:
        self.url = url.rstrip("/")
        self.token = token
        self._patience = patience
        self._tls = None
        if fingerprint:
            self._tls = self._retrying(lambda: _pinned(httpx.URL(url), fingerprint), _SOCKET)
        self._http = httpx.Client(  # a person's text goes through no proxy
            base_url=self.url, verify=self._tls or True, timeout=_TIMEOUT_SECONDS, trust_env=False
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def call(
        self, answer: type[_T], method: str, path: str, body: object = None, *, once: bool = False
    ) -> _T:
        """Any route with a JSON answer. `once` is for a request that must not arrive twice."""

        def ask() -> bytes:
            return _checked(self._http.request(method, path, json=body, headers=self._headers)).content

        return TypeAdapter(answer).validate_json(self._retrying(ask, once=once) or b"null")

    def pair(self, code: str) -> NewSession:
        """The session's token becomes this client's. Keep it."""
        session = self.call(NewSession, "POST", "/v1/pair", {"code": code}, once=True)
        self.token = session.token
        return session

    def invite(self, **options: str | float) -> Invitation:
        return self.call(Invitation, "POST", "/v1/invitations", options)

    def revoke(self, session: str) -> Session:
        return self.call(Session, "POST", f"/v1/sessions/{quote(session, safe='')}/revoke")

    def create_session(self, model: str | None = None, keep_days: float | None = None) -> NewSession:
        """Without a model's id, on the server's default."""
        base = {} if model is None else {"model": model}
        return self.call(NewSession, "POST", "/v1/sessions", {**base, "keep_days": keep_days}, once=True)

    def sessions(self) -> list[Session]:
        return self.call(list[Session], "GET", "/v1/sessions")

    def session(self, session: str) -> Session:
        return self.call(Session, "GET", f"/v1/sessions/{session}")

    def change_model(self, session: str, model: str) -> Session:
        """Move to another base, which is served until the next run. Examples, words and versions stay."""
        return self.call(Session, "PATCH", f"/v1/sessions/{session}", {"model": model})

    def clear(self, session: str) -> Session:
        """Delete its text, versions and private models, and keep its token."""
        return self.call(Session, "POST", f"/v1/sessions/{session}/clear")

    def add_examples(self, session: str, examples: Iterable[str | Mapping[str, Any]]) -> Receipt:
        """One without an id is given one, so that it is stored once however often it has to be sent."""
        items = ({"text": example} if isinstance(example, str) else example for example in examples)
        body = {"examples": [{"id": secrets.token_hex(16), **item} for item in items]}
        return self.call(Receipt, "POST", f"/v1/sessions/{session}/examples", body)

    def train(self, session: str, settings: Settings | None = None) -> Run:
        body = settings and settings.model_dump(mode="json", exclude_unset=True)
        return self.call(Run, "POST", f"/v1/sessions/{session}/train", body)

    def run(self, run: str, action: Literal["pause", "resume", "cancel"] | None = None) -> Run:
        if action:
            return self.call(Run, "POST", f"/v1/runs/{run}/{action}")
        return self.call(Run, "GET", f"/v1/runs/{run}")

    def answers(self, run: str) -> list[AnswerSample]:
        """A few held-out prompts of a run on chats, with the answers before and after."""
        return self.call(list[AnswerSample], "GET", f"/v1/runs/{run}/answers")

    def wait(self, run: Run) -> Run:
        """Until it has ended, by polling."""
        while (run := self.run(run.id)).status in _UNFINISHED:
            time.sleep(_POLL_SECONDS)
        return run

    def follow(self, run: Run) -> Iterator[Event]:
        """Each of its events once, up to `done`. If the server has deleted that one, it ends without it."""
        ended = False
        for event in self._listen(run.session, 0):
            if event is None:
                if ended:
                    return
                ended = self.run(run.id).status not in _UNFINISHED
            elif event.run == run.id:
                yield event
                if event.type == "done":
                    return

    def events(self, session: str, after: int = 0) -> Iterator[Event]:
        """Without end, and with no gap or repeat where the connection breaks."""
        return filter(None, self._listen(session, after))

    def _listen(self, session: str, after: int) -> Iterator[Event | None]:
        """None stands for a silence."""

        def subscribe() -> ClientConnection:
            url = f"ws{self.url.removeprefix('http')}/v1/sessions/{session}/events?after={after}"
            try:
                return connect(url, additional_headers=self._headers, ssl=self._tls, proxy=None)
            except InvalidStatus as refusal:
                response = refusal.response
                retry_after = _retry_after(httpx.Headers([*response.headers.raw_items()], "latin-1"))
                raise Refused(response.status_code, bytes(response.body), retry_after) from None

        while True:
            with self._retrying(subscribe, _SOCKET) as socket, suppress(ConnectionClosed):
                while True:
                    try:
                        event = _EVENT.validate_json(socket.recv(_SILENCE_SECONDS))
                    except TimeoutError:
                        yield None
                    else:
                        after = event.seq
                        yield event
            time.sleep(_FIRST_WAIT)

    def versions(self, session: str) -> list[Version]:
        return self.call(list[Version], "GET", f"/v1/sessions/{session}/versions")

    def roll_back(self, session: str, version: int) -> Session:
        return self.call(Session, "POST", f"/v1/sessions/{session}/rollback", {"version": version})

    def purge(self, session: str) -> Purged:
        """Delete the versions that hold deleted text."""
        return self.call(Purged, "POST", f"/v1/sessions/{session}/purge")

    def words(self, session: str) -> Words:
        return self.call(Words, "GET", f"/v1/sessions/{session}/words")

    def put_words(self, session: str, words: Words) -> Words:
        """Replace the words to teach and to block, and the personal dictionary. The next run applies them."""
        return self.call(Words, "PUT", f"/v1/sessions/{session}/words", words.model_dump())

    def forget(self, session: str, phrase: str, *, dry_run: bool = False, purge: bool = False) -> Forgotten:
        path = f"/v1/sessions/{session}/forget{'?dry_run=true' if dry_run else ''}"
        return self.call(Forgotten, "POST", path, {"phrase": phrase, "purge": purge}, once=not dry_run)

    def predict(
        self,
        session: str,
        context: str,
        typed: str | None = "",
        dictionary: Iterable[str] = (),
        *,
        taps: Sequence[tuple[float, float]] | None = None,
        distinct: bool = False,
    ) -> list[Suggestion]:
        body = {
            "context": context,
            "typed": typed,
            "dictionary": list(dictionary),
            "taps": taps,
            "distinct": distinct,
        }
        return self.call(Suggestions, "POST", f"/v1/sessions/{session}/predict", body).suggestions

    def suggest(
        self,
        session: str,
        context: str,
        typed: str = "",
        count: int = 3,
        taps: Sequence[tuple[float, float]] | None = None,
    ) -> SuggestionBar:
        """As `Suggester.suggest`, with the session's current version, word lists and examples."""
        body = {"context": context, "typed": typed, "count": count, "taps": taps}
        return self.call(SuggestionBar, "POST", f"/v1/sessions/{session}/suggest", body)

    def generate(
        self,
        session: str,
        prompt: str | Iterable[Mapping[str, Any]],
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        version: int | None = None,
        on_piece: Callable[[str], object] = lambda piece: None,
        **sampling: Any,
    ) -> Generation:
        """As `Generator.generate`, by default with the session's current version.

        `on_piece` gets the text as it is written. If it raises, the model stops.
        """
        asked = {"prompt": prompt} if isinstance(prompt, str) else {"messages": list(prompt)}
        body = {**asked, "tools": tools, "version": version, **sampling, "stream": True}
        path = f"/v1/sessions/{session}/generate"

        def ask() -> Generation:
            with self._http.stream(
                "POST", path, json=body, headers=self._headers, timeout=_WRITING
            ) as answer:
                for event in _written(_checked(answer)):
                    if event.problem:
                        raise Refused(event.problem.status, event.problem.model_dump_json().encode())
                    if event.generation:
                        return event.generation
                    on_piece(event.piece or "")
            raise httpx.ReadError("The answer broke off.")

        return self._retrying(ask, once=True)

    def download(self, session: str, path: str | os.PathLike[str], version: int | None = None) -> None:
        """The model. A broken transfer goes on, and the file appears only if its digest is right."""
        query = {} if version is None else {"version": version}
        tag = ""
        furthest = 0
        digest = hashlib.sha256()

        def fetch(out: BinaryIO) -> bool:
            """Whether it is whole. A transfer that broke further on than any before renews the patience."""
            nonlocal tag, digest, furthest
            rest = {"Range": f"bytes={out.tell()}-", "If-Range": tag} if out.tell() else {}
            address = f"/v1/sessions/{session}/model"
            with self._http.stream("GET", address, params=query, headers=self._headers | rest) as response:
                if _checked(response).status_code != HTTPStatus.PARTIAL_CONTENT:
                    tag = response.headers.get("etag", "")
                    digest = hashlib.sha256()
                    out.truncate(out.seek(0))
                try:
                    for piece in response.iter_bytes():
                        out.write(piece)
                        digest.update(piece)
                except httpx.TransportError:
                    if out.tell() <= furthest:
                        raise
                    furthest = out.tell()
                    return False
            return True

        with replacing(Path(path)) as file:
            while not self._retrying(lambda: fetch(file)):
                time.sleep(_FIRST_WAIT)
            if tag != f'"{digest.hexdigest()}"':
                raise KeytuneError("The download does not match its digest. Download it again.")

    @property
    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    def _retrying(self, attempt: Callable[[], _T], broken: _Errors = _HTTP, *, once: bool = False) -> _T:
        def may_repeat(error: BaseException) -> bool:
            if isinstance(error, Refused):
                return _is_temporary(error, once=once)
            return isinstance(error, httpx.ConnectError if once else broken)  # any other may have arrived

        deadline = cache(lambda: time.monotonic() + self._patience)  # counted from the first failure
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(may_repeat),
            stop=lambda state: deadline() <= time.monotonic() + _asked_wait(state),
            wait=lambda state: max(_BACKOFF(state), _asked_wait(state)),
            sleep=time.sleep,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except broken as error:
            raise Unreachable(f"Cannot reach {self.url}: {error}") from error


def _asked_wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    return (error.retry_after or 0) if isinstance(error, Refused) else 0


def _checked(response: httpx.Response) -> httpx.Response:
    if not response.is_success:
        raise Refused(response.status_code, response.read(), _retry_after(response.headers))
    return response


def _written(response: httpx.Response) -> Iterator[Written]:
    """httpx's own lines would also end at characters that JSON leaves as they are, such as U+2028."""
    rest = b""
    for piece in response.iter_bytes():
        *events, rest = (rest + piece).split(b"\n\n")
        yield from (Written.model_validate_json(event.removeprefix(b"data: ")) for event in events)


def _is_temporary(refusal: Refused, *, once: bool) -> bool:
    """A 503 is from something before the server, which may have passed the request on."""
    if refusal.problem.status == HTTPStatus.SERVICE_UNAVAILABLE:
        return refusal.retry_after is not None and not once
    return refusal.problem.status == HTTPStatus.TOO_MANY_REQUESTS


def _retry_after(headers: httpx.Headers) -> float | None:
    """In seconds. A date counts from the response's own, since the two clocks may differ."""
    value = headers.get("retry-after", "")
    if value.isdecimal():
        return float(value)
    then = _unix_time(value)
    if then is None:
        return None
    return max(0, then - (_unix_time(headers.get("date", "")) or time.time()))


def _unix_time(date: str) -> float | None:
    with suppress(ValueError, OverflowError):
        fields = parsedate_tz(date)
        return mktime_tz(fields) if fields else None
    return None


def _pinned(url: httpx.URL, fingerprint: str) -> ssl.SSLContext:
    if url.scheme != "https":
        raise Unreachable("A fingerprint needs an https address.")
    certificate = ssl.PEM_cert_to_DER_cert(
        ssl.get_server_certificate((url.host, url.port or 443), timeout=_LONGEST_WAIT)
    )
    if hashlib.sha256(certificate).hexdigest() != fingerprint.replace(":", "").lower():
        raise Unreachable(f"The server at {url} has another certificate than the one expected.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=certificate)
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
