"""A file's encoding is told from its start, and a file that goes on in another is refused."""

import bz2
import gzip
import lzma

import pytest

from exported import parse, texts
from keytune import InputError
from keytune.sources.corpora.streaming import lines_in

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
@pytest.mark.parametrize("repeats", [0, 5])
def test_a_files_letters_tell_its_encoding(encoding, repeats, tmp_path):
    lines = ENGLISH * repeats + SAMPLES[encoding]
    (path := tmp_path / "messages.txt").write_bytes("\r\n".join(lines).encode(encoding))
    assert texts(path.read_bytes()) == [*lines_in(path)] == lines


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_unicode_and_western_windows_text_may_have_its_letters_far_apart(encoding):
    lines = [line for rare in SAMPLES[encoding] for line in (*ENGLISH * 300, rare)] + ENGLISH
    assert texts("\n".join(lines).encode(encoding)) == lines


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


@pytest.mark.parametrize("encoding", ["cp1251", "cp1252"])
def test_a_code_page_that_shows_only_after_the_start_is_refused(encoding, tmp_path):
    lines = [" ".join(ENGLISH)] * 2500 + SAMPLES[encoding]
    (path := tmp_path / "corpus.txt").write_bytes("\n".join(lines).encode(encoding))
    with pytest.raises(InputError, match="Save it as UTF-8"):
        parse(path.read_bytes())
    with pytest.raises(InputError, match="Save it as UTF-8"):
        [*lines_in(path)]


def test_a_long_utf8_file_with_a_code_page_at_its_end_is_refused():
    with pytest.raises(InputError, match="Save it as UTF-8"):
        parse("\n".join(RUSSIAN * 3000).encode() + "\nschön".encode("cp1252"))
