"""What the keyboard feeds its model, given the text before the cursor and the letters of a word."""

import re
import string
import unicodedata

from keytune.errors import InputError
from keytune.model import Model

MAX_TYPED = 48


def trim_context(text: str) -> str:
    """The current line, cut as the keyboard cuts it: to its last sentence, then clause, then five words."""

    def too_long(part: str) -> bool:
        return len(part) > 70 or part.count(" ") > 16

    context = re.split(r"[\r\n]", text)[-1].strip()
    if too_long(context):
        context = re.split(r"[.?!]", context)[-1].strip()
    if too_long(context):
        # More clauses than these cannot fit, however short they are.
        context = ",".join(context.split(",")[-72:]).strip()
    while too_long(context) and "," in context:
        context = context.partition(",")[2].strip()
    if too_long(context):
        context = " ".join(context.split(" ")[-5:])
    return context if len(context) <= 144 else ""


def prompt_tokens(model: Model, text: str, typed: str) -> list[int]:
    tokenizer, context = model.tokenizer, trim_context(text)
    if not typed:
        return [tokenizer.bos, *tokenizer.encode(context).tolist()]

    # The keyboard has a key for each of a to z, and an accented letter is typed on its plain one's key.
    letters = [c for c in unicodedata.normalize("NFKD", typed).upper() if c in string.ascii_uppercase]
    if not 1 <= len(letters) <= MAX_TYPED:
        raise InputError(f"The typed word must have from 1 to {MAX_TYPED} of the letters a to z.")
    question = ["<XBU>", *(f"<CHAR_{letter}>" for letter in letters), "<XBC>"]
    if "xbu_char_autocorrect_v1" not in model.keyboard.features or not tokenizer.ids.keys() >= set(question):
        raise InputError("This model has no autocorrect, so it cannot use typed letters.")
    before = tokenizer.encode(context).tolist() if context else []
    return [tokenizer.bos, *before, *(tokenizer.ids[piece] for piece in question)]
