"""What a model's declared features and its tokens let the keyboard do with it."""

import numpy as np

from keytune.engine.weights import read_floats
from keytune.files.architecture import EMBEDDING
from keytune.files.keyboard import CONTROLS, LETTERS, language_of
from keytune.ggml.formats import Floats
from keytune.keyboard.app.layout import Layout, layout_named, usual_layout
from keytune.keyboard.app.typist import TapRows, Typist
from keytune.model import Model
from keytune.tokenizers.tokenizer import SPACE

_LINEAR_ROWS = range(208, 211)


def suits_the_app(model: Model) -> bool:
    """Whether the keyboard's search can tell where this model's words end."""
    tokenizer = model.tokenizer
    return (
        "inverted_space" in model.keyboard.features and not tokenizer.space_leads and SPACE in tokenizer.ids
    )


def typist_of(model: Model, locale: str | None = None, layout: str = "auto") -> Typist | None:
    """None if the model has no autocorrect."""
    features = model.keyboard.features
    tokenizer = model.tokenizer
    has_tokens = not tokenizer.space_leads and tokenizer.ids.keys() >= {*LETTERS, *CONTROLS}
    if "xbu_char_autocorrect_v1" not in features or not has_tokens:
        return None
    rows = None
    if "char_embed_mixing_v1" in features:
        is_linear = (
            "experiment_linear_208_209_210" in features and model.shape.vocabulary >= _LINEAR_ROWS.stop
        )
        linear = read_floats(model.file, EMBEDDING, _LINEAR_ROWS) if is_linear else None
        rows = TapRows(letters_in(model), linear)
    return Typist(tokenizer, layout_of(model, locale, layout), rows)


def letters_in(model: Model) -> Floats:
    """The embeddings of A to Z."""
    tokens = (model.tokenizer.ids[piece] for piece in LETTERS)
    return np.vstack([read_floats(model.file, EMBEDDING, range(token, token + 1)) for token in tokens])


def layout_of(model: Model, locale: str | None, name: str) -> Layout:
    """`auto` is the usual one of the locale or the model."""
    if name == "auto":
        name = usual_layout(language_of(locale or next(iter(model.keyboard.languages), "")))
    return layout_named(name)
