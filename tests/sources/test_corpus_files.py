"""The forms that a corpus comes in, each written by its own library."""

import bz2
import gzip
import json
import lzma
import random
import sys
import tarfile
import tracemalloc

import pyarrow
import pyarrow.parquet
import pytest

from factory import MESSAGES
from keytune import InputError, pretrain
from keytune.sources.corpora import record_texts
from keytune.sources.corpora.streaming import lines_in
from paths import EXPORTS

LINES = ["schöne Grüße aus Köln", 'she said "no"', *(" ".join(line.split()) for line in MESSAGES)]
PACKERS = {
    "": bytes,
    ".gz": gzip.compress,
    ".BZ2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pyarrow.compress(data, "zstd", asbytes=True),
}


def written(path, data):
    path.write_bytes(data)
    return path


def as_json_lines(records):
    return "\n".join(map(json.dumps, records)).encode()


def parquet(path, **columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), path)
    return path


@pytest.mark.parametrize("suffix", PACKERS)
@pytest.mark.parametrize("kind", [".txt", ".jsonl", ".data"])
def test_compressed_text_and_json_lines_read_as_the_plain_text(tmp_path, kind, suffix):
    records = ({"id": number, "text": line} for number, line in enumerate(LINES))
    data = "\r\n".join(LINES).encode("utf-16") if kind == ".txt" else as_json_lines(records)
    packed = PACKERS[suffix](data[:1000]) + PACKERS[suffix](data[1000:])  # as parallel packers write it
    assert [*lines_in(written(tmp_path / f"corpus{kind}{suffix}", packed))] == LINES


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_compressed_file_is_read_whatever_its_name(tmp_path, suffix):
    assert [*lines_in(written(tmp_path / "corpus.txt", PACKERS[suffix]("\n".join(LINES).encode())))] == LINES


def test_a_record_gives_each_line_of_its_text(tmp_path):
    records = [{"id": 1}, {"Content": "one\r\n\ntwo"}, {"text": None}, "three", {"text": 4, "body": "no"}]
    path = written(tmp_path / "c.jsonl", b"\xef\xbb\xbf\n" + as_json_lines(records) + b"\n\n")
    assert [*lines_in(path)] == ["one", "two", "three", "4"]
    assert [*lines_in(path, "body")] == ["three", "no"]


def test_parquet_gives_its_column_of_text(tmp_path):
    others = [b"x"] * (len(LINES) + 1)
    path = parquet(tmp_path / "c.parquet", other=others, sentence=[None, *LINES])
    assert ([*lines_in(path)], {*lines_in(path, "other")}) == (LINES, {"x"})


@pytest.mark.parametrize("suffix", [".gz", ".BZ2", ".xz", ".zst", ".parquet"])
@pytest.mark.parametrize("damage", ["cut", "overwritten", "plain"])
def test_a_damaged_file_is_named(tmp_path, suffix, damage):
    path, text = tmp_path / f"c{suffix.lower()}", "\n".join(LINES).encode()
    data = parquet(path, text=LINES).read_bytes() if suffix == ".parquet" else PACKERS[suffix](text)
    damaged = {
        "cut": data[: len(data) // 2],
        "overwritten": data[:4] + b"\xff" * 60 + data[64:],
        "plain": text,
    }
    with pytest.raises(InputError, match=f"{path.name}: it is damaged"):
        [*lines_in(written(path, damaged[damage]))]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b'{"title": "private"}', "no field `text`.*--field"),
        (b'{"title": "private"}\n' * 1000 + b"never reached", "no field `text`"),
        (b'{"body": "private", "content": "b"}', "both `body` and `content`"),
        (b'{"text": ["private"]}', "line 1 is not a string"),
        (b'{"text": "a"}\n\n{"text": "private', "broken at line 3"),
        (b'[{"text": "private"}]', "line 1 is a list"),
        (b'{"text": "' + b"private " * 1000 + b'"}', "line 1 has over 5,000 characters"),
        (b'{"text": ' + b"[" * 4000, "broken at line 1"),
        (b"PAR1\x15private", "its name does not say so"),
    ],
    ids=range(9),
)
def test_bad_json_lines_are_named_without_their_text(tmp_path, monkeypatch, content, complaint):
    monkeypatch.setattr(record_texts, "LONGEST_RECORD", 5000)
    with pytest.raises(InputError, match=complaint) as caught:
        [*lines_in(written(tmp_path / "c.jsonl", content))]
    assert "private" not in str(caught.value).rpartition("c.jsonl")[2]


def test_parquet_without_text_or_without_the_extra_is_refused(tmp_path, monkeypatch):
    path = parquet(tmp_path / "c.parquet", title=["a"], count=[1])
    for field, complaint in ((None, "no column `text`"), ("x", "no column `x`"), ("count", "not of strings")):
        with pytest.raises(InputError, match=complaint):
            [*lines_in(path, field)]
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"pip install 'keytune\[parquet\]'"):
        [*lines_in(path)]


