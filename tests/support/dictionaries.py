"""Personal dictionaries as keyboards export them."""

import io
import json
import zipfile

from paths import CASES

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


def futo_backup(model_bytes=100, dictionary=FUTO_JSON):
    """Its files are in the app's order."""
    files = {
        "FUTOKeyboardSettings_CfgExportVersion": bytes(9),
        "datastore.preferences_pb": b"\n\0",
        "sharedPreferences.json": "{}",
        "userdictionary.json": dictionary,
        "clipboard.json": json.dumps([{"timestamp": 1, "pinned": False, "text": COPIED}]),
        "transformers/mine.gguf": b"GGUF" + bytes(model_bytes),
        "clipboard/1.txt": COPIED,
    }
    return zipped({name: content for name, content in files.items() if content is not None})
