"""A hub model's tokenizer files, as the token list of llama.cpp."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from gguf import TokenType
from pydantic import AliasChoices, BaseModel, Field, NonNegativeInt

from keytune.converting.hub_config import Config
from keytune.converting.pieces import read_sentencepiece
from keytune.converting.reading import read_json, reading
from keytune.errors import ModelError
from keytune.files.container import Value, ValueType
from keytune.files.token_list import (
    ADDS_BOS,
    BYTES,
    CHAT_TEMPLATE,
    MAX_TEMPLATE_BYTES,
    MERGED,
    SCORED,
    TokenList,
)
from keytune.tokenizers.tokenizer import SPACE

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
_SENTENCEPIECE_STEPS = {"Prepend", "Replace", "Metaspace"}


class _Step(BaseModel):
    """Of normalising, splitting, or adding tokens around a text."""

    type: str
    steps: list["_Step"] = Field(
        [], validation_alias=AliasChoices("normalizers", "pretokenizers", "processors")
    )
    single: list[dict[str, Any]] = []
    pattern: dict[str, str] = {}
    use_regex: bool = True
    add_prefix_space: bool = False
    individual_digits: bool = False
    prepend_scheme: str = "always"

    def flat(self) -> Iterator["_Step"]:
        if self.type != "Sequence":
            yield self
        for step in self.steps:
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
    post_processor: _Step | None = None


class _Named(BaseModel):
    content: str


class _Template(BaseModel):
    name: str
    template: str


class _Options(BaseModel):
    chat_template: str | list[_Template] | None = None
    bos_token: _Named | str | None = None
    eos_token: _Named | str | None = None


def read_hub_tokens(folder: Path, config: Config) -> TokenList:
    """As many as there are embeddings."""
    whole, proto, settings = (folder / name for name in TOKENIZER_FILES[:3])
    if not (whole.exists() or proto.exists()):
        raise ModelError("The model has neither tokenizer.json nor tokenizer.model.")
    tokens = _converted(read_json(whole, _Tokenizer), config) if whole.exists() else read_sentencepiece(proto)
    if len(tokens.texts) > config.vocab_size:
        raise _too_many(config)
    spare = range(len(tokens.texts), config.vocab_size)
    options = read_json(settings, _Options) if settings.exists() else _Options()
    return replace(
        tokens,
        texts=[*tokens.texts, *map(_filler, spare)],
        types=[*tokens.types, *[TokenType.UNUSED] * len(spare)],
        scores=[*tokens.scores, *[0] * len(spare)],
        roles=_roles(tokens, config, options),
        extras={**tokens.extras, **_chat_template(folder, options)},
    )


def _roles(tokens: TokenList, config: Config, options: _Options) -> dict[str, int]:
    """A config may have kept Llama 2's ids, which in another vocabulary are ordinary characters."""
    added = TokenType.CONTROL, TokenType.USER_DEFINED
    special = {tokens.texts[token]: token for token, kind in enumerate(tokens.types) if kind in added}
    roles = dict(tokens.roles)
    for role in ("bos", "eos"):
        name = getattr(options, f"{role}_token")
        ids = getattr(config, f"{role}_token_id")
        named = special.get((name.content if isinstance(name, _Named) else name or "").encode())
        choices = [named, *(ids if isinstance(ids, list) else [ids])]
        found = [token for token in choices if token is not None and token in special.values()]
        if found:
            roles[role] = found[0]
    if not roles.keys() & {"bos", "eos"}:
        raise ModelError("Neither config.json nor tokenizer_config.json names a special token as BOS or EOS.")
    return roles


def _converted(tokenizer: _Tokenizer, config: Config) -> TokenList:
    bpe = tokenizer.model
    tokens = _listed(tokenizer, config)
    merges = [(merge if isinstance(merge, str) else " ".join(merge)).encode() for merge in bpe.merges]
    normalising = _steps(tokenizer.normalizer)
    splitting = _steps(tokenizer.pre_tokenizer)
    if any(step.type == "Replace" for step in normalising):  # Gemma then splits at spaces, with none left
        splitting = [step for step in splitting if step.pattern != {"String": " "}]
    if bpe.byte_fallback and {step.type for step in normalising + splitting} <= _SENTENCEPIECE_STEPS:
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
            "This tokenizer is not supported, only those that split text as GPT-2, SmolLM, Qwen, Gemma or a "
            "Llama does. Convert the model with llama.cpp, or pull a GGUF of it."
        )
    return replace(tokens, merges=merges, splitter=splitter)


def _listed(tokenizer: _Tokenizer, config: Config) -> TokenList:
    """The tokens alone, without the rules that find them."""
    texts = {token: text.encode() for text, token in tokenizer.model.vocab.items()}
    bytes_ = set(BYTES if tokenizer.model.byte_fallback else ())
    types = {token: TokenType.BYTE if text in bytes_ else TokenType.NORMAL for token, text in texts.items()}
    for added in tokenizer.added_tokens:
        is_spaces = added.id in texts and not added.content.strip(SPACE)  # they are decoded only if normal
        if is_spaces or (added.special and added.id >= config.vocab_size):  # such as Gemma's for images
            continue
        texts[added.id] = added.content.encode()
        types[added.id] = TokenType.CONTROL if added.special else TokenType.USER_DEFINED
    if max(texts, default=0) >= config.vocab_size:
        raise _too_many(config)
    adds_bos = any(
        "SpecialToken" in part for step in _steps(tokenizer.post_processor) for part in step.single[:1]
    )
    return TokenList(
        MERGED,
        [texts.get(token) or _filler(token) for token in range(config.vocab_size)],
        [types.get(token, TokenType.UNUSED) for token in range(config.vocab_size)],
        {},
        extras={ADDS_BOS: Value.of(ValueType.BOOL, adds_bos)},
    )


def _steps(step: _Step | None) -> list[_Step]:
    return [*step.flat()] if step else []


def _chat_template(folder: Path, options: _Options) -> dict[str, Value]:
    template = options.chat_template
    if isinstance(template, list):
        template = next((each.template for each in template if each.name == "default"), None)
    path = folder / "chat_template.jinja"
    if path.exists():
        with reading(path) as file:
            return {CHAT_TEMPLATE: Value.string(file.read(MAX_TEMPLATE_BYTES))}
    return {CHAT_TEMPLATE: Value.string(template)} if template else {}


def _filler(token: int) -> bytes:
    return b"[PAD%d]" % token


def _too_many(config: Config) -> ModelError:
    return ModelError(f"The model's tokenizer has more tokens than its {config.vocab_size:,} embeddings.")
