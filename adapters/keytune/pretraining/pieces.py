"""Training a tokenizer of the kind that the keyboard needs."""

import io
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from keytune.errors import InputError
from keytune.export.compatibility import MIN_TOKENS
from keytune.files.keyboard import CONTROLS, LETTERS
from keytune.pretraining.script import Script

_CHARACTER_SHARE = 0.6  # of the vocabulary, at most
_MIN_USES = 3  # of a character with a token of its own; the others are spelled in bytes
_MIN_COVERAGE = 0.98  # that SentencePiece accepts
_LONGEST_UNSPACED = 5  # characters. Longer pieces would be whole phrases
_LATIN = string.ascii_letters + string.digits + "'-"
_OTHER_CAPITALS = {"ß": "ẞ", "\N{LATIN SMALL LETTER DOTLESS I}": "İ"}  # that `upper` does not give


def train_tokenizer(lines: Sequence[str], vocabulary: int, script: Script) -> bytes:
    """With the space after a word. A short text gets fewer tokens than `vocabulary`.

    It is unigram, like the official one. That finds few long pieces in text without spaces, which gets BPE.
    """
    proto = io.BytesIO()
    counts = Counter(" ".join(lines))
    common = counts.most_common(int(_CHARACTER_SHARE * vocabulary))
    coverage = sum(count for _, count in common if count >= _MIN_USES) / counts.total()
    try:
        SentencePieceTrainer.train(
            sentence_iterator=(f"{line} " for line in lines),
            model_writer=proto,
            model_type="unigram" if script.spaced else "bpe",
            vocab_size=vocabulary,
            hard_vocab_limit=False,
            character_coverage=max(_MIN_COVERAGE, coverage),
            required_chars="".join(sorted(_alphabet(common, script))),
            max_sentencepiece_length=16 if script.spaced else _LONGEST_UNSPACED,
            byte_fallback=True,
            split_digits=True,
            treat_whitespace_as_suffix=True,
            add_dummy_prefix=False,
            remove_extra_whitespaces=False,
            normalization_rule_name="identity",
            user_defined_symbols=[*CONTROLS, *LETTERS],
            pad_id=0,
            bos_id=1,
            eos_id=2,
            unk_id=3,
            num_threads=1,  # their number changes the result
            minloglevel=3,
        )
    except RuntimeError:  # its message can quote the text
        raise InputError(
            f"No tokenizer of {vocabulary:,} tokens fits this text of {len(counts):,} different characters. "
            "Raise the vocabulary."
        ) from None
    size = SentencePieceProcessor(model_proto=proto.getvalue()).get_piece_size()
    if size < MIN_TOKENS:
        raise InputError(
            f"There is too little text: it gives {size} tokens, and the keyboard needs {MIN_TOKENS}."
        )
    return proto.getvalue()


def _alphabet(counts: Sequence[tuple[str, int]], script: Script) -> set[str]:
    """The characters that must be tokens, since the keyboard never suggests a word that has a byte token."""
    uses = Counter[str]()
    for character, count in counts:
        uses[character.lower()] += count
    letters = set(_LATIN if script.latin else "")
    for character, _ in counts:
        if unicodedata.category(character)[0] in "LM" and uses[character.lower()] >= _MIN_USES:
            forms = character, character.lower(), character.upper(), _OTHER_CAPITALS.get(character, "")
            letters.update(form for form in forms if len(form) == 1)
    return letters