FAR_DATE = pyarrow.array([1 << 55], pyarrow.timestamp("ms"))
NOT_TEXT = {
    "far timestamp": FAR_DATE,
    "nanoseconds": pyarrow.array([1], pyarrow.timestamp("ns")),
    "unknown zone": pyarrow.array([1], pyarrow.timestamp("ms", "Nowhere/Atlantis")),
    "far date": pyarrow.array([2**31 - 1], pyarrow.date32()),
    "long duration": pyarrow.array([1 << 62], pyarrow.duration("s")),
    "list": pyarrow.ListArray.from_arrays([0, 1], FAR_DATE),
    "struct": pyarrow.StructArray.from_arrays([FAR_DATE, FAR_DATE], ["a", "a"]),
    "dictionary": FAR_DATE.dictionary_encode(),
    "uuid": pyarrow.array([b"0123456789abcdef"], pyarrow.uuid()),
}


@pytest.mark.parametrize("kind", NOT_TEXT)
def test_a_parquet_column_of_another_type_is_refused_only_if_it_is_to_be_read(tmp_path, kind):
    path = parquet(tmp_path / "c.parquet", text=NOT_TEXT[kind], other=["hello"])
    with pytest.raises(InputError, match=r"column `text` is not of strings\. Name another with --field"):
        [*lines_in(path)]
    assert [*lines_in(path, "other")] == ["hello"]


@pytest.mark.parametrize(
    "kind",
    [
        pyarrow.large_string(),
        pyarrow.large_binary(),
        pyarrow.binary(5),
        pyarrow.dictionary(pyarrow.int8(), pyarrow.string()),
    ],
    ids=str,
)
def test_each_of_parquets_types_of_text_is_read(tmp_path, kind):
    assert [*lines_in(parquet(tmp_path / "c.parquet", text=pyarrow.array(["hello", None], kind)))] == [
        "hello"
    ]


def test_parquet_that_is_not_utf8_or_has_its_column_twice_is_refused(tmp_path):
    latin = pyarrow.array(["Grüße".encode("latin-1")])
    for column in (latin, latin.view(pyarrow.string())):
        with pytest.raises(InputError, match="its text is not UTF-8"):
            [*lines_in(parquet(tmp_path / "c.parquet", text=column))]
    pyarrow.parquet.write_table(pyarrow.table([["a"], FAR_DATE], ["text", "text"]), tmp_path / "c.parquet")
    with pytest.raises(InputError, match="several columns `text`"):
        [*lines_in(tmp_path / "c.parquet", "text")]


def test_a_tar_is_not_read_as_text(tmp_path):
    with tarfile.open(tmp_path / "c.tar.gz", "w:gz") as archive:
        archive.add(written(tmp_path / "text", b"hello"), "text")
    with pytest.raises(InputError, match="it is an archive"):
        [*lines_in(tmp_path / "c.tar.gz")]


SAID = [("Anna" if number % 3 else "Ben", f"private {number}") for number in range(30)]
TELEGRAM = [{"type": "message", "from": name, "text": text} for name, text in SAID]


def laid_out(layout):
    return "\n".join(layout.format(*message) for message in SAID).encode()


CHATS = {
    "android.txt": (laid_out("24/12/2025, 18:30 - {}: {}"), r"chat export \(whatsapp"),
    "utf-16.txt": (laid_out("[24.12.25, 18:30:05] {}: {}").decode().encode("utf-16"), "whatsapp"),
    "packed.txt.gz": (gzip.compress(laid_out("24/12/2025, 18:30 - {}: {}")), "whatsapp"),
    "wrapped.jsonl": (laid_out('{{"text": "24/12/2025, 18:30 - {}: {}"}}'), "whatsapp"),
    "copied.txt": (laid_out("{}, [14.03.2025 09:00]\n{}"), "telegram"),
    "lines.jsonl": (as_json_lines(TELEGRAM), "telegram"),
    "result.json": (json.dumps({"messages": TELEGRAM}, indent=1).encode(), "telegram"),
    "long.json": (json.dumps({"chats": {"list": [{"messages": TELEGRAM * 1000}]}}).encode(), "telegram"),
    "sms.xml": (b'<?xml version="1.0"?><smses count="1"><sms body="private"/></smses>', r"export \(sms"),
    "irc.log": (laid_out("[18:30] <{}> {}"), "many lines have a time"),
    "rows.csv": (laid_out("2025-12-24 18:30,{},{}"), "many lines have a time"),
    "table.csv": (b"Written by;Message\n" + laid_out("{};{}"), "it is a table"),
    "table.txt": (b"Who\tWhat\n" + laid_out("{}\t{}"), "it is a table"),
    "swedish.csv": ("Avsändare,Meddelande\n".encode() + laid_out("{},{}"), "it is a table"),
    "swedish.txt": ("Mina\n\nMeddelande;Avsändare\n".encode() + laid_out('"{1}";{0}'), "it is a table"),
    "headless.tsv": (laid_out("{}\t{}"), "it is a table"),
    "scores.log": (laid_out("[18:30] <{}> 2:1 {}"), "many lines have a time"),
    "posts.jsonl": (laid_out('{{"author": "{}", "date": "2025-12-24 18:30", "text": "{}"}}'), "`author`"),
    "mail.txt": (laid_out("From: {}\nSubject: {}\n\nhello"), "like mail"),
    "senders.jsonl": (laid_out('{{"sender": "{}", "title": "Us", "text": "{}"}}'), "senders in `sender`"),
    "authors.jsonl": (laid_out('{{"author": {{"name": "{}"}}, "content": "{}"}}'), "senders in `author`"),
    "marks.jsonl": (laid_out('{{"type": "received", "text": "{1}"}}'), "sent and received"),
}


