"""A data set's record, whose fields are taken one by one. What is left over must not matter."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Self

from keytune.errors import InputError

MAX_FIELDS = 200
_LONGEST_NAME = 64
_MEDIA = re.compile(
    r"(?:^|_)(?:image|img|picture|photo|screenshot|audio|video)s?(?:_(?:url|path|file|id|data)s?)?\d*$"
)
_MEDIA_FILE = re.compile(r"\.(?:png|jpe?g|gif|webp|bmp|tiff?|heic|wav|mp3|flac|ogg|m4a|mp4|webm|mov)$", re.I)
_METADATA = "meta", "metadata", "extra_info", "tags", "license", "licence"
_LABELS = re.compile(
    r"(?:.+_)?(?:id|uid|uuid|guid|idx|index|hash|url|link|source|dataset|split|subset|type|category|version"
    r"|count|length|len|tokens|timestamp)s?"
    r"|(?:num|n)_.+|(?:created|updated|modified|added)(?:_at|_on)?|unnamed_\d+|index_level_\d+"
    r"|no|nr|row|date|datetime|time|lang|locale|author|annotator|generator"
    r"|(?:dataset|model|task|file)_name|model|file|filename|file_path|dump|language_score"
    r"|subcategory|categories|cache_control|parallel_tool_calls"
)
"""Where a record is from and how it is filed. A model that is never shown these learns the same."""
_LABEL_OR_INPUT = re.compile(
    r"(?:source|note|remark|comment|title|topic|subject|name|number|key)s?"
    r"|info|origin|language|domain|difficulty|level"
)
"""Labels in one data set, and what the question is about in another."""
_POINTER = r"(?:\b(?:the|this|these|that|following|given|above) |[{`<])"
_LONGEST_BARE_QUESTION = 200  # characters. A longer one brings its own material
_SENTENCE = re.compile(r"[^\W\d]{3}[.?!]$|[\u3040-\u9fff]{8}|\N{IDEOGRAPHIC FULL STOP}")

VERDICTS = "label", "labels", "kto_tag", "weight", "desirable", "accepted", "correct", "is_correct", "status"
IS_WANTED = {
    **dict.fromkeys(("true", "1", "1.0", "yes", "good", "desirable", "chosen", "accepted", "approved"), True),
    **dict.fromkeys(("false", "0", "0.0", "-1", "no", "bad", "undesirable", "rejected"), False),
}
_BAD = re.compile(
    r"(?:is_|hard_)?(?:rejected|negative|incorrect|wrong|bad|undesirable|unwanted|dispreferred|hallucinated)"
    r"(?:_(?:answer|response|completion|output|example|sample)s?)?"
)
_MAY_JUDGE = re.compile(
    r"(?:.+_)?(?:type|category|split|subset|tag|label|status|verdict|quality|note|remark|comment|meta(?:data)?)s?"
)
_LABEL_WORDS = 12
_LONG_ENOUGH_TO_FIND = 20
_NOTHING = "", "[]", "{}", "null"


class Fields:
    """Each is known by `key_of` its name."""

    def __init__(self, given: Iterable[tuple[object, object]]) -> None:
        self._left: dict[str, tuple[str, object]] = {}
        for number, (name, value) in enumerate(given):
            key = key_of(name)
            self._left[f"{key} {number}" if key in self._left else key] = str(name), value

    @classmethod
    def of(cls, record: object) -> Self:
        return cls(record.items() if isinstance(record, Mapping) else ())

    def __contains__(self, key: str) -> bool:
        return key in self._left

    def get(self, key: str) -> object:
        return self._left[key][1] if key in self._left else None

    def take(self, key: str) -> object:
        return self._left.pop(key, (key, None))[1]

    def first(self, keys: Iterable[str]) -> str | None:
        """Of those that are there, the first with a value, or else the first."""
        present = [key for key in keys if key in self._left]
        return min(present, key=lambda key: is_blank(self.get(key)), default=None)

    def take_first(self, keys: Iterable[str]) -> object:
        key = self.first(keys)
        return self.take(key) if key else None

    def refuse_rest(self, said: Sequence[str] = (), asked: Sequence[str] = ()) -> None:
        """Unless it is empty, about the record, or a repetition of what was `said`.

        What is `asked` is all that comes before the first answer.
        """
        if len(self._left) > MAX_FIELDS:
            raise InputError(f"It has over {MAX_FIELDS} fields. Take out those that are not to be learned.")
        for key, (name, value) in self._left.items():
            if is_blank(value) or (isinstance(value, str) and value.strip() in _NOTHING):
                continue
            is_label = _LABELS.fullmatch(key) or _LABEL_OR_INPUT.fullmatch(key)
            if _MEDIA.search(key) or (is_label and _is_media_file(value)):
                raise InputError(f"Only text can be learned, so {_its(name)} would be lost.")
            if _repeats(value, said):
                continue
            if not _is_about_the_record(key, value, asked):
                raise _loss_of(name)
            if any(_is_bad_mark(*leaf) for leaf in _leaves(key, value)):
                raise InputError(
                    f"It would be learned, though {_its(name)} seems to mark it as unwanted. Take out such "
                    "records, or that field if it means something else."
                )


def refuse_varying(asked: Sequence[tuple[Hashable, object]]) -> None:
    """Given each question with its record. If the questions repeat and a label does not, it is the input."""
    most = max(1, len(asked) / 2)
    if len({question for question, _ in asked}) > most:
        return
    values = {
        (name, str(value))
        for _, record in asked
        for name, value in (record.items() if isinstance(record, Mapping) else ())
        if _LABEL_OR_INPUT.fullmatch(key_of(name))
    }
    for name, count in sorted(Counter(name for name, _ in values).items()):
        if count > most:
            raise _loss_of(name)


def key_of(name: object) -> str:
    """`System Prompt (en)` and `systemPrompt` are `system_prompt`."""
    return _key_of(str(name)[:_LONGEST_NAME])


@lru_cache(maxsize=1024)
def _key_of(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID$)", " ", re.sub(r"(?<=.)\(.*", "", name))
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, list | tuple | Mapping) and not value)


def _is_media_file(value: object) -> bool:
    return isinstance(value, str) and bool(_MEDIA_FILE.search(value[-8:]))


def _is_about_the_record(key: str, value: object, asked: Sequence[str]) -> bool:
    """A label is short and no prose, and the question does not ask about it."""
    if key in _METADATA:
        return True
    if not key:  # the row numbers of a table that pandas wrote
        return isinstance(value, str | int) and str(value).isdigit()
    if key == "task":
        return len(str(value).split(maxsplit=1)) == 1
    texts = [leaf.strip() for _, leaf in _leaves(key, value) if isinstance(leaf, str)]
    short = [text for text in asked if len(text) <= _LONGEST_BARE_QUESTION and "\n\n" not in text]
    is_bare = bool(short) and asked[-1] == short[-1]
    if is_bare and _is_asked_about(key, value, "\n".join(short)):
        return False
    if key == "title" and not is_bare:  # that of a text which is there
        return True
    if any(len(text.split(maxsplit=_LABEL_WORDS)) > _LABEL_WORDS for text in texts):
        return False
    return not any(map(_is_prose, texts)) if _LABEL_OR_INPUT.fullmatch(key) else bool(_LABELS.fullmatch(key))


def _is_asked_about(key: str, value: object, question: str) -> bool:
    """As in `Is the number prime?`, but not in `the number of legs`. Nobody asks about `open_qa`."""
    lower, shown = question.casefold(), str(value).strip().casefold()
    name = key.replace("_", "[ _]")
    if key.partition("_")[0] not in lower or re.fullmatch(r"[a-z\d]++(?:_[a-z\d]++)++", shown):
        return False
    is_named = re.search(rf"{_POINTER}{name}\b(?!-| (?:of|that|which|when|where)\b)", lower)
    is_there = (
        is_named
        and len(shown) <= _LONGEST_BARE_QUESTION
        and re.search(rf"(?<!\w){re.escape(shown)}(?!\w)", lower)
    )
    return bool(is_named and not is_there)


def _is_prose(text: str) -> bool:
    """`Bonjour le monde`, but not `Library of Congress`."""
    words = [word for word in text.split() if word[0].isalpha()]
    capitals = sum(word[0].isupper() for word in words)
    return bool(_SENTENCE.search(text)) or (len(words) >= 3 and capitals < len(words) / 2)


def _is_bad_mark(key: str, value: object) -> bool:
    said = key_of(value)
    if _BAD.fullmatch(key):
        return IS_WANTED.get(said) is True
    return (key in (*VERDICTS, "chosen") and said in ("false", "no", "0")) or bool(
        _MAY_JUDGE.fullmatch(key) and _BAD.fullmatch(said)
    )


def _leaves(key: str, value: object) -> Iterator[tuple[str, object]]:
    """All the plain values in it, each with the nearest name."""
    left = [(key, value)]
    while left:
        key, value = left.pop()
        if isinstance(value, Mapping):
            left += ((key_of(name), inner) for name, inner in value.items())
        elif isinstance(value, list | tuple):
            left += ((key, inner) for inner in value)
        else:
            yield key, value


def _repeats(value: object, said: Sequence[str]) -> bool:
    """Converting a data set leaves the old fields beside the new: a part of a message, or all in one."""
    if not isinstance(value, str) or not said:
        return False
    text = value.strip()
    if any(text == part.strip() or (len(text) >= _LONG_ENOUGH_TO_FIND and text in part) for part in said):
        return True
    return len(said) > 1 and said[-2].strip().partition("\n")[0] in text and said[-1].strip() in text


def _loss_of(name: str) -> InputError:
    return InputError(
        f"As it is, {_its(name)} would be lost. Write that into the text, or take it out. "
        "If it does not matter, call it `metadata`."
    )


def is_name(name: str) -> bool:
    """What does not look like a field's name may be somebody's text, which no error quotes."""
    return bool(re.fullmatch(r"[\w./#()-]{1,40}(?: [\w./#()-]{1,20}){0,2}", name.strip()))


def _its(name: str) -> str:
    return f"its `{name.strip()}`" if is_name(name) else "a field with no plain name"
