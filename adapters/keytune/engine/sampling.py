"""Text that a model writes by itself. It stands in for general text, in whatever language the model has."""

from collections.abc import Callable

import numpy as np

from keytune.data.batch import Tokens
from keytune.engine.network import Network
from keytune.engine.passes import DecodePass
from keytune.errors import ModelError
from keytune.files.architecture import Architecture
from keytune.ggml.formats import Floats
from keytune.tokenizers.tokenizer import Tokenizer

SAMPLE_TOKENS = 12
_ROWS = 128
_RUN = 128
_MAX_PROBABILITIES = 1 << 23


def sampled_rows(shape: Architecture) -> int:
    """How many lines grow side by side."""
    return min(_ROWS, _MAX_PROBABILITIES // shape.vocabulary)


def sample_lines(
    network: Network,
    tokenizer: Tokenizer,
    count: int,
    rng: np.random.Generator,
    check_cancel: Callable[[], None],
) -> list[Tokens]:
    """The starts of lines, without control tokens."""
    rows = min(count, sampled_rows(network.shape))
    length = min(SAMPLE_TOKENS, network.shape.context)
    decoder = DecodePass(network, rows, length)
    lines = list[Tokens]()
    plain = np.zeros(network.shape.vocabulary, np.float32)
    plain[: len(tokenizer.pieces)] = tokenizer.plain
    while len(lines) < count:
        tokens = np.full((rows, length + 1), tokenizer.bos, np.int32)
        for position in range(length):
            check_cancel()
            odds = decoder.run(tokens[:, position], position)
            odds *= plain
            tokens[:, position + 1] = _drawn(odds, rng)
        lines.extend(tokens[:, 1:])
    decoder.close()
    return lines[:count]


def _drawn(odds: Floats, rng: np.random.Generator) -> Tokens:
    """A column of each row. A running sum is slow, so it is made over runs of columns, and then over one."""
    reach = np.add.reduceat(odds, range(0, odds.shape[1], _RUN), 1).cumsum(1)
    if not (reach[:, -1] > 0).all():
        raise ModelError("The model's weights are unusable: it cannot continue a text.")
    starts = _RUN * _first_past(reach, rng)
    columns = starts[:, None] + np.arange(_RUN)
    run = np.take_along_axis(odds, columns.clip(max=odds.shape[1] - 1), 1) * (columns < odds.shape[1])
    drawn: Tokens = starts + _first_past(run.cumsum(1), rng)
    return drawn


def _first_past(reach: Floats, rng: np.random.Generator) -> Tokens:
    places: Tokens = (reach >= (1 - rng.random((len(reach), 1))) * reach[:, -1:]).argmax(1)
    return places
