"""How a model does on the lines that it never trains on, from its start onward."""

from pathlib import Path

from keytune.corpus.corpus import tokenized
from keytune.data.example import Example
from keytune.engine.network import Network
from keytune.events import EvalEvent, Metric
from keytune.ggml.device import Device
from keytune.ggml.formats import Floats
from keytune.keyboard.app.features import letters_in
from keytune.keyboard.app.layout import Layout
from keytune.keyboard.app.typist import TapRows, Typist
from keytune.keyboard.figures.evaluator import Evaluator
from keytune.model import open_model
from keytune.pretraining.dataset import letter_embeddings
from keytune.pretraining.work_dir import PreparedCorpus
from keytune.tokenizers.tokenizer import Tokenizer
from keytune.training.clock import Clock
from keytune.training.scores import Scores, compare


class PretrainValidator:
    """Make it before the network's first step."""

    def __init__(
        self, network: Network, tokenizer: Tokenizer, layout: Layout, corpus: PreparedCorpus, clock: Clock
    ) -> None:
        self._network = network
        self._tokenizer = tokenizer
        self._layout = layout
        self._script = corpus.script
        self._clock = clock
        self._entries = [tokenized(Example(line), tokenizer) for line in corpus.held_out]
        self._evaluator = Evaluator(network, tokenizer, clock.tick)
        self.tokens = sum(entry.tokens for entry in self._entries)
        self._at_first, self.seconds = clock.timed(self._current_scores)

    def validate(self, step: int) -> EvalEvent:
        return EvalEvent.of_figures(step, compare(self._at_first, self._current_scores()))

    def validate_file(self, path: Path, step: int) -> EvalEvent:
        with open_model(path) as model, Device(self._network.device.threads) as device:
            evaluator = Evaluator(Network(device, model.file, model.shape), model.tokenizer, self._clock.tick)
            scores = self._scores(evaluator, letters_in(model))
        return EvalEvent.of_figures(step, compare(self._at_first, scores))

    def _current_scores(self) -> Scores:
        self._network.catch_up()
        return self._scores(self._evaluator, letter_embeddings(self._network, self._tokenizer))

    def _scores(self, evaluator: Evaluator, letters: Floats) -> Scores:
        typist = Typist(self._tokenizer, self._layout, TapRows(letters)) if self._script.latin else None
        scores = evaluator.scores(self._entries, typist)
        return scores if self._script.spaced else {Metric.LOSS: scores[Metric.LOSS]}