@pytest.mark.parametrize("name", CHATS)
def test_a_chat_is_no_corpus(tmp_path, name):
    content, cause = CHATS[name]
    with pytest.raises(InputError, match=cause) as caught:
        next(lines_in(written(tmp_path / name, content)))
    assert "private" not in str(caught.value).rpartition(name)[2]


@pytest.mark.parametrize(
    "app", ["discord-notices-1.json", "meta-notices-1.json", "slack-1.json", "signal-1.md"]
)
def test_pretraining_sends_an_export_to_tune(app, out):
    with pytest.raises(InputError, match=r"it is a chat export.*`keytune tune`"):
        pretrain([EXPORTS / app], output=out, language="en")


def test_parquet_with_senders_is_no_corpus_but_articles_are(tmp_path):
    names, texts = map(list, zip(*SAID, strict=True))
    with pytest.raises(InputError, match="senders in `user`"):
        next(lines_in(parquet(tmp_path / "c.parquet", user=names, text=texts)))
    assert [*lines_in(parquet(tmp_path / "c.parquet", user=names, title=texts, text=texts))] == texts


@pytest.mark.parametrize(
    "layout",
    [
        "{}: {}",
        '"{1}," said {0}.',
        "> {1}",
        "{}\t{}",
        '{{"author": "{}", "date": "1819-05-01", "text": "{}"}}',
        '{{"title": "A", "url": "a", "timestamp": "2025-12-24T18:30:00Z", "author": "{}", "text": "{}"}}',
        '{{"author": "{0} {1}", "created": 1766601000, "body": "{1}"}}',
        '{{"source": "{0}", "genre": "{0}", "label": 1, "text": "{1}"}}',
    ],
)
def test_plays_dialogue_and_articles_are_corpora(tmp_path, layout):
    found = [*lines_in(written(tmp_path / "corpus", laid_out(layout)))]
    assert all(text in line for (_, text), line in zip(SAID, found, strict=True))


@pytest.mark.parametrize("layout", ["[Genesis {}:{}] {}", "{}:{} God said: {}", "{2:.9} (Psalm {0}:{1})"])
def test_numbered_verses_are_no_log(tmp_path, layout):
    lines = [layout.format(chapter, verse, "And it was so.") for chapter in (1, 2) for verse in range(1, 40)]
    assert [*lines_in(written(tmp_path / "verses.txt", "\n".join(lines).encode()))] == lines


def test_a_books_front_matter_is_no_mail(tmp_path):
    lines = ["Title: Whales", "Author: Anon", "Date: 1851", "Subject: the sea", "Version:1", *LINES]
    assert [*lines_in(written(tmp_path / "book.txt", "\n".join(lines).encode()))] == lines


def test_naming_the_field_says_that_records_are_a_corpus_unless_they_are_an_apps(tmp_path):
    names, texts = map(list, zip(*SAID, strict=True))
    times = pyarrow.array([2**60] * len(names), pyarrow.timestamp("ms"))
    for path in (
        written(tmp_path / "c.jsonl", laid_out('{{"username": "{}", "text": "{}"}}')),
        parquet(tmp_path / "c.parquet", author=names, timestamp=times, text=texts),
    ):
        with pytest.raises(InputError, match="If it is a corpus, name its field of text with --field"):
            next(lines_in(path))
        assert [*lines_in(path, "text")] == texts
    with pytest.raises(InputError, match="telegram"):
        next(lines_in(written(tmp_path / "t.jsonl", as_json_lines(TELEGRAM)), "text"))


def test_an_article_may_start_with_its_date(tmp_path):
    lines = ["24/12/2025, 18:30 - Berlin: snow at last", *LINES]
    assert [*lines_in(written(tmp_path / "news.txt", "\n".join(lines).encode()))] == lines


@pytest.mark.slow
def test_a_large_file_is_not_held_whole(tmp_path):
    rng = random.Random(0)
    texts = [rng.randbytes(450).hex() for _ in range(40_000)]  # 36 MB, in one row group
    table = parquet(tmp_path / "c.parquet", text=texts)
    before = pyarrow.total_allocated_bytes()
    assert max(pyarrow.total_allocated_bytes() for _ in lines_in(table)) - before < 12e6

    packed = written(tmp_path / "c.jsonl.zst", PACKERS[".zst"](as_json_lines(texts)))
    next(lines_in(packed))  # for what is loaded once
    tracemalloc.start()
    count = sum(1 for _ in lines_in(packed))
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, most < 12e6) == (len(texts), True)
