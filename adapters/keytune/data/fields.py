"""A data set's record, whose fields are taken one by one. What is left over must not matter."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Self

from keytune.errors import InputError

MAX_FIELDS = 200
_LONGEST_NAME = 64
_MEDIA = re.compile(
    r"(?:^|_)(?:image|img|picture|photo|screenshot|audio|video)s?(?:_(?:url|path|file|id|data)s?)?\d*$"
)
_MEDIA_FILE = re.compile(r"\.(?:png|jpe?g|gif|webp|bmp|tiff?|heic|wav|mp3|flac|ogg|m4a|mp4|webm|mov)$", re.I)
_REMARKS = re.compile(r"meta|metadata|(?:extra_)?info|notes?|remarks?|comments?|title|tags|license|licence")
_LABELS = re.compile(
    r"(?:.+_)?(?:id|uid|uuid|guid|idx|index|hash|url|link|source|dataset|split|subset|type|category|version"
    r"|count|length|len|tokens|timestamp)s?"
    r"|(?:num|n)_.+|(?:created|updated|modified|added)(?:_at|_on)?|unnamed_\d+|index_level_\d+"
    r"|no|nr|number|row|key|name|date|datetime|time|language|lang|locale|origin|author|annotator|generator"
    r"|(?:dataset|model|task|file)_name|model|file|filename|file_path|dump|language_score"
    r"|topic|subject|domain|subcategory|categories|difficulty|level|cache_control|parallel_tool_calls"
)
"""Where a record is from and how it is filed. A model that is never shown these learns the same."""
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

    def refuse_rest(self, said: Sequence[str] = ()) -> None:
        """Unless it is empty, about the record, or a repetition of what was `said`."""
        if len(self._left) > MAX_FIELDS:
            raise InputError(f"It has over {MAX_FIELDS} fields. Take out those that are not to be learned.")
        for key, (name, value) in self._left.items():
            if is_blank(value) or (isinstance(value, str) and value.strip() in _NOTHING):
                continue
            if _MEDIA.search(key) or (_LABELS.fullmatch(key) and _is_media_file(value)):
                raise InputError(f"Only text can be learned, so {_its(name)} would be lost.")
            if not (_is_about_the_record(key, value) or _repeats(value, said)):
                raise InputError(
                    f"As it is, {_its(name)} would be lost. Write that into the text, or take it out. "
                    "If it does not matter, call it `metadata`."
                )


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


def _is_about_the_record(key: str, value: object) -> bool:
    """A label is short: a `source` of many words is the text to work on, and so is a `task` of several."""
    words = value.split(maxsplit=_LABEL_WORDS) if isinstance(value, str) else []
    if not key:  # the row numbers of a table that pandas wrote
        return isinstance(value, str | int) and str(value).isdigit()
    if key == "task":
        return len(words) <= 1
    is_label = _LABELS.fullmatch(key) and len(words) <= _LABEL_WORDS and words != ["rejected"]
    return bool(is_label or _REMARKS.fullmatch(key))


def _repeats(value: object, said: Sequence[str]) -> bool:
    """Converting a data set leaves the old fields beside the new: a part of a message, or all in one."""
    if not isinstance(value, str) or not said:
        return False
    text = value.strip()
    if any(text == part.strip() or (len(text) >= _LONG_ENOUGH_TO_FIND and text in part) for part in said):
        return True
    return len(said) > 1 and said[-2].strip().partition("\n")[0] in text and said[-1].strip() in text


def _its(name: str) -> str:
    """What does not look like a field's name may be somebody's text."""
    is_name = re.fullmatch(r"[\w./#()-]{1,40}(?: [\w./#()-]{1,20}){0,2}", name.strip())
    return f"its `{name.strip()}`" if is_name else "a field with no plain name"
