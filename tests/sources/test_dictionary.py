"""Lists of words in files, and what a personal dictionary does to the space bar."""

import io
import json
import random
import zipfile
from contextlib import suppress

import pytest

import keytune
from commands import invoke
from dictionaries import FUTO_JSON, FUTO_WORDS, GBOARD_TEXT, GBOARD_WORDS, futo_backup, zipped
from keytune.pretraining.block_list import BlockList
from keytune.sources.word_lists.dictionary import MAX_BYTES, entries_in, read_list
from keytune.starter import STARTERS
from paths import CASES

PHRASES = ["oh, my god", "Zara", "well, damn"]
GBOARD_2 = (
    "# Gboard Dictionary version:2\n# Gboard Dictionary format:shortcut\tword\tlanguage_tag\tpos_tag\n"
    "sys\tsee you soon\ten-GB\t\n# From OS\n\tQuorndon\t\t\nlost\t\ten-GB\t\nbr\tbrolly\ten\tnoun\n"
)


def read(content, name=""):
    return entries_in(io.BytesIO(content.encode() if isinstance(content, str) else content), name)


@pytest.mark.parametrize(
    "content",
    [
        GBOARD_TEXT,
        GBOARD_2,
        GBOARD_TEXT.replace("\n", "\r\n\r\n").encode("utf-16"),
        GBOARD_TEXT.replace("\n\t", "\n"),
        GBOARD_TEXT.partition("\n")[2],
        GBOARD_TEXT.replace("\t", ";"),
        f"My words\n\n{GBOARD_TEXT}",
        GBOARD_TEXT + GBOARD_TEXT.replace("en-GB", "de-DE"),
        zipped({"dictionary.txt": GBOARD_TEXT}, zipfile.ZIP_DEFLATED),
        zipped({"mine/Dictionary.txt": GBOARD_2, "__MACOSX/mine/._Dictionary.txt": b"\0", "note.txt": "hi"}),
    ],
    ids=range(10),
)
def test_gboards_export_gives_its_words_and_no_header_shortcut_or_language(content):
    assert read(content) == GBOARD_WORDS


@pytest.mark.parametrize(
    "content",
    [
        FUTO_JSON,
        json.dumps(json.loads(FUTO_JSON), indent=2).encode("utf-8-sig"),
        "\n".join(map(json.dumps, json.loads(FUTO_JSON))),
        json.dumps(FUTO_WORDS),
        futo_backup(),
        futo_backup(2 * MAX_BYTES),
    ],
    ids=range(6),
)
def test_futos_dictionary_gives_its_words(content):
    assert read(content) == FUTO_WORDS


def test_futos_words_come_in_the_order_that_its_model_gets():
    entries = [("rare", 1), ("oh, my\ngod", 250), ("half\ud83d", 250), ("top", 255)]
    items = [{"word": word, "frequency": frequency, "shortcut": "sc"} for word, frequency in entries]
    assert read(json.dumps(items)) == ["top", "oh, my god", "half", "rare"]


@pytest.mark.parametrize("dictionary", [FUTO_JSON, "[]", None])
def test_no_other_file_of_a_backup_is_opened(monkeypatch, dictionary):
    backup, opened, real = futo_backup(dictionary=dictionary), [], zipfile.ZipFile.open
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda z, i: opened.append(i.filename) or real(z, i))
    with suppress(keytune.InputError):
        read(backup)
    assert opened == (["userdictionary.json"] if dictionary else [])


