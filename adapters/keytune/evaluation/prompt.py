"""What the keyboard feeds its model, given the text before the cursor and the letters of a word."""

from keytune.data.batch import Question
from keytune.data.layout import keys_of
from keytune.data.lines import trim_context
from keytune.data.tokenizer import Tokenizer
from keytune.data.typist import Typist
from keytune.errors import InputError

MAX_TYPED = 48


def prompt_of(
    tokenizer: Tokenizer, typist: Typist | None, text: str, typed: str
) -> tuple[list[int], Question | None]:
    """The tokens of the context, without BOS, and the typed letters as a question with a blank answer."""
    context = trim_context(text)
    if not typed:
        return tokenizer.encode(context).tolist(), None
    if not 1 <= len(keys := keys_of(typed)) <= MAX_TYPED:
        raise InputError(f"The typed word must have from 1 to {MAX_TYPED} of the letters a to z.")
    if not typist:
        raise InputError("This model has no autocorrect, so it cannot use typed letters.")
    before = tokenizer.encode(context).tolist() if context else []
    return before, typist.question(len(before), keys, "", None)
