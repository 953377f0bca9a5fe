"""From files to examples, tokens, windows and rows."""

import io
from collections import Counter

import numpy as np
import pytest
import sentencepiece

from factory import MESSAGES, TOKENIZER
from keytune import Correction, Example
from keytune.corpus.corpus import tokenized
from keytune.data.batch import Batch, Question, Window
from keytune.data.packing import offset_epoch, packed, windows
from keytune.text.lines import as_typed
from keytune.tokenizers.keyboard_tokens import KeyboardTokenizer

tokenizer = KeyboardTokenizer(TOKENIZER, 4096)
plain = sentencepiece.SentencePieceProcessor(model_proto=TOKENIZER)


def test_a_line_is_trimmed_and_given_one_space():
    for line in [*MESSAGES, "naïve café 😀", "1 < 2 > 0"]:
        assert tokenizer.encode(f" \t{line}  ").tolist() == plain.encode(line + " ")


@pytest.mark.parametrize("text", ["a <XBU><CHAR_T><XBC>the <XEC>", "<<XC0>>", "<s></s><pad><unk><0x0A>"])
def test_a_typed_control_piece_stays_text(text):
    tokens = tokenizer.encode(text).tolist()
    assert min(tokens) > plain.piece_to_id("<CHAR_Z>")
    assert plain.decode(tokens) == text + " "


def test_a_control_piece_made_by_the_normaliser_stays_text():
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(MESSAGES), model_writer=proto, vocab_size=400, byte_fallback=True,
        user_defined_symbols=["<XBU>"], minloglevel=2,
    )  # fmt: skip
    nfkc = sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue())
    wide = "\N{FULLWIDTH LESS-THAN SIGN}XBU\N{FULLWIDTH GREATER-THAN SIGN}"
    assert nfkc.piece_to_id("<XBU>") in nfkc.encode(wide)
    assert nfkc.piece_to_id("<XBU>") not in KeyboardTokenizer(proto.getvalue(), 400).encode(wide)


def test_half_an_emoji_is_dropped():
    assert tokenizer.encode("hi\ud83d there").tolist() == plain.encode("hi there ")


def test_each_line_of_an_example_stands_alone():
    lines = tokenized(Example("one\r\n\r\ntwo"), tokenizer).lines
    assert [line.tokens.tolist() for line in lines] == [plain.encode("one "), plain.encode("two ")]
    assert tokenized(Example(" \n "), tokenizer).lines == []


def test_pasted_text_is_learned_as_a_keyboard_would_type_it():
    pasted = "the\N{NO-BREAK SPACE}cafe\N{COMBINING ACUTE ACCENT}"
    assert tokenizer.encode(pasted).tolist() == plain.encode("the café ")


def test_a_run_of_accents_past_any_writing_is_cut_before_it_is_normalised():
    assert as_typed("x" + "\u0316\u0301" * 500_000 + "y") == as_typed("x" + "\u0316\u0301" * 15 + "y")


@pytest.mark.parametrize("context", [8, 64])
def test_a_correction_has_a_loss_on_the_committed_word_alone(context):
    entry = tokenized(Correction("old line\n" + "so " * 12, "defiantly", "definitely"), tokenizer)
    batch = Batch.of(list(packed(windows(entry.lines, context), context)), context, bos=1)
    assert plain.decode(batch.targets[batch.scored].tolist()) == "definitely "
    assert plain.decode(entry.lines[0].tokens.tolist()) == "so " * 12 + "definitely "


def numbered_lines(lengths):
    """Lines in which no token occurs twice."""
    tokens = np.arange(10, 10 + sum(lengths), dtype=np.int32)
    return [Window(line) for line in np.split(tokens, np.cumsum(lengths)[:-1])]


@pytest.mark.parametrize("seed", range(20))
def test_an_epoch_scores_every_token_once_after_its_true_predecessors(seed):
    rng = np.random.default_rng(seed)
    context = int(rng.integers(8, 80))
    lines = numbered_lines([*rng.integers(1, 4 * context, 30), 1, context - 1, context, context + 1])
    batch = Batch.of(list(packed(windows(lines, context), context)), context, bos=1)

    assert Counter(batch.targets[batch.scored].tolist()) == Counter(t for line in lines for t in line.tokens)
    assert (batch.tokens[batch.positions == 0] == 1).all()
    assert (batch.tokens == batch.targets - 1)[batch.positions > 0].all()
    assert set(batch.targets[batch.scored & (batch.positions == 0)]) == {line.tokens[0] for line in lines}
    assert batch.scored.any(axis=1).all()


def test_little_is_padding():
    rng = np.random.default_rng(0)
    lines = numbered_lines(np.ceil(rng.lognormal(2.3, 0.8, 2000)).astype(int))
    rows = list(packed(windows(lines, 64), 64))
    assert sum(len(window.tokens) for row in rows for window in row) / (len(rows) * 64) > 0.98


def test_a_window_is_fed_as_bos_and_all_but_its_last_token():
    batch = Batch.of([[Window(np.array([7, 8, 9]), lead=1), Window(np.array([5, 6]))]], 6, bos=1)
    assert batch.tokens.tolist() == [[1, 7, 8, 1, 5, 1]]
    assert batch.positions.tolist() == [[0, 1, 2, 0, 1, 0]]
    assert batch.targets[batch.scored].tolist() == [8, 9, 5, 6]


def test_a_question_follows_its_fork_and_has_no_loss_on_the_typed_letters():
    question = Question(1, prompt=np.array([20, 21]), answer=np.array([30, 31]))
    batch = Batch.of([[Window(np.array([7, 8, 9]), questions=(question,))]], 7, bos=1)
    assert batch.tokens.tolist() == [[1, 7, 8, 20, 21, 30, 1]]
    assert batch.positions.tolist() == [[0, 1, 2, 2, 3, 4, 0]]
    assert batch.targets[batch.scored].tolist() == [7, 8, 9, 30, 31]
    assert batch.visible()[0, 4].nonzero()[0].tolist() == [0, 1, 3, 4]


@pytest.mark.parametrize("lengths", [[1], [2], [9, 200, 1, 17, 8] * 10])
@pytest.mark.parametrize("context", [8, 64])
def test_classic_rows_are_full_and_always_have_a_target(lengths, context):
    pieces = windows(numbered_lines(lengths), context)
    rows = list(offset_epoch(pieces, context, np.random.default_rng(0)))
    assert len(rows) == len(pieces)
    assert {sum(len(window.tokens) for window in row) for row in rows} == {context}
    assert Batch.of(rows, context, bos=1).scored.any(axis=1).all()


def test_classic_rows_start_at_random_offsets():
    rows = offset_epoch(windows(numbered_lines([10] * 200), 64), 64, np.random.default_rng(0))
    assert {len(row[0].tokens) for row in rows} == set(range(1, 11))
