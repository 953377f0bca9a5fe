"""A model's loss on documents, and on the answers in conversations."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from keytune.data.batch import Batch
from keytune.data.entry import Entry
from keytune.data.packing import packed
from keytune.engine.network import Network
from keytune.engine.passes import ScorePass
from keytune.events import Metric
from keytune.files.architecture import read_architecture
from keytune.files.reader import GgufFile
from keytune.ggml.device import Device
from keytune.training.scores import Scores, mean

_MIN_CONTEXT = 256


class AnswerEvaluator:
    """Scores a network as it is at the time. Each of the entries' lines must fit a row."""

    def __init__(self, network: Network, entries: Sequence[Entry], check_cancel: Callable[[], None]) -> None:
        self._entries = entries
        self._owners = {id(line): number for number, entry in enumerate(entries) for line in entry.lines}
        self._lines = [line for entry in entries for line in entry.lines]
        self._context = max(_MIN_CONTEXT, *(line.size for line in self._lines))
        self._pass = ScorePass(network, 1, self._context)
        self._check_cancel = check_cancel

    def loss(self) -> float:
        return mean(self.scores()[Metric.LOSS])

    def scores(self) -> Scores:
        tally = np.zeros((len(self._entries), 2))
        for row in packed(self._lines, self._context):
            self._check_cancel()
            batch = Batch.of([row], self._context, bos=0)  # each window has its own start
            losses, _ = self._pass.run(batch)
            end = 0
            for line in row:
                places = slice(end, end + line.size)
                scored = losses[places][batch.scored[0, places]]
                tally[self._owners[id(line)]] += scored.sum(), len(scored)
                end = places.stop
        return {Metric.LOSS: tally}

    def close(self) -> None:
        self._pass.close()


def answer_scores(
    path: Path, entries: Sequence[Entry], threads: int, check_cancel: Callable[[], None]
) -> Scores:
    """Of a model file, exactly as it is stored."""
    with GgufFile(path) as file, Device(threads) as device:
        return AnswerEvaluator(Network(device, file, read_architecture(file)), entries, check_cancel).scores()
