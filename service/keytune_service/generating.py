"""Generation for the routes. A model stays loaded for a while, and writes on its own thread."""

import asyncio
import gc
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from keytune import Generation, Generator, Sampling, Stream
from keytune.generating import Prompt, Tools
from keytune.heap import return_freed_memory
from keytune_service.errors import Busy, NotFound
from keytune_service.residents import Residents
from keytune_service.store.store import Served, Store


class _Key(NamedTuple):
    """A generator remembers its last text, so sessions share none."""

    session: str | None
    model: Served


class _Resident:
    def __init__(self, key: _Key) -> None:
        self._model = key.model
        self._generator: Generator | None = None

    def current(self) -> Generator:
        self._generator = self._generator or Generator(self._model.checked().path)
        return self._generator

    def close(self) -> None:
        if self._generator:
            self._generator.close()
            self._generator = None
            gc.collect()
            return_freed_memory()


class Writing:
    """A text that a model is writing. It goes on until its end or `close`, whether or not it is read."""

    def __init__(
        self,
        residents: Residents[_Key, Generator],
        key: _Key,
        begin: Callable[[Generator], Stream],
        on_end: Callable[["Writing"], None],
    ) -> None:
        self.key = key
        self._on_end = on_end
        self._loop = asyncio.get_running_loop()
        self._pieces = asyncio.Queue[str | None]()
        """None follows the last."""
        self._accepted = asyncio.Event()
        self._stream: Stream | None = None
        self._closed = False
        self._answer = residents.submit(key, lambda generator: self._write(begin(generator)))
        self._answer.add_done_callback(lambda _: self._tell(None))

    async def pieces(self) -> AsyncIterator[str]:
        while (piece := await self._pieces.get()) is not None:
            yield piece
        self._pieces.put_nowait(None)  # for the next reader

    async def generation(self) -> Generation:
        """Wait for the end, and raise what went wrong. If the wait is cancelled, the model stops."""
        try:
            async for _ in self.pieces():
                pass
        except asyncio.CancelledError:
            self.close()
            raise
        generation = None if self._answer.cancelled() else self._answer.result()
        if not generation:
            raise NotFound("The model, or text of its session, was deleted while it wrote.")
        return generation

    def close(self) -> None:
        """From any thread."""
        self._closed = True
        self._answer.cancel()
        if stream := self._stream:
            stream.close()

    async def accepted(self) -> None:
        """Wait until the model has taken the prompt, and raise its refusal."""
        try:
            await self._accepted.wait()
        except asyncio.CancelledError:
            self.close()
            raise
        if not self._stream:
            await self.generation()

    def _write(self, stream: Stream) -> Generation | None:
        """On the model's thread. None if it was closed."""
        self._stream = stream
        if self._closed:
            stream.close()
        self._tell("")
        for piece in stream:
            self._tell(piece)
        return None if self._closed else stream.generation

    def _tell(self, piece: str | None) -> None:
        with suppress(RuntimeError):  # the server has stopped
            self._loop.call_soon_threadsafe(self._hear, piece)

    def _hear(self, piece: str | None) -> None:
        self._accepted.set()
        if piece is None:
            self._on_end(self)
        if piece != "":
            self._pieces.put_nowait(piece)


class Generating:
    def __init__(self, store: Store) -> None:
        self._most_waiting = store.limits.max_generations
        self._residents = Residents[_Key, Generator](
            _Resident,
            most=store.limits.max_generators,
            idle_s=store.limits.generator_idle_s,
            busy="Too many models are writing. Try again later.",
        )
        self._writings = set[Writing]()
        store.home.on_removal.append(self._unload_file)

    async def start(
        self,
        session: str | None,
        model: Served,
        prompt: Prompt,
        sampling: Sampling,
        tools: Tools | None = None,
    ) -> Writing:
        """It returns once the model is loaded, is free, and has accepted the prompt. Cancelling it is safe.

        `session` is None for the owner's use of a base model.
        """
        if len(self._writings) >= self._most_waiting:
            raise Busy("Too many texts are waiting to be written. Try again later.")
        options = sampling.model_dump(include=set(Sampling.model_fields))
        writing = Writing(
            self._residents,
            _Key(session, model),
            lambda generator: generator.stream(prompt, tools=tools, **options),
            self._writings.discard,
        )
        self._writings.add(writing)
        await writing.accepted()
        return writing

    def unload(self, session: str) -> None:
        """Its generators hold their last texts, which may have what is to be forgotten."""
        self._stop(lambda key: key.session == session)

    def _unload_file(self, path: Path) -> None:
        self._stop(lambda key: key.model.path == path)

    def _stop(self, chosen: Callable[[_Key], bool]) -> None:
        for writing in self._writings.copy():
            if chosen(writing.key):
                writing.close()
        self._residents.unload(chosen)
