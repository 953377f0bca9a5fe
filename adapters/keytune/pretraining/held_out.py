"""How a new model does on the lines that it never trains on, from its random start onward."""

from pathlib import Path

from keytune.data.corpus import Entry
from keytune.data.example import Example
from keytune.data.layout import Layout
from keytune.data.tokenizer import Tokenizer
from keytune.data.typist import LETTERS, TapRows, Typist
from keytune.engine.network import Network
from keytune.evaluation.comparison import compare
from keytune.evaluation.evaluator import Evaluator, Scores
from keytune.evaluation.gate import Figures
from keytune.events import Metric
from keytune.files.llama import EMBEDDING
from keytune.ggml.device import Device
from keytune.ggml.formats import Floats
from keytune.model import open_model
from keytune.pretraining.workshop import Prepared
from keytune.training.clock import Clock


class HeldOut:
    """Make it while the network is still random."""

    def __init__(
        self, network: Network, tokenizer: Tokenizer, layout: Layout, prepared: Prepared, clock: Clock
    ) -> None:
        self._network, self._tokenizer, self._layout = network, tokenizer, layout
        self._script, self._tick = prepared.script, clock.tick
        self.entries = [Entry.of(Example(line), tokenizer) for line in prepared.held_out]
        self._evaluator, times = Evaluator(network, tokenizer, clock.tick), dict[str, float]()
        with clock.timing(times, "pass"):
            self._at_first = self._scores(self._evaluator, self.letters())
        self.seconds = times["pass"]

    def letters(self) -> Floats:
        """Their embeddings, as the CPU has them. A GPU may be a moment ahead."""
        first = self._tokenizer.ids[LETTERS[0]]
        return self._network.whole[EMBEDDING].value.read_rows(range(first, first + len(LETTERS)))

    def now(self) -> Figures:
        self._network.catch_up()
        return compare(self._at_first, self._scores(self._evaluator, self.letters()))

    def of_file(self, path: Path) -> Figures:
        with open_model(path) as model, Device(self._network.device.threads) as device:
            evaluator = Evaluator(Network(device, model.file, model.shape), model.tokenizer, self._tick)
            return compare(self._at_first, self._scores(evaluator, model.letters()))

    def _scores(self, evaluator: Evaluator, letters: Floats) -> Scores:
        typist = Typist(self._tokenizer, self._layout, TapRows(letters)) if self._script.latin else None
        scores = evaluator.scores(self.entries, typist, complete=False)
        return scores if self._script.spaced else {Metric.LOSS: scores[Metric.LOSS]}
