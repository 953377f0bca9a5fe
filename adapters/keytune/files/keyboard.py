"""The `keyboardlm.*` keys that make a Llama a keyboard model."""

import re
import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from keytune.errors import InputError, ModelError
from keytune.files.container import Value, ValueType
from keytune.files.reader import GgufFile

LETTERS = [f"<CHAR_{letter}>" for letter in string.ascii_uppercase]
CONTROLS = "<XBU>", "<XBC>", "<XEC>"
"""With the letters, the tokens that autocorrect is asked in."""
_COUNT = "keyboardlm.finetuning_count"
_LANGUAGES = "keyboardlm.languages"
_FEATURES = "keyboardlm.features"
_TOKENIZER_TYPE = "keyboardlm.ext_tokenizer_type"
_HISTORY = "keyboardlm.history"
_TOKENIZER = "keyboardlm.ext_tokenizer_data"
_MAX_HISTORY_BYTES = 4 << 20  # some 50,000 runs


@dataclass(frozen=True)
class Lineage:
    """How often a model was tuned, and a line on each time."""

    count: int
    history: str

    def after(self, started: datetime, examples: int, tokens: int, seconds: float) -> "Lineage":
        line = _history_line(started, f"Fine-tuned on {examples} examples", tokens, seconds)
        return Lineage(self.count + 1, f"{self.history}\n{line}")

    def after_pretraining(self, started: datetime, lines: int, tokens: int, seconds: float) -> "Lineage":
        line = _history_line(started, f"Pretrained on {lines} lines", tokens, seconds)
        return Lineage(self.count, f"{self.history}\n{line}" if self.history else line)

    def metadata(self) -> dict[str, Value]:
        return {_COUNT: Value.of(ValueType.UINT32, self.count), _HISTORY: Value.string(self.history)}


@dataclass(frozen=True)
class Keyboard:
    languages: tuple[str, ...]
    features: tuple[str, ...]
    lineage: Lineage
    tokenizer: bytes | None
    """The serialised SentencePiece model. A Llama that is not a keyboard's has none."""

    def metadata(self) -> dict[str, Value]:
        return {
            **languages_metadata(self.languages),
            _FEATURES: Value.string(" ".join(self.features)),
            **self.lineage.metadata(),
            _TOKENIZER_TYPE: Value.string("sentencepiece"),
            _TOKENIZER: Value.array(ValueType.UINT8, self.tokenizer or b""),
        }

    def knows(self, locale: str | None) -> bool:
        """Whether text in this locale (`en`, `en-GB`, `en_US`) is for this model. Unlabelled text is."""
        return is_among(locale, self.languages)


def languages_metadata(languages: Sequence[str]) -> dict[str, Value]:
    return {_LANGUAGES: Value.string(" ".join(languages))}


def read_keyboard(file: GgufFile) -> Keyboard:
    kind = file.text(_TOKENIZER_TYPE, "sentencepiece")
    if kind != "sentencepiece":
        raise ModelError(f"The tokenizer type {kind[:40]!r} is not supported, only 'sentencepiece'.")
    count = file.integer(_COUNT, 0)
    if _COUNT in file.metadata and (file.metadata[_COUNT].type != ValueType.UINT32 or count >= 2**32 - 1):
        raise ModelError(f"The model's {_COUNT} must be a UINT32 with room for one more.")
    return Keyboard(
        languages=tuple(file.text(_LANGUAGES, "").split()),
        features=tuple(file.text(_FEATURES, "").split()),
        lineage=Lineage(count, file.text(_HISTORY, "", _MAX_HISTORY_BYTES)),
        tokenizer=file.array(_TOKENIZER, ValueType.UINT8).item_bytes if _TOKENIZER in file.metadata else None,
    )


def _history_line(started: datetime, deed: str, tokens: int, seconds: float) -> str:
    when = f"{started.astimezone(UTC):%Y-%m-%d %H:%M:%S}Z"
    return f"{when}: {deed} ({tokens} tokens), took {seconds / 60:.2f} minutes"


def is_among(locale: str | None, languages: Sequence[str]) -> bool:
    return not locale or not languages or language_of(locale) in map(language_of, languages)


def language_of(locale: str) -> str:
    return locale.strip().replace("_", "-").partition("-")[0].lower()


def language_codes(given: str | Iterable[str]) -> tuple[str, ...]:
    """From a list, or from one text such as `de, en-GB`. There must be at least one."""
    text = given if isinstance(given, str) else " ".join(given)
    codes = [language_of(code) for code in text.replace(",", " ").split()]
    if not codes or not all(re.fullmatch("[a-z]{2,3}", code) for code in codes):
        raise InputError(
            "language: give its code of two or three letters, such as de. Repeat it for several."
        )
    return tuple(dict.fromkeys(codes))
