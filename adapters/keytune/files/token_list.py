"""The `tokenizer.ggml.*` keys, from which llama.cpp makes its tokenizer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from gguf import TokenType
from sentencepiece import SentencePieceProcessor

from keytune.errors import ModelError
from keytune.files.container import SCALARS, Value, ValueType
from keytune.files.reader import GgufFile

TOKEN_LIST = "tokenizer.ggml.tokens"
CHAT_TEMPLATE = "tokenizer.chat_template"
ADDS_BOS = "tokenizer.ggml.add_bos_token"
MAX_TOKEN_BYTES = 1024
MAX_TEMPLATE_BYTES = 1 << 20
SCORED, MERGED = "llama", "gpt2"
"""llama.cpp's names for SentencePiece's BPE, and for byte-level BPE."""
BYTES = [f"<0x{byte:02X}>".encode() for byte in range(256)]
SPLITTERS = (
    *(
        "default",
        "gpt-2",
        "smollm",
        "llama-bpe",
        "llama3",
        "llama-v3",
        "qwen2",
        "falcon",
        "falcon3",
        "tekken",
    ),
    *(
        "pixtral",
        "deepseek-llm",
        "deepseek-coder",
        "starcoder",
        "refact",
        "olmo",
        "mpt",
        "gpt-4o",
        "minerva-7b",
    ),
    *("command-r", "stablelm2", "dbrx", "smaug-bpe", "exaone", "viking", "poro-chat"),
)
"""Those that are tested. llama.cpp has more, of which one aborts on two spaces."""
_SPLITTERS_WITH_BOS = "llama-bpe", "llama3", "llama-v3", "falcon3", "tekken", "pixtral"
_NO_BYTE = re.compile("[^!-~\xa1-\xac\xae-\u0143]")
_MAX_SWELLING = 1 << 20
_KEY = "tokenizer.ggml.{}".format
_ROLES = "bos", "eos", "unknown", "padding"


@dataclass(frozen=True)
class TokenList:
    kind: str
    texts: Sequence[bytes]
    types: Sequence[int]
    roles: Mapping[str, int]
    """The tokens that are `bos`, `eos`, `unknown` and `padding`."""
    scores: Sequence[float] = ()
    merges: Sequence[bytes] = ()
    splitter: str = ""
    """llama.cpp's name for the way in which text is cut into words first."""
    space_first: bool = False
    """Whether a text's first word gets a space too."""
    extras: Mapping[str, Value] = field(default_factory=dict)

    @property
    def start(self) -> int:
        """The token before a text. A model without BOS has seen texts start after EOS."""
        return self.roles.get("bos", self.roles.get("eos", -1))

    def metadata(self) -> dict[str, Value]:
        keys = {
            "model": Value.string(self.kind),
            "tokens": Value.strings(self.texts),
            "token_type": Value.array(ValueType.INT32, self.types),
            **{f"{role}_token_id": Value.of(ValueType.UINT32, token) for role, token in self.roles.items()},
        }
        if self.kind == MERGED:
            keys |= {"pre": Value.string(self.splitter), "merges": Value.strings(self.merges)}
        else:
            keys["scores"] = Value.array(ValueType.FLOAT32, self.scores)
            keys["add_space_prefix"] = Value.of(ValueType.BOOL, self.space_first)
        return {_KEY(name): value for name, value in keys.items()} | dict(self.extras)

    @classmethod
    def of_pieces(cls, pieces: SentencePieceProcessor, *, space_first: bool) -> Self:
        tests = {
            TokenType.UNKNOWN: pieces.is_unknown,
            TokenType.CONTROL: pieces.is_control,
            TokenType.BYTE: pieces.is_byte,
        }
        tokens = range(pieces.get_piece_size())
        roles = pieces.bos_id(), pieces.eos_id(), pieces.unk_id(), pieces.pad_id()
        return cls(
            SCORED,
            [pieces.id_to_piece(token).encode() for token in tokens],
            [next((kind for kind, test in tests.items() if test(t)), TokenType.NORMAL) for t in tokens],
            {role: token for role, token in zip(_ROLES, roles, strict=True) if token >= 0},
            scores=[*map(pieces.get_score, tokens)],
            space_first=space_first,
        )


class ChatKeys(NamedTuple):
    template: str
    """Empty if the model has none."""
    adds_bos: bool
    """Before a text that no template has formed."""


