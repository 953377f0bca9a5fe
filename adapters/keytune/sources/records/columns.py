"""The fields of a data set that hold its prompts and answers, where their names are its author's own."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from keytune.data.chat_records import ANSWERS, QUESTIONS, SYSTEM, TOOLS
from keytune.data.fields import IS_WANTED, VERDICTS, is_blank, is_name, key_of
from keytune.data.turns import content_in
from keytune.errors import InputError

_NAMES_SHOWN = 30


class Columns(NamedTuple):
    """Where one of the two is empty, it has one of the usual names."""

    prompt: Sequence[str]
    """Several are joined with a blank line."""
    answer: str

    def among(self, names: Sequence[str]) -> Self | None:
        """As a file spells them. None if it lacks one."""
        prompt = [_found(name, names) for name in self.prompt]
        rest = [name for name in names if name not in prompt]
        answer = _found(self.answer, names) if self.answer else _usual(ANSWERS, rest)
        prompt = prompt or [_usual(QUESTIONS, [name for name in names if name != answer])]
        return self._replace(prompt=prompt, answer=answer) if all([*prompt, answer]) else None

    def unused(self, names: Iterable[str]) -> list[str]:
        rest = (name for name in names if name not in (*self.prompt, self.answer) and not _is_kept(name))
        return list(filter(is_name, rest))[:_NAMES_SHOWN]

    def renamed(self, record: object) -> dict[str, object] | None:
        """With the usual names, and without the other fields. None if its prompt is blank."""
        if not isinstance(record, Mapping):
            raise InputError("It is not an object with fields.")
        parts = [record[name] for name in self.prompt if not is_blank(record.get(name))]
        if not parts:
            return None
        rest = {name: value for name, value in record.items() if name not in (*self.prompt, self.answer)}
        return {name: value for name, value in rest.items() if _is_kept(name) or _rejects(name, value)} | {
            "prompt": parts[0] if len(parts) == 1 else "\n\n".join(map(content_in, parts)),
            "completion": record.get(self.answer),
        }

    def lacking(self, names: Sequence[str]) -> InputError:
        missing = [name for name in (*self.prompt, self.answer) if name and not _found(name, names)]
        what = (
            f"`{missing[0]}`"
            if missing
            else f"with a usual name for the {'answer' if self.prompt else 'prompt'}"
        )
        return InputError(f"it has no field {what}. {how_to_name(names)}")


def how_to_name(names: Iterable[str]) -> str:
    shown = [f"`{name.strip()}`" for name in names if is_name(name)][:_NAMES_SHOWN]
    fields = f"Its fields are {', '.join(shown)}. " if shown else ""
    return f"{fields}Name those to learn with --prompt-field and --answer-field (prompt_field, answer_field)."


def _found(wanted: str, names: Sequence[str]) -> str:
    """In any letter case and spacing, unless one has just that name."""
    return wanted if wanted in names else _usual([key_of(wanted)], names)


def _usual(keys: Iterable[str], names: Sequence[str]) -> str:
    spelled = {key_of(name): name for name in reversed(names)}
    return next((spelled[key] for key in keys if key and key in spelled), "")


def _is_kept(name: str) -> bool:
    return key_of(name) in (*SYSTEM, *TOOLS)


def _rejects(name: str, value: object) -> bool:
    """In words. A `label` of 0 is more often a class."""
    said = str(value).strip().lower() if key_of(name) in VERDICTS else ""
    return said.isalpha() and IS_WANTED.get(said) is False
