"""A SentencePiece `.model` file, as the token list of llama.cpp."""

from pathlib import Path

from keytune.converting.reading import reading
from keytune.errors import ModelError
from keytune.files.sentence_pieces import MAX_PROTO_BYTES, all_pieces, load_pieces
from keytune.files.token_list import BYTES, TokenList, require_distinct
from keytune.text.lines import as_typed
from keytune.tokenizers.llama_tokens import LlamaTokenizer
from keytune.tokenizers.tokenizer import SPACE

_TRIED_PIECES = 2000


def read_sentencepiece(path: Path) -> TokenList:
    """llama.cpp has only SentencePiece's BPE, and would silently cut a unigram model's text otherwise."""
    with reading(path) as file:
        pieces = load_pieces(file.read(MAX_PROTO_BYTES + 1))
    space_first = "".join(pieces.encode("a", out_type=str)).startswith(SPACE)
    tokens = TokenList.of_pieces(pieces, space_first=space_first)
    require_distinct(tokens.texts)
    words = [word for piece in all_pieces(pieces)[:_TRIED_PIECES] if (word := piece.strip(SPACE)).isalpha()]
    text = as_typed(" ".join(map(str.__add__, words, reversed(words))))
    usable = set(tokens.texts).issuperset(BYTES) and tokens.start >= 0
    if not usable or LlamaTokenizer(tokens).encode(text).tolist() != pieces.encode(text):
        raise ModelError(
            f"llama.cpp cannot tokenize as {path.name} does. It needs BPE with byte fallback. "
            "For a keyboard's model in a transformers folder, use keytune convert."
        )
    return tokens
