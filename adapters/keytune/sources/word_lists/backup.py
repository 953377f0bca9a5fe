"""FUTO Keyboard's settings backup. Its files are chosen by name, so the clipboard in it is never opened."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Any, Self

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from keytune.errors import InputError, ModelError
from keytune.sources.bundles import ZIP_START, Member, Unzipper
from keytune.sources.word_lists.dictionary import MAX_BYTES, entries_in

_DICTIONARY = "/userdictionary.json"
_SETTINGS = "/datastore.preferences_pb"
_MODELS = "/transformers/"
_MAX_BLACKLIST = 10_000
_PIECE = 1 << 20
_NOT_A_BACKUP = (
    "it is not FUTO Keyboard's settings backup. To make one, open the app's Settings, Miscellaneous, "
    "Export configuration."
)
_NO_MODEL = "The backup has no model, since the app leaves its built-in one out."
_EXPORT = "Export the one to tune under Settings, Text Prediction, Transformer Models."

# Field numbers in the preferences.proto of Android's DataStore
_ENTRY, _KEY, _VALUE, _STRING_SET, _STRING = 1, 1, 2, 6, 1


@dataclass(frozen=True)
class Backup:
    dictionary: list[str]
    blacklist: list[str]
    models: list[Member]
    """Those that the keyboard uses. If it uses none of them, all."""

    @classmethod
    def read(cls, file: IO[bytes]) -> Self:
        """An error is the second half of a sentence about the file. Keep that open to unpack the model."""
        if not file.seekable():
            raise InputError("a backup cannot be read from a pipe. Save it first.")
        if file.read(len(ZIP_START)) != ZIP_START:
            raise InputError(_NOT_A_BACKUP)
        members = {member.name: member for member in Unzipper(file).members(file, "")}
        if _DICTIONARY not in members and _SETTINGS not in members:
            raise InputError(_NOT_A_BACKUP)
        settings = _string_sets(members[_SETTINGS]) if _SETTINGS in members else {}
        blacklist = settings.get(b"suggestionBlacklist", [])
        if len(blacklist) > _MAX_BLACKLIST:
            raise InputError(f"its Word Blacklist has over {_MAX_BLACKLIST:,} entries, which is the limit.")
        models = [
            each for name, each in members.items() if name.startswith(_MODELS) and each.suffix == ".gguf"
        ]
        chosen = {entry.partition(":")[2] for entry in settings.get(b"lmModelsByLanguage", [])}  # `en:name`
        in_use = [model for model in models if PurePosixPath(model.name).stem in chosen]
        file.seek(0)
        return cls(entries_in(file, "") if _DICTIONARY in members else [], blacklist, in_use or models)

    @property
    def model_name(self) -> str:
        """Raises `ModelError` unless there is just one model to tune."""
        names = [model.name.removeprefix(_MODELS)[-255:] for model in self.models]
        if len(names) > 1:
            raise ModelError(f"The backup has several models: {', '.join(names[:10])}. {_EXPORT}")
        if not names:
            raise ModelError(f"{_NO_MODEL} {_EXPORT}")
        return names[0]

    def model_bytes(self) -> Iterator[bytes]:
        """In pieces."""
        name = self.model_name
        try:
            with self.models[0].unpacking() as packed:
                while piece := packed.read(_PIECE):
                    yield piece
        except InputError as error:
            raise ModelError(f"Cannot unpack {name} from the backup: {error}") from None


def _string_sets(settings: Member) -> dict[bytes, list[str]]:
    """The settings by their keys. One of another type gives no strings."""
    with settings.unpacking() as packed:
        data = packed.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"its settings are over the limit of {MAX_BYTES >> 20} MiB.")
    try:
        return {
            key: [string.decode(errors="replace") for string in _at(entry, _VALUE, _STRING_SET, _STRING)]
            for entry in _at(data, _ENTRY)
            for key in _at(entry, _KEY)[-1:]
        }
    except DecodeError:
        raise InputError("its settings are damaged. Export it again.") from None


def _at(message: bytes, number: int, *deeper: int) -> list[bytes]:
    """The strings or messages at a path of field numbers. To an empty schema, every field is unknown."""
    fields: Any = UnknownFieldSet(Empty.FromString(message))  # its stub cannot be iterated
    found = [field.data for field in fields if field.field_number == number and isinstance(field.data, bytes)]
    return [inner for each in found for inner in _at(each, *deeper)] if deeper else found
