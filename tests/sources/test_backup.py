"""FUTO Keyboard's settings backup, as one source of a model, a dictionary and a blacklist."""

import io
import random
import zipfile
from contextlib import suppress

import pytest

from dictionaries import FUTO_WORDS, datastore, futo_backup, zipped
from keytune import InputError, ModelError
from keytune.keyboard.word_lists import WordLists
from keytune.sources.word_lists.backup import Backup
from paths import ROOT
from protobuf import field

SETTINGS = datastore(
    height=3, suggestionBlacklist=["ducking", "Zoë"], lmModelsByLanguage=["en:ml4_q6_k", "de:transformer_de"]
)
MODELS = {"old": b"old", "transformer_de": b"in use"}


def read(content):
    return Backup.read(io.BytesIO(content))


def test_it_gives_its_words_and_the_model_in_use_and_opens_nothing_else(monkeypatch):
    content, opened, real = futo_backup(models=MODELS, settings=SETTINGS), [], zipfile.ZipFile.open
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda z, i: opened.append(i.filename) or real(z, i))
    backup = read(content)
    assert (backup.dictionary, backup.blacklist) == (FUTO_WORDS, ["ducking", "Zoë"])
    assert (backup.model_name, b"".join(backup.model_bytes())) == ("transformer_de.gguf", b"in use")
    assert opened == ["datastore.preferences_pb", "userdictionary.json", "transformers/transformer_de.gguf"]


def test_one_that_lacks_a_part_gives_the_rest():
    bare = read((ROOT / "tests/exports/futo-settings-1.backup").read_bytes())
    assert (bare.dictionary, bare.blacklist) == (FUTO_WORDS, [])
    with pytest.raises(ModelError, match="leaves its built-in one out"):
        next(bare.model_bytes())
    assert read(futo_backup(dictionary=None, settings=SETTINGS)).blacklist == ["ducking", "Zoë"]
    with pytest.raises(ModelError, match=r"several models: old\.gguf, transformer_de\.gguf"):
        next(read(futo_backup(models=MODELS)).model_bytes())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"GGUF", "not FUTO Keyboard's settings backup"),
        (zipped({"inner.zip": futo_backup()}), "not FUTO Keyboard's settings backup"),
        (futo_backup()[:-30], "damaged"),
        (futo_backup(settings=SETTINGS[:-3]), "settings are damaged"),
        (futo_backup(settings=b"\x0b" * 100_000 + b"\x0c" * 100_000), "settings are damaged"),
        (futo_backup(settings=field(9, bytes(4 << 20))), "limit of 4 MiB"),
        (futo_backup(settings=datastore(suggestionBlacklist=["a"] * 10_001)), "over 10,000 entries"),
    ],
    ids=range(7),
)
def test_a_bad_one_is_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_model_that_unpacks_past_the_limit_is_refused():
    files = {"userdictionary.json": "[]", "transformers/a.gguf": bytes(65 << 20)}
    with pytest.raises(ModelError, match="over the limit"):
        next(read(zipped(files, zipfile.ZIP_DEFLATED)).model_bytes())


def test_spoiled_settings_give_words_or_a_refusal():
    rng = random.Random(0)
    for _ in range(300):
        spoiled = bytearray(SETTINGS)
        spoiled[rng.randrange(len(spoiled))] = rng.randrange(256)
        with suppress(InputError):
            assert all(isinstance(word, str) for word in read(futo_backup(settings=bytes(spoiled))).blacklist)


def test_a_blacklists_entry_that_cannot_be_blocked_is_named_and_the_rest_are_taken():
    lists, left_out = WordLists(("Zara",), ("ugh",)).with_blacklist(["Ugh", "", "meh ", "zara", "🙂", "a b"])
    assert lists == WordLists(("Zara",), ("ugh", "meh"))
    assert left_out[:2] == ["“zara” would block a word to learn.", "“🙂” does not start with a letter."]
    full, left_out = WordLists(block=tuple(f"a{n}" for n in range(499))).with_blacklist(["fits", "over"])
    assert (full.block[-1], left_out) == (
        "fits",
        ["“over” does not fit, since the list holds at most 500 words."],
    )
