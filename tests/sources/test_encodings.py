"""A file's encoding is told wherever in it the telling letters are."""

import bz2
import gzip
import lzma
import tracemalloc

import pytest

from exported import parse, texts
from keytune import InputError
from keytune.sources.corpora.streaming import lines_in
from keytune.sources.decoding import encoding_of, free_encoding_tables

ENGLISH = ["see you at eight", "shall we get soup later", "I can bring the ladder, if it stops raining"]
RUSSIAN = ["привет, как дела", "буду дома в шесть вечера", "купи, пожалуйста, хлеба"]
GERMAN = ["Grüße aus Köln, schön war es", "wir müssen früh los, die Straße ist voll"]
JAPANESE = ["今日は少し遅くなります", "駅で待っています"]
SAMPLES = {
    "cp1251": RUSSIAN,
    "koi8-r": RUSSIAN,
    "cp1252": ["it\N{RIGHT SINGLE QUOTATION MARK}s £5 at the café"],
    "mac-roman": GERMAN,
    "cp1250": ["přijdu v šest, ještě něco koupím", "děkuju, těším se na zítřek"],
    "cp1253": ["θα έρθω λίγο αργότερα", "τα λέμε το βράδυ"],
    "cp932": JAPANESE,
    "cp949": ["오늘 저녁에 조금 늦을 것 같아", "역에서 기다릴게"],
    "gb18030": ["我今天晚上会晚一点到", "我们在车站见面吧"],
    "utf-8": RUSSIAN,
    "utf-16": JAPANESE,
    "utf-16-le": RUSSIAN,
    "utf-16-be": GERMAN,
}


@pytest.mark.parametrize("encoding", SAMPLES)
@pytest.mark.parametrize("repeats", [0, 60, 300, 4000])
def test_letters_that_come_after_any_amount_of_english_tell_the_encoding(encoding, repeats, tmp_path):
    lines = ENGLISH * repeats + SAMPLES[encoding]
    (path := tmp_path / "messages.txt").write_bytes("\r\n".join(lines).encode(encoding))
    assert texts(path.read_bytes()) == [*lines_in(path)] == lines


@pytest.mark.parametrize("encoding", SAMPLES)
def test_letters_that_are_far_apart_tell_the_encoding(encoding):
    lines = [line for rare in SAMPLES[encoding] for line in (*ENGLISH * 300, rare)] + ENGLISH
    assert texts("\n".join(lines).encode(encoding)) == lines


@pytest.mark.parametrize("length", range(40, 48))
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_utf16_whose_bytes_look_like_a_run_of_ascii_stays_in_step(length, encoding):
    lines = [*ENGLISH * 9, "да" * length + " 😀", *RUSSIAN]
    assert texts("\n".join(lines).encode(encoding)) == lines


def test_a_streamed_file_whose_code_page_shows_only_after_its_head_is_refused(tmp_path):
    lines = ENGLISH * 15_000 + RUSSIAN
    (path := tmp_path / "corpus.txt").write_bytes("\n".join(lines).encode("cp1251"))
    assert texts(path.read_bytes())[-3:] == RUSSIAN
    with pytest.raises(InputError, match="Save it as UTF-8"):
        [*lines_in(path)]


def test_a_curly_apostrophe_alone_is_windows_own():
    lines = ["see you at eight", "that\u2019s fine", "I can\u2019t come"] * 20
    assert texts("\r\n".join(lines).encode("cp1252")) == lines


def test_windows_punctuation_may_come_long_after_the_first_accents():
    lines = [*(line + " ok" * 30 for line in GERMAN * 1000), "5 € für „Brot“"]
    assert texts("\n".join(lines).encode("cp1252")) == lines


@pytest.mark.parametrize("line", ["call +AGEAYgBj- now", "ok ~{so~} fine", "BZh ok", "MZ said hi"])
def test_ascii_is_not_taken_for_a_rare_encoding_or_a_binary_file(line):
    assert texts(line) == [line]


def test_colour_codes_and_an_old_editors_last_byte_are_left_out():
    assert texts(b"\x1b[31msee you\x1b[0m\nat eight\x1a") == ["see you", "at eight"]


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_messages_are_refused_as_such(pack):
    with pytest.raises(InputError, match="compressed, unpack it"):
        parse(pack("\n".join(ENGLISH).encode()))


def test_a_long_utf8_file_with_a_code_page_at_its_end_is_refused():
    with pytest.raises(InputError, match="Save it as UTF-8"):
        parse("\n".join(RUSSIAN * 3000).encode() + "\nschön".encode("cp1252"))


def test_the_detectors_tables_can_be_freed_and_come_back():
    data = "\n".join(RUSSIAN).encode("cp1251")
    before = encoding_of(data)
    free_encoding_tables()
    tracemalloc.start()
    try:
        assert encoding_of(data) == before
        loaded, _ = tracemalloc.get_traced_memory()
        free_encoding_tables()
        assert tracemalloc.get_traced_memory()[0] < loaded / 4
    finally:
        tracemalloc.stop()
    assert loaded > 10 << 20
