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
from keytune import InputError
from keytune.sources import corpus_records
from keytune.sources.streaming import lines_in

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
    path, text = tmp_path / f"c{suffix}", "\n".join(LINES).encode()
    data = parquet(path, text=LINES).read_bytes() if suffix == ".parquet" else PACKERS[suffix](text)
    damaged = {
        "cut": data[: len(data) // 2],
        "overwritten": data[:4] + b"\xff" * 60 + data[64:],
        "plain": text,
    }
    with pytest.raises(InputError, match=f"c{suffix}: it is damaged"):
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
        (gzip.compress(b"private"), "its name does not say so"),
    ],
    ids=range(9),
)
def test_bad_json_lines_are_named_without_their_text(tmp_path, monkeypatch, content, complaint):
    monkeypatch.setattr(corpus_records, "LONGEST_RECORD", 5000)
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
