"""A hub model's tokenizer files, as the token list of llama.cpp."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from gguf import TokenType
from pydantic import BaseModel, Field, NonNegativeInt

from keytune.converting.foreign import read_sentencepiece, reading
from keytune.converting.hub_config import Config, read_json
from keytune.errors import ModelError
from keytune.files.container import Value, ValueType
from keytune.files.token_list import BYTES, MERGED, SCORED, TokenList

TOKENIZER_FILES = "tokenizer.json", "tokenizer.model", "tokenizer_config.json", "chat_template.jinja"
_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}%s"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_SPLITTERS = {
    ("words",): "gpt-2",
    ("each digit", "words"): "smollm",
    (_WORDS % "{1,3}", "bytes"): "llama-bpe",
    (_WORDS % "", "bytes"): "qwen2",
}
"""llama.cpp's name for each list of steps."""
_MAX_TEMPLATE_BYTES = 1 << 20


class _Step(BaseModel):
    """Of normalising or splitting."""

    type: str
    steps: list["_Step"] = Field([], validation_alias="pretokenizers")
    normalizers: list["_Step"] = []
    pattern: dict[str, str] = {}
    use_regex: bool = True
    add_prefix_space: bool = False
    individual_digits: bool = False
    prepend_scheme: str = "always"

    def flat(self) -> Iterator["_Step"]:
        if self.type != "Sequence":
            yield self
        for step in (*self.steps, *self.normalizers):
            yield from step.flat()

    @property
    def name(self) -> str:
        if self.type == "ByteLevel" and not self.add_prefix_space:
            return "words" if self.use_regex else "bytes"
        return "each digit" if self.individual_digits else self.pattern.get("Regex", self.type)


class _Added(BaseModel):
    id: NonNegativeInt
    content: str
    special: bool = False


class _Bpe(BaseModel):
    vocab: dict[str, NonNegativeInt]
    merges: list[str] | list[tuple[str, str]]
    byte_fallback: bool = False


class _Tokenizer(BaseModel):
    model: _Bpe
    added_tokens: list[_Added] = []
    normalizer: _Step | None = None
    pre_tokenizer: _Step | None = None
    post_processor: dict[str, Any] | None = None


class _Options(BaseModel):
    chat_template: Any = None


def read_hub_tokens(folder: Path, config: Config) -> TokenList:
    """As many as there are embeddings."""
    whole, proto = folder / "tokenizer.json", folder / "tokenizer.model"
    if not (whole.exists() or proto.exists()):
        raise ModelError("The model has neither tokenizer.json nor tokenizer.model.")
    tokens = _converted(read_json(whole, _Tokenizer), config) if whole.exists() else read_sentencepiece(proto)
    if len(tokens.texts) > (size := config.vocab_size):
        raise _too_many(config)
    spare = range(len(tokens.texts), size)
    eos = (
        next(iter(config.eos_token_id), None)
        if isinstance(config.eos_token_id, list)
        else config.eos_token_id
    )
    roles = {"bos": config.bos_token_id, "eos": eos}
    return replace(
        tokens,
        texts=[*tokens.texts, *map(_filler, spare)],
        types=[*tokens.types, *[TokenType.UNUSED] * len(spare)],
        scores=[*tokens.scores, *[0] * len(spare)],
        roles={**tokens.roles, **{role: t for role, t in roles.items() if t is not None and 0 <= t < size}},
        extras={**tokens.extras, **_chat_template(folder)},
    )


def _converted(tokenizer: _Tokenizer, config: Config) -> TokenList:
    bpe, added = tokenizer.model, tokenizer.added_tokens
    texts = {token: text.encode() for text, token in bpe.vocab.items()} | {
        a.id: a.content.encode() for a in added
    }
    if max(texts, default=0) >= config.vocab_size:
        raise _too_many(config)
    bytes_ = set(BYTES if bpe.byte_fallback else ())
    types = {token: TokenType.BYTE if text in bytes_ else TokenType.NORMAL for token, text in texts.items()}
    types |= {a.id: TokenType.CONTROL if a.special else TokenType.USER_DEFINED for a in added}
    merges = [(merge if isinstance(merge, str) else " ".join(merge)).encode() for merge in bpe.merges]
    adds_bos = "SpecialToken" in str(tokenizer.post_processor)
    ids = range(config.vocab_size)
    tokens = TokenList(
        MERGED,
        [texts.get(token) or _filler(token) for token in ids],
        [types.get(token, TokenType.UNUSED) for token in ids],
        {},
        extras={"tokenizer.ggml.add_bos_token": Value.of(ValueType.BOOL, adds_bos)},
    )
    normalising, splitting = (
        [*step.flat()] if step else [] for step in (tokenizer.normalizer, tokenizer.pre_tokenizer)
    )
    if bpe.byte_fallback and {step.type for step in normalising + splitting} <= {
        "Prepend",
        "Replace",
        "Metaspace",
    }:
        ranks = {merge.replace(b" ", b""): rank for rank, merge in reversed([*enumerate(merges)])}
        space_first = any(
            step.type == "Prepend" or (step.type == "Metaspace" and step.prepend_scheme != "never")
            for step in normalising + splitting
        )
        scores = [-ranks.get(text, len(merges)) for text in tokens.texts]
        return replace(tokens, kind=SCORED, scores=scores, space_first=space_first)
    splitter = _SPLITTERS.get(tuple(step.name for step in splitting))
    if not splitter or bpe.byte_fallback or any(step.type != "NFC" for step in normalising):
        raise ModelError(
            "This tokenizer is not supported, only those that split text as GPT-2, SmolLM, Qwen 2 or a Llama "
            "does. Convert the model with llama.cpp, or pull a GGUF of it."
        )
    return replace(tokens, merges=merges, splitter=splitter)


def _chat_template(folder: Path) -> dict[str, Value]:
    """It is carried along for other programs. keytune never runs one."""
    template = None
    if (path := folder / "chat_template.jinja").exists():
        with reading(path) as file:
            template = file.read(_MAX_TEMPLATE_BYTES)
    elif (path := folder / "tokenizer_config.json").exists():
        template = read_json(path, _Options).chat_template
    return {"tokenizer.chat_template": Value.string(template)} if isinstance(template, str | bytes) else {}


def _filler(token: int) -> bytes:
    return b"[PAD%d]" % token


def _too_many(config: Config) -> ModelError:
    return ModelError(f"The model's tokenizer has more tokens than its {config.vocab_size:,} embeddings.")
