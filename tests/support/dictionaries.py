"""Personal dictionaries as keyboards export them."""

import io
import json
import zipfile

from paths import CASES
from protobuf import field

GBOARD_TEXT = (CASES / "dictionary-gboard-1.txt").read_text("utf-8")
GBOARD_WORDS = ["see you soon", "Quorndon", "brolly"]
FUTO_JSON = (CASES / "dictionary-futo-1.json").read_text("utf-8")
FUTO_WORDS = ["Wexcombe", "snicket"]
COPIED = "Thrumbleworth"
"""A word that only the backup's clipboard has."""


def zipped(files, method=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def datastore(**settings):
    """Android's preferences file. A list is a set of strings, and a number an integer."""

    def value(setting):
        if isinstance(setting, int):
            return field(3, setting)
        return field(6, b"".join(field(1, string.encode()) for string in setting))

    return b"".join(field(1, field(1, key.encode()) + field(2, value(settings[key]))) for key in settings)


def futo_backup(model_bytes=100, dictionary=FUTO_JSON, *, models=None, settings=b"\n\0"):
    """Its files are in the app's order. `models` maps names to bytes."""
    models = {"mine": b"GGUF" + bytes(model_bytes)} if models is None else models
    files = {
        "FUTOKeyboardSettings_CfgExportVersion": bytes(9),
        "datastore.preferences_pb": settings,
        "sharedPreferences.json": "{}",
        "userdictionary.json": dictionary,
        "clipboard.json": json.dumps([{"timestamp": 1, "pinned": False, "text": COPIED}]),
        **{f"transformers/{name}.gguf": content for name, content in models.items()},
        "clipboard/1.txt": COPIED,
    }
    return zipped({name: content for name, content in files.items() if content is not None})
