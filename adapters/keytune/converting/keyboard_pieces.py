"""A transformers folder's SentencePiece model, completed so that it can be the keyboard's only tokenizer."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, RootModel
from sentencepiece import SentencePieceProcessor

from keytune.converting.reading import read_json, reading
from keytune.errors import ModelError
from keytune.export.compatibility import keeps_last_space, space_leads
from keytune.files.sentence_pieces import (
    MAX_PROTO_BYTES,
    all_pieces,
    load_pieces,
    with_spaces_kept,
    with_symbols,
)

_USUAL_NAME = "tokenizer.model"


@dataclass(frozen=True)
class KeyboardPieces:
    proto: bytes
    pieces: SentencePieceProcessor
    notes: list[str]
    """What was changed."""


class _Token(BaseModel):
    content: str


class _AddedToken(_Token):
    id: int


class _Vocabulary(BaseModel):
    vocab: dict[str, int] | list[tuple[str, float]] = {}
    """A BPE's ids, or a unigram model's scores."""


class _Tokenizer(BaseModel):
    model: _Vocabulary
    added_tokens: list[_AddedToken] = []


class _Options(BaseModel):
    added_tokens_decoder: dict[int, _Token] = {}


class _AddedTokens(RootModel[dict[str, int]]):
    pass


def find_sentencepiece(folder: Path) -> Path:
    found = sorted(path for path in folder.glob("*") if path.suffix.lower() == ".model")
    if folder / _USUAL_NAME in found:
        return folder / _USUAL_NAME
    if len(found) == 1:
        return found[0]
    if found:
        names = ", ".join(path.name for path in found[:10])
        raise ModelError(f"It has several SentencePiece models: {names}. Name its own with --tokenizer.")
    raise ModelError(
        f"It has no {_USUAL_NAME}, and the app cannot read a tokenizer.json. "
        "Name the .model file that SentencePiece wrote with --tokenizer."
    )


def read_keyboard_pieces(path: Path, folder: Path, embeddings: int | None) -> KeyboardPieces:
    """With the tokens that were added in transformers, as far as they have embeddings."""
    with reading(path) as file:
        proto = file.read(MAX_PROTO_BYTES + 1)
    try:
        pieces = load_pieces(proto)
    except ModelError as error:
        raise ModelError(f"{path.name} cannot be used. {error} Give SentencePiece's .model file.") from error
    texts = all_pieces(pieces)
    known = _known_to_transformers(folder)
    for token, text in enumerate(texts):
        is_special = pieces.is_control(token) or pieces.is_unknown(token)  # transformers may rename these
        if known.get(token, text) != text and not is_special:
            raise ModelError(
                f"{path.name} and the folder's other tokenizer files disagree on token {token}. "
                "Keep only those that the model was trained with."
            )
    notes = []
    added = _added(known, texts, embeddings)
    if added:
        proto = with_symbols(proto, added)
        notes.append(
            f"The tokens that were added in transformers ({len(added):,}) are now SentencePiece's too."
        )
    if not space_leads(pieces) and not keeps_last_space(pieces):
        proto = with_spaces_kept(proto)
        notes.append(
            "The tokenizer dropped or doubled the space that ends the app's prompts, so its add_dummy_prefix "
            "and remove_extra_whitespaces are now off. Its tokens are the same."
        )
    return KeyboardPieces(proto, load_pieces(proto), notes)


def _known_to_transformers(folder: Path) -> dict[int, str]:
    """Which of these files it writes depends on its version."""
    known: dict[int, str] = {}
    path = folder / "added_tokens.json"
    if path.exists():
        known |= {token: text for text, token in read_json(path, _AddedTokens).root.items()}
    path = folder / "tokenizer_config.json"
    if path.exists():
        added = read_json(path, _Options).added_tokens_decoder
        known |= {token: each.content for token, each in added.items()}
    path = folder / "tokenizer.json"
    if path.exists():
        tokenizer = read_json(path, _Tokenizer)
        vocab = tokenizer.model.vocab
        if isinstance(vocab, dict):
            known |= {token: text for text, token in vocab.items()}
        else:
            known |= {token: text for token, (text, _) in enumerate(vocab)}
        known |= {each.id: each.content for each in tokenizer.added_tokens}
    return known


def _added(known: dict[int, str], texts: list[str], embeddings: int | None) -> list[str]:
    """Those that follow the pieces without a gap, since a piece's id is its place."""
    added = []
    seen = {"", *texts}
    for token in range(len(texts), embeddings or len(texts) + len(known)):
        text = known.get(token, "")
        if text in seen:
            break
        seen.add(text)
        added.append(text)
    return added
