"""What a model's owner should know of its languages: above all, when the app will not ask it."""

from collections.abc import Iterator, Sequence

from keytune.corpus.languages import name_of
from keytune.keyboard.app.layout import keys_of, usual_layout
from keytune.pretraining.script import Script
from keytune.pretraining.work_dir import PreparedCorpus
from keytune.text.spelling import WORD

_MORE_LETTERS = {
    "az",
    "ca",
    "da",
    "es",
    "et",
    "eu",
    "fi",
    "fo",
    "gl",
    "is",
    "nb",
    "nn",
    "no",
    "sq",
    "sv",
    "tr",
}
"""Their usual layouts are QWERTY with more keys, as for ñ or å."""
_NOTABLE_ACCENTS = 0.01  # of the words


def notes_on(corpus: PreparedCorpus, languages: Sequence[str], layout: str) -> Iterator[str]:
    scripts = corpus.scripts or dict.fromkeys(languages, corpus.script)
    for language in languages:
        if language in scripts:
            yield from _on_script(name_of(language), scripts[language], corpus.script)
        else:
            yield (
                f"No passage of the text was recognised as {name_of(language)}, so it got no share of its "
                "own in the tokenizer and the held-out lines. Give its text in a file of its own."
            )
        if corpus.script.latin and scripts.get(language, corpus.script).latin:
            yield from _on_layout(language, layout)
    if corpus.script.latin:
        yield from _on_accents(corpus.held_out)


def _on_script(name: str, own: Script, trained: Script) -> Iterator[str]:
    if not own.latin:
        yield (
            f"In {name} it predicts the next word, but cannot correct or complete one: the keyboard can tell "
            "a model of the letters a to z alone."
        )
    elif not trained.latin:
        yield f"In {name} it cannot correct or complete a word, since the model has no autocorrect."
    if not trained.spaced and not own.spaced:
        yield (
            "The text has no spaces between words, so it suggests the tokenizer's pieces, and only its "
            "loss is measured."
        )
    elif not own.spaced:
        yield f"Text in {name} has no spaces between words, so expect few suggestions. Give it its own model."


def _on_layout(language: str, chosen: str) -> Iterator[str]:
    layout = usual_layout(language) if chosen == "auto" else chosen
    if layout != "qwerty":
        keys = layout.upper()
    elif chosen == "auto" and language in _MORE_LETTERS:
        keys = "a layout with more letters"
    else:
        return
    yield (
        f"Typing {name_of(language)} on {keys}, FUTO Keyboard asks the model for the next word alone. For "
        "corrections and completions, use plain QWERTY, or turn on its developer setting for transformer "
        "models on other layouts. The typing figures assume that it is asked."
    )


def _on_accents(lines: Sequence[str]) -> Iterator[str]:
    words = [word for line in lines for word in WORD.findall(line)]
    accented = sum(any(not c.isascii() and keys_of(c) for c in word) for word in words)
    if accented > _NOTABLE_ACCENTS * len(words):
        yield (
            f"Of its words, {accented / len(words):.0%} have an accented letter. FUTO Keyboard passes only a "
            "to z to a model, so those are corrected best when they are typed on the plain letters' keys."
        )