def read_chat_keys(file: GgufFile, tokens: TokenList) -> ChatKeys:
    """Any other use of a model works without a template, so one that is no string counts as none."""
    template = file.metadata.get(CHAT_TEMPLATE)
    is_usable = template and template.type == ValueType.STRING and len(template.encoded) <= MAX_TEMPLATE_BYTES
    usual = Value.of(ValueType.BOOL, tokens.kind == SCORED or tokens.splitter in _SPLITTERS_WITH_BOS)
    adds_bos = file.metadata.get(ADDS_BOS, usual) == Value.of(ValueType.BOOL, True)
    return ChatKeys(template.text if template and is_usable else "", adds_bos)


def read_token_list(file: GgufFile) -> TokenList:
    """Checked for all that makes llama.cpp abort, as it loads the list or later on some text.

    `read_architecture` must have checked its length, and that no token comes twice.
    """
    if TOKEN_LIST not in file.metadata:
        raise ModelError(f"The model has no tokenizer: neither the keyboard's, nor {TOKEN_LIST}.")
    kind = file.text(_KEY("model"))
    if kind not in (SCORED, MERGED):
        raise ModelError(f"The tokenizer {kind[:40]!r} is not supported, only {SCORED!r} and {MERGED!r}.")
    texts = _strings(file, "tokens")
    scored = kind == SCORED
    usual = {"bos": 1, "eos": 2} if scored else {}
    roles = {role: file.integer(_KEY(f"{role}_token_id"), usual.get(role, -1)) for role in _ROLES}
    space_first = file.metadata.get(_KEY("add_space_prefix"))
    tokens = TokenList(
        kind,
        texts,
        _numbers(file, "token_type", ValueType.INT32, [TokenType.NORMAL] * len(texts)),
        {role: token for role, token in roles.items() if 0 <= token < len(texts)},
        scores=_numbers(file, "scores", ValueType.FLOAT32, [0] * len(texts)) if scored else (),
        merges=() if scored else _strings(file, "merges"),
        splitter="" if scored else file.text(_KEY("pre"), "default", limit=64),
        space_first=scored and space_first != Value.of(ValueType.BOOL, False),
    )
    _check(tokens)
    return tokens


def require_distinct(texts: Sequence[bytes]) -> None:
    """As llama.cpp reads them: up to a zero, and with a name for an empty one."""
    if len({text.partition(b"\0")[0] or b"[EMPTY_%d]" % n for n, text in enumerate(texts)}) != len(texts):
        raise ModelError("The model's token list has a token twice, on which llama.cpp aborts.")


def _check(tokens: TokenList) -> None:
    if tokens.start < 0:
        raise ModelError("The model's tokenizer has neither a BOS nor an EOS token.")
    if max(map(len, tokens.texts)) > MAX_TOKEN_BYTES:
        raise ModelError(f"The model has a token of over {MAX_TOKEN_BYTES:,} bytes.")
    if tokens.kind == SCORED:
        if not set(tokens.texts).issuperset(BYTES):
            raise ModelError("The model's tokenizer lacks a token for some byte, on which llama.cpp aborts.")
        return
    if tokens.splitter not in SPLITTERS:
        raise ModelError(f"The pre-tokenizer {tokens.splitter!r} is not supported.")
    # llama.cpp stores a token once more for each of its characters that stands for no byte.
    normal = (text for text, kind in zip(tokens.texts, tokens.types, strict=True) if kind == TokenType.NORMAL)
    if sum(len(t) * len(_NO_BYTE.findall(t.decode(errors="replace"))) for t in normal) > _MAX_SWELLING:
        raise ModelError("The model's tokens are not those of a byte-level tokenizer.")


def _strings(file: GgufFile, name: str) -> list[bytes]:
    return list(file.array(_KEY(name), ValueType.STRING).item_strings())


def _numbers(file: GgufFile, name: str, kind: ValueType, default: list[int]) -> list[int]:
    if _KEY(name) not in file.metadata:
        return default
    numbers: list[int] = np.frombuffer(file.array(_KEY(name), kind).item_bytes, SCALARS[kind]).tolist()
    if len(numbers) != len(default):
        raise ModelError(f"The model's {_KEY(name)} does not match its {len(default):,} tokens.")
    return numbers