@pytest.mark.parametrize(
    ("content", "name", "entries"),
    [
        ("oh, my god\nZara\nwell, damn\n", "", PHRASES),
        ("oh, my god", "", ["oh, my god"]),
        ("# rude\n oh,  my god \n\nZara\t\nZara\n\twell, damn", "", PHRASES),
        ('"oh, my god"\nZara\n"well, damn"\n', "a.csv", PHRASES),
        ('Word\n"oh, my god"\nZara\n"well, damn"\n', "a.csv", PHRASES),
        ('"oh, my god",\nZara,\n,\n"well, damn",\n', "", PHRASES),
        ("Mine;\n;\nshortcut;Word\nomg;oh, my god\n;Zara\nwd;well, damn\n", "", PHRASES),
        ('"oh, my god", Zara, "well, damn"', "typed.csv", PHRASES),
        ("Zara; New York", "typed.csv", ["Zara", "New York"]),
        ('"well, well, well"', "", ["well, well, well"]),
        ("```txt\noh, my god\nZara\n;;\nwell, damn\n```", "", PHRASES),
        ("sep=;\noh, my god;\nZara;\nwell, damn;", "a.csv", PHRASES),
        ("word,shortcut,locale\nZara,za,en-GB\nbrolly,br,en-GB", "", ["Zara", "brolly"]),
        ("word\nRoute 66\nWindows 11", "a.txt", ["Route 66", "Windows 11"]),
        ("2024\nAC/DC\nand/or\nRoute 66", "", ["2024", "AC/DC", "and/or", "Route 66"]),
        ("1,000 thanks", "", ["1,000 thanks"]),
        ('#tbt\nword\n"open\n[sic]\n<3\n;)\nC#', "", ["#tbt", "word", '"open', "[sic]", "<3", ";)", "C#"]),
        ("# Gboard Dictionary version:1\n#1\tthe best, by far\ten-GB", "", ["the best, by far"]),
        ("# Gboard Dictionary version:1\n", "", []),
        ("", "", []),
    ],
)
def test_a_list_keeps_its_phrases_whole(content, name, entries):
    assert read(content, name) == entries


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (f"Zara\nbrolly\nchecksum_v1 = {'0f' * 16}", "Custom Dictionary.txt"),
        ("personal_ws-1.1 en 2 utf-8\nZara\nbrolly\n", ".aspell.en.pws"),
        ("OOoUserDict1\nlang: <none>\ntype: positive\ntitle: Mine\n---\nZara\nbrol=ly\n", "standard.dic"),
        ("#LID 1033\nZara\nbrolly\n", "CUSTOM.DIC"),
        ("2\nZara\nbrolly\n", ""),
        ("50\nZara/M\nbrolly/S\tpo:noun\n", ""),
        ("50\nZara/12,7\nbrolly po:noun\n", "en.dic"),
        ("Zara/M\nbrolly/SM\n", ""),
        ("dictionary=main:en,locale=en\n word=Zara,f=200\n  bigram=is,f=9\n word=brolly,f=100,flags=\n", ""),
        (" word=Zara,f=2\n word=im,f=0,not_a_word=true\n  shortcut=I'm,f=15\n word=brolly,f=1\n", ""),
        (" w=Zara;f=255;l=en\n w=brolly;f=255;l=null;s=br\n", ""),
        ("word\nZara\nbrolly\n", "words.txt"),
        ("- Zara\n- brolly\n", "words.md"),
        ("1. Zara\n2. brolly\n", ""),
        ("Wort\nZara\nbrolly\n", "words.csv"),
    ],
)
def test_headers_and_flags_are_no_words(content, name):
    untidy = f"\n{content}".replace("\n", "\r\n\r\n").encode("utf-16")
    assert read(content, name) == read(untidy, name) == ["Zara", "brolly"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Zara 200\nbrolly 100", "frequency list"),
        ("    200 Zara\n     10 brolly", "frequency list"),
        ("OOoUserDict1\nlang: <none>\ntype: negative\n---\nZara==Sarah", "wrong spellings"),
        ("personal_repl-1.1 en 0\nZara Sarah", "wrong spellings"),
        ("Zara, Quorndon, brolly", "commas may part words"),
        ("omw\tZara is coming\nbrb\tback soon", "several columns"),
        ("Zara,250,en-GB\nbrolly,250,en-GB", "several columns"),
        ("01/02/2025, 10:00 - Zara: hi\n01/02/2025, 10:01 - Ben: hi", "a chat or a log"),
        ('<?xml version="1.0"?>\n<plist>Zara</plist>', "XML"),
        ('[{"timestamp": 1, "text": "Zara"}]', "item 1 of its JSON"),
        ('[{"word": "Zara"}, {"word": null}]', "item 2 of its JSON"),
        (FUTO_JSON[:-9], "JSON is broken"),
        (b"GGUF\3\0\0\0" * 9, "not text"),
        (zipped({"chat.txt": "Zara"}), "zip file without"),
        (futo_backup()[:-30], "damaged"),
        (futo_backup().replace(b"snicket", b"snacket"), "damaged"),
        ("Zara\n" * 200_001, "over 200,000 lines"),
        (bytes(MAX_BYTES + 1), "limit of 4 MiB"),
        (zipped({"dictionary.txt": bytes(MAX_BYTES + 1)}, zipfile.ZIP_DEFLATED), "limit of 4 MiB"),
    ],
    ids=range(19),
)
def test_what_is_no_list_is_refused_without_quoting_it(tmp_path, content, cause):
    (path := tmp_path / "words").write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(keytune.InputError, match=f"^Cannot read the dictionary .*{cause}") as refusal:
        keytune.read_dictionary(path)
    assert "Zara" not in str(refusal.value)


def test_a_damaged_zip_gives_its_words_or_a_refusal():
    rng, whole = random.Random(0), zipped({"dictionary.txt": GBOARD_TEXT}, zipfile.ZIP_DEFLATED)
    for place in range(4, len(whole)):
        damaged = bytearray(whole)
        damaged[place] = rng.randrange(256)
        with suppress(keytune.InputError):
            assert read(damaged) == GBOARD_WORDS


def test_a_block_lists_phrases_block_only_as_phrases():
    entries = read_list(CASES / "block-list-commas.txt", "block list")
    assert entries == ["oh, my god", "well, damn"]
    block = BlockList([*entries, "what the heck?!"])
    blocked = ["Oh my God!", "and, oh, my god, it rained", "Well... damn", "what the heck is it"]
    kept = ["oh well", "my god", "damn", "oh my goodness", "as well", "heck"]
    assert [line for line in blocked + kept if block.blocks(line)] == blocked


@pytest.fixture(scope="module")
def predictor():
    """The first starter corrects nothing after a long glossary."""
    with keytune.Predictor(STARTERS["starter-2"], threads=1) as loaded:
        yield loaded


MANY = [f"word{number}" for number in range(300)]


@pytest.mark.parametrize("distinct", [False, True])
@pytest.mark.parametrize(
    ("typed", "entry", "first"), [("teh", "teh", "teh"), ("teh", "Teh", "Teh"), ("yuo", "Yu'o", "Yu'o")]
)
def test_the_space_bar_leaves_a_word_that_is_past_the_glossarys_end(predictor, typed, entry, first, distinct):
    def suggestions(*entries):
        return predictor.predict("I like", typed=typed, dictionary=[*MANY, *entries], distinct=distinct)

    without, found = suggestions(f"{entry}x"), suggestions(entry)
    assert without[0].autocorrects
    assert [each.word for each in found[:2]] == [first, without[0].word]
    assert len(found) <= 3
    assert not any(each.autocorrects for each in found)


def test_the_terminal_says_that_the_space_bar_leaves_a_name():
    def printed(*flags):
        return invoke("predict", "I talked to", "--typed", "Zara", "--threads=1", "--model=starter-2", *flags)

    assert "The space bar would" in printed().stderr
    result = printed("--dictionary", CASES / "dictionary-names-1.txt")
    assert (result.stdout.split()[1], result.stderr) == ("Zara", "")
