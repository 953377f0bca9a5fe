"""The `read` command, and what other commands say of the files that they read."""

import json
import shlex
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import filterfalse
from pathlib import Path
from typing import Annotated, Any

import typer

import keytune
from keytune import FileSummary, Parsed
from keytune.chat.review import unfit_chats
from keytune.corpus.attrition import mostly_dropped
from keytune.corpus.languages import name_of
from keytune.corpus.review import Review, review
from keytune.data.example import final_text
from keytune.data.privacy import FORGOTTEN, Screen
from keytune.keyboard.word_lists import WordLists
from keytune.model import takes_chats
from keytune.privacy.near_spellings import near_spellings
from keytune.sources.records.data_sets import CHATS
from keytune_service.cli.display import err, out, say
from keytune_service.cli.options import (
    AnswerFieldOption,
    FilesArgument,
    ForgetOption,
    JsonOption,
    ModelOption,
    PromptFieldOption,
    Reading,
    SecretsOption,
    SenderOption,
    exit_status,
)

_FILES_SHOWN = 30
_MESSAGES_SHOWN = 10


def read(
    files: FilesArgument,
    sender: SenderOption = None,
    prompt_field: PromptFieldOption = None,
    answer_field: AnswerFieldOption = None,
    model: ModelOption = None,
    forget: ForgetOption = None,
    keep_secrets: SecretsOption = False,
    keep_languages: Annotated[
        bool, typer.Option("--keep-languages", help="Keep text in languages that the model lacks.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="List every file and message, and those left out as secret.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show what in your files would be trained on, and what would not."""
    with exit_status():
        known = keytune.inspect(model).languages
        parsed = Reading(model, sender, prompt_field, answer_field).read(files)
        result = review(parsed.examples, known, Screen(forget or (), keep_secrets), keep_languages)
        unfit, notes = unfit_chats(parsed.examples, model)
    result = result._replace(left_out=dict(sorted((unfit | result.left_out).items())))
    texts = list(map(final_text, parsed.examples))
    used = [text for index, text in enumerate(texts) if index not in result.left_out]
    stop = mostly_dropped(Counter(result.left_out.values()), len(used))
    notes += filter(None, [result.languages.note(keep_languages), stop and f"A run would stop. {stop}"])
    if as_json:
        answer: dict[str, Any] = {
            "files": list(map(asdict, parsed.files)),
            "senders": parsed.senders,
            "languages": result.languages.counts,
            "used": used,
            "left_out": [{"text": texts[index], "reason": why} for index, why in result.left_out.items()],
            "notes": notes,
            "near": _near(used, forget or []),
            "base_suggests": _suggested(model, forget or []),
        }
        typer.echo(json.dumps(answer))
        return
    show_files(parsed, everything=everything)
    _show_totals(len(used), result)
    for note in notes:
        say(out, note)
    if forget and not everything:
        forgotten = [texts[index] for index, why in result.left_out.items() if why == FORGOTTEN]
        _show_messages("Would be forgotten", forgotten, everything)
    else:
        _show_messages("Would be used", used, everything)
    _show_near(_near(used, forget or []))
    _show_suggested(_suggested(model, forget or []))
    if everything:
        left_out = [f"[{why}] {texts[index]}" for index, why in result.left_out.items()]
        _show_messages("Would be left out", left_out, everything)


def show_files(parsed: Parsed, *, everything: bool = False, quiet: bool = False) -> None:
    """A line for each file. What was left out goes to standard error, and is all that `quiet` shows."""
    most = None if everything else _FILES_SHOWN
    taken = [file for file in parsed.files if not (file.problem or quiet)]
    refused = [file for file in parsed.files if file.problem]
    for file in taken[:most]:
        say(out, _in_a_line(file))
    if most and taken[most:]:
        messages = _counted(sum(file.used for file in taken[most:]), "message")
        say(out, f"{_counted(len(taken) - most, 'more file')}: {messages}. `keytune read --all` lists them.")
    for file in refused[:most]:
        say(err, f"keytune: left out {file.name}: {file.problem}{_whose(file)}")
    if most and refused[most:]:
        say(err, f"keytune: left out {_counted(len(refused) - most, 'more file')}.")
    for name in parsed.missing:
        say(err, f"keytune: no file has a sender {name!r}.")


def show_what_stays(parsed: Parsed, forget: Sequence[str], base: Path, block: tuple[str, ...]) -> None:
    """In spite of `--forget`."""
    if out.is_terminal:  # they are the person's text, and a pipe may lead to a log
        screen = Screen(forget, keep_secrets=True)
        _show_near(_near([final_text(e) for e in parsed.examples if not screen.reason(e)], forget))
        _show_suggested(_suggested(base, list(filterfalse(WordLists(block=block).blocks, forget))))


def _suggested(model: Path | None, forget: Sequence[str]) -> list[str]:
    if forget and not takes_chats(model):
        with suppress(keytune.ModelError), keytune.Predictor(model) as predictor:
            return list(filter(predictor.offers, forget))
    return []


def _show_suggested(words: Sequence[str]) -> None:
    for word in words:
        say(
            out,
            f"The base model knows {word}, and goes on suggesting it without --block {shlex.quote(word)}.",
        )


def _near(texts: Sequence[str], forget: Sequence[str]) -> list[str]:
    return [spelling for phrase in forget for spelling in near_spellings(phrase, texts)[:_MESSAGES_SHOWN]]


def _show_near(spellings: Sequence[str]) -> None:
    if spellings:
        say(out, f"These spellings stay, unless each gets a --forget too: {', '.join(spellings)}.")


def _in_a_line(file: FileSummary) -> str:
    kind = (
        file.format
        if (file.encoding or "").lower().startswith("utf")
        else f"{file.format} in {file.encoding}"
    )
    if file.format == CHATS:
        unused = f" Left out: {file.untyped:,} blank, without an answer, or marked as unwanted."
        fields = f" Fields not read: {', '.join(file.unused_fields)}." if file.unused_fields else ""
        return (
            f"{file.name}: {kind}, {_counted(file.used, 'example')}.{unused if file.untyped else ''}{fields}"
        )
    whose = ", as it names nobody"
    if file.chosen:
        whose = f" by {' and '.join(file.chosen)}"
    elif file.marks_sent:
        whose = " sent by you"
    not_own = "not marked as sent" if file.marks_sent else "by others"
    rest = [f"{file.others:,} {not_own}"] if file.others else []
    if file.repeated:
        rest.append(f"{file.repeated:,} that another file has too")
    if file.untyped:
        rest.append(f"{file.untyped:,} not typed, such as notices and attachments")
    left_out = f" Left out: {'; '.join(rest)}." if rest else ""
    return f"{file.name}: {kind}, {_counted(file.used, 'message')}{whose}.{left_out}"


def _whose(file: FileSummary) -> str:
    return f" It has {', '.join(map(repr, list(file.senders)[:5]))}." if file.senders else ""


def _show_totals(used: int, result: Review) -> None:
    say(out, f"{_counted(used, 'message')} would be trained on.")
    if result.left_out:
        kinds = ", ".join(f"{kind} {count:,}" for kind, count in Counter(result.left_out.values()).items())
        say(out, f"Left out of your own: {kinds}.")
    if result.languages.counts:
        counts = ", ".join(f"{name_of(code)} {count:,}" for code, count in result.languages.counts.items())
        say(out, f"Languages: {counts}.")


def _show_messages(title: str, texts: Sequence[str], everything: bool) -> None:
    if not texts:
        return
    shown = texts if everything else texts[:_MESSAGES_SHOWN]
    out.print(f"\n{title}:")
    for text in shown:
        say(out, "  " + text.replace("\n", " / "))
    if len(shown) < len(texts):
        say(out, f"  and {len(texts) - len(shown):,} more, which --all lists")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
