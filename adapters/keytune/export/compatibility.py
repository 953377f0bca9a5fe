"""What FUTO Keyboard demands of a model, and what to do where a demand is unmet.

Its import does not load the file, and overwrites the previous one, so this is the only warning.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sentencepiece import SentencePieceProcessor

from keytune.files.architecture import ROPE_FACTORS, Architecture
from keytune.files.container import TensorInfo, TensorType
from keytune.files.families import LLAMA
from keytune.files.keyboard import CONTROLS, LETTERS
from keytune.files.sentence_pieces import all_pieces, load_pieces
from keytune.files.token_list import TOKEN_LIST
from keytune.model import Model
from keytune.tokenizers.tokenizer import SPACE

MIN_TOKENS = 562
NOT_A_KEYBOARDS = "it lacks the keyboard's SentencePiece data"
AUTOCORRECT = "xbu_char_autocorrect_v1"
TAP_MIXING = "char_embed_mixing_v1"
SWIPE = "xc0_swipe_typing_v1"
SWIPE_TOKEN = "<XC0>"
_FEATURES = {
    "base_v1",
    "inverted_space",
    AUTOCORRECT,
    SWIPE,
    TAP_MIXING,
    "lora_finetunable_v1",
    "experiment_linear_208_209_210",
}
_NEW_TOKENIZER = "Train the tokenizer with {}, and the model on its tokens.".format


class Problem(NamedTuple):
    cause: str
    """A clause about the model, such as `it is not a Llama`."""
    remedy: str = ""
    """For whoever trained it. What `convert` sees to by itself has none."""

    def __str__(self) -> str:
        return f"{self.cause[0].upper()}{self.cause[1:]}. {self.remedy}".strip()


NOT_A_LLAMA = Problem("it is not a Llama", "Train a LlamaForCausalLM.")


def keyboard_problems(model: Model) -> list[str]:
    if model.keyboard.tokenizer is None:
        return [NOT_A_KEYBOARDS]
    pieces = load_pieces(model.keyboard.tokenizer)
    problems = [
        *network_problems(model.shape, model.file.tensors.values()),
        *_file_problems(model),
        *tokenizer_problems(pieces),
        *feature_problems(model.keyboard.features, pieces),
    ]
    return [problem.cause for problem in problems]


def network_problems(shape: Architecture, tensors: Collection[TensorInfo]) -> Iterator[Problem]:
    if shape.family.name != LLAMA.name:
        yield NOT_A_LLAMA
    if shape.tied:
        yield Problem("it has no output.weight")
    if shape.heads * shape.head_size != shape.width:
        yield Problem(
            "its heads do not add up to its width",
            "Train it with a head_dim of hidden_size / num_attention_heads.",
        )
    if any(info.name == ROPE_FACTORS for info in tensors):
        yield Problem(
            f"it has the tensor {ROPE_FACTORS}",
            "That is Llama 3's RoPE scaling. Train it with the rope_type default or linear.",
        )
    for kind in sorted({info.type for info in tensors} & {TensorType.BF16, TensorType.IQ4_NL}):
        yield Problem(f"it has {kind.name} tensors")


def _file_problems(model: Model) -> Iterator[Problem]:
    if TOKEN_LIST not in model.file.metadata:
        yield Problem(f"it lacks {TOKEN_LIST}")
    if model.shape.vocabulary > len(model.tokenizer.pieces):  # the app looks up a piece for each, unchecked
        yield Problem("it has more embeddings than its tokenizer has tokens")
    if not model.keyboard.languages:
        yield Problem("it names no language")


def tokenizer_problems(pieces: SentencePieceProcessor) -> Iterator[Problem]:
    texts = all_pieces(pieces)
    if pieces.bos_id() != 1:
        yield Problem("its BOS token is not 1", _NEW_TOKENIZER("bos_id=1"))
    if len(texts) < MIN_TOKENS:
        yield Problem(f"it has fewer than {MIN_TOKENS} tokens", _NEW_TOKENIZER("a larger vocab_size"))
    if "<0x0A>" not in texts:
        yield Problem("it lacks the token <0x0A>", _NEW_TOKENIZER("byte_fallback=True"))
    if SPACE not in texts:
        yield Problem(f"it lacks the token {SPACE}", _NEW_TOKENIZER("the model_type unigram or bpe"))
    if space_leads(pieces):
        yield Problem(
            "its tokens have the space before a word, and not after it",
            _NEW_TOKENIZER("treat_whitespace_as_suffix=True"),
        )
    elif SPACE in texts and not keeps_last_space(pieces):
        yield Problem("its tokenizer drops or doubles the space at the end of a prompt")


def space_leads(pieces: SentencePieceProcessor) -> bool:
    texts = all_pieces(pieces)
    return sum(text.startswith(SPACE) for text in texts) > sum(text.endswith(SPACE) for text in texts)


def keeps_last_space(pieces: SentencePieceProcessor) -> bool:
    """By that space, a model knows that the next word is wanted, and not the rest of the last one."""
    prompt = "".join(pieces.id_to_piece(pieces.encode("a b ")))
    return prompt.endswith(SPACE) and not prompt.endswith(2 * SPACE)


def feature_problems(features: Sequence[str], pieces: SentencePieceProcessor) -> Iterator[Problem]:
    unknown = [word for word in features if word not in _FEATURES and not word.startswith(("opt_", "_"))]
    if unknown:
        yield Problem(f"its feature {unknown[0][:40]!r} is unknown")
    if "inverted_space" not in features:
        yield Problem("its words do not end in a space (inverted_space)")
    if AUTOCORRECT not in features:
        return
    if TAP_MIXING not in features:
        yield Problem(f"it declares autocorrect without {TAP_MIXING}")
    ids = {text: token for token, text in enumerate(all_pieces(pieces))}
    if SWIPE in features and SWIPE_TOKEN not in ids:
        yield Problem(f"it declares swipe typing without the token {SWIPE_TOKEN}")
    fault = _autocorrect_fault(ids)
    if fault:
        yield Problem(
            "its autocorrect tokens are missing or out of order",
            f"{fault}. Give the tokenizer {', '.join(CONTROLS)} and <CHAR_A> to <CHAR_Z> as "
            "user_defined_symbols, and train on them. Or use --no-autocorrect, for next words alone.",
        )


def _autocorrect_fault(ids: dict[str, int]) -> str | None:
    missing = [text for text in (*CONTROLS, *LETTERS) if text not in ids]
    if missing:
        return "It lacks " + ", ".join(missing).replace(", ".join(LETTERS), "<CHAR_A> to <CHAR_Z>")
    for place, text in enumerate(LETTERS):
        if ids[text] != ids[LETTERS[0]] + place:
            return f"{text} does not follow {LETTERS[place - 1]}"
    for text in (*CONTROLS, LETTERS[0]):
        if ids[text] == 0:
            return f"{text} is token 0, which the app takes for a missing one"
    return None
