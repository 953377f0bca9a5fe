"""Data sets whose columns have their author's own names, Parquet, and folders with splits."""

import csv
import datetime
import io
import json
import shutil
import sys
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

import keytune
from chats import chat_model, made_up_chats, said, write_lines
from commands import invoke
from keytune import Conversation, Example
from keytune.sources import limits
from tool_chats import TOOLS, tool_chat

ROWS = [
    {
        "id": 1,
        "Ticket text": "The tap drips, badly; café",
        "Team": "plumber",
        "Notes": "It has done so for weeks.",
    },
    {"id": 2, "Ticket text": 'No "light"\nat all', "Team": "electrician", "Notes": "They were told to wait."},
]
CHATS = [Conversation(said(row["Ticket text"], row["Team"])) for row in ROWS]
FIELDS = {"prompt_field": "ticket_text", "answer_field": "team"}


def as_csv(rows, separator=",", title=""):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([rows[0], *(row.values() for row in rows)])
    return (title + file.getvalue()).encode()


def as_parquet(rows):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file)
    return file.getvalue()


FORMATS = {
    "set.csv": as_csv,
    "untidy.csv": lambda rows: as_csv(rows, ";", "\ufeffOur tickets;;;\n\n").decode().encode("utf-16"),
    "set.tsv": lambda rows: as_csv(rows, "\t"),
    "set.jsonl": lambda rows: "\n".join(map(json.dumps, rows)).encode(),
    "set.json": lambda rows: json.dumps({"data": rows}).encode(),
    "set.parquet": as_parquet,
}


def read(data, name=None, **options):
    return keytune.parse_examples(data, name=name, chats=True, **options)


@pytest.mark.parametrize("name", FORMATS)
def test_named_fields_are_read_and_the_others_are_reported(name):
    for given in (name, None):
        parsed = read(FORMATS[name](ROWS), given, **FIELDS)
        assert (parsed.examples, parsed.files[0].unused_fields) == (CHATS, ["id", "Notes"])


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    ("names", "options"),
    [
        (("Ticket", "Team"), {}),
        (("Ticket", "Team"), {"prompt_field": "ticket", "answer_field": "trade"}),
        (("Ticket", "Team"), {"prompt_field": "ticket"}),
        (("question", "sql"), {}),
        (("text", "label"), {}),
    ],
    ids=str,
)
def test_the_error_for_unknown_fields_names_them_and_the_flags(name, names, options):
    rows = [
        dict(zip(names, (f"it is private, {number}.", f"private {number}"), strict=True))
        for number in range(3)
    ]
    with pytest.raises(
        keytune.InputError, match=f"`{names[0]}`, `{names[1]}`.*--prompt-field and --answer-field"
    ) as raised:
        read(FORMATS[name](rows), name, **options)
    assert "private" not in str(raised.value)


def test_an_empty_file_has_no_examples():
    assert read(b"\n", "valid.jsonl", **FIELDS).examples == []


def test_one_field_may_have_a_usual_name_and_several_make_one_prompt():
    data = as_csv([{"question": "a", "table": "b", "label": 0, "system": "s"}])
    assert read(data, answer_field="label").examples == [Conversation([("system", "s"), *said("a", "0")])]
    assert read(data, prompt_field=["table", "question"], answer_field="system").examples == [
        Conversation(said("b\n\na", "s"))
    ]


def test_a_row_that_is_blank_or_unwanted_is_counted_and_a_class_of_0_is_neither():
    rows = [("a", "b", 0), ("", "b", 1), ("a", "", 1), ("a", "c", "FALSE")]
    parsed = read(
        as_csv([dict(zip(("x", "y", "label"), row, strict=True)) for row in rows]),
        prompt_field="x",
        answer_field="y",
    )
    assert (parsed.examples, parsed.files[0].untyped) == ([Conversation(said("a", "b"))], 3)


def test_parquet_has_what_json_has_without_the_nulls_that_it_adds():
    other = {
        "type": "function",
        "function": {"name": "clock", "parameters": {"properties": {"zone": {"type": "string"}}}},
    }
    records = [{"messages": tool_chat(), "tools": TOOLS}, {"messages": said("a", "b"), "tools": [other]}]
    dated = [record | {"created_at": datetime.date(2025, 1, 1), "source": float("nan")} for record in records]
    assert read(as_parquet(dated)).examples == [
        Conversation(each["messages"], tools=each["tools"]) for each in records
    ]
    assert keytune.parse_examples(as_parquet([{"text": b"mine"}])).examples == [Example("mine")]


def test_a_picture_in_parquet_is_refused_unless_other_columns_are_named():
    data = as_parquet([{"question": "a", "answer": "b", "image": b"\x89PNG\xff"}])
    assert read(data, prompt_field="question").examples == [Conversation(said("a", "b"))]
    with pytest.raises(keytune.InputError, match=r"Only text.*`image`"):
        read(data)
    with pytest.raises(keytune.InputError, match="must be a string"):
        read(data, prompt_field="image")


def test_parquet_that_is_damaged_too_large_or_without_its_extra_is_refused(monkeypatch):
    data = as_parquet([{"question": "a" * 2000, "answer": "b"}] * 1000)
    with pytest.raises(keytune.InputError, match="damaged"):
        read(data[:-20])
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1 << 20)
    with pytest.raises(keytune.InputError, match="unpacks to over the limit of 1 MiB"):
        read(data)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(keytune.InputError, match=r"keytune\[parquet\]"):
        read(data)


def folder_of(tmp_path, *names):
    """Each file's one answer is its name."""
    for name in names:
        path = tmp_path / "set" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write = as_parquet if name.endswith(".parquet") else FORMATS["set.jsonl"]
        path.write_bytes(write([{"prompt": "a", "completion": name}]))
    return tmp_path / "set"


def answers(folder, **options):
    return [chat.turns[1].content for chat in keytune.read_examples(folder, chats=True, **options)]


@pytest.mark.parametrize(
    "splits",
    [
        {"train": ["train.jsonl"], "valid": ["Valid.JSONL"], "test": ["test.jsonl"]},
        {
            "train": [f"data/train-0000{number}-of-00002.parquet" for number in range(2)],
            "valid": ["data/validation-00000-of-00001-9f3a.parquet"],
            "test": ["data/test-00000-of-00001.parquet"],
        },
    ],
    ids=["mlx-lm", "hub"],
)
def test_a_folder_gives_one_split_and_tells_of_other_data(tmp_path, splits):
    folder = folder_of(
        tmp_path, "README.md", "more.jsonl", *(name for names in splits.values() for name in names)
    )
    assert {split: answers(folder, split=split) for split in splits} == splits
    assert [file.name for file in keytune.read_files([folder], chats=True).files if file.problem] == [
        str(folder / "more.jsonl")
    ]


def test_a_zip_file_gives_one_split_too(tmp_path):
    folder = folder_of(tmp_path, "train.jsonl", "valid.jsonl", "test.jsonl")
    packed = Path(shutil.make_archive(tmp_path / "packed", "zip", folder))
    assert (answers(packed), answers(packed, split="test")) == (["train.jsonl"], ["test.jsonl"])
    assert len(keytune.parse_examples(packed.read_bytes(), chats=True).examples) == 1


def test_a_folder_without_the_split_never_gives_another(tmp_path):
    folder = folder_of(tmp_path, "test.jsonl")
    with pytest.raises(keytune.InputError, match="no `train` file"):
        answers(folder)
    assert answers(folder_of(tmp_path, "mine.jsonl")) == ["mine.jsonl"]
    with pytest.raises(keytune.InputError, match="no `valid` file"):
        answers(folder, split="valid")


@pytest.mark.slow
def test_the_commands_take_a_folder_with_its_own_columns(tmp_path, out):
    base = chat_model(tmp_path)[0]
    rows = [{"ask": chat["messages"][0]["content"], "say": "yes", "id": 1} for chat in made_up_chats(70)]
    (folder := tmp_path / "set").mkdir()
    write_lines(folder / "train.jsonl", rows[:40])
    (folder / "valid.csv").write_bytes(as_csv(rows[40:]))
    (folder / "test.parquet").write_text("This cannot be read.")
    fields = ["--prompt-field=ask", "--answer-field=say"]

    assert "`ask`, `say`" in invoke("read", folder, "--model", base).stderr
    assert "for a chat model" in invoke("read", folder, *fields).stderr
    assert "40 examples. Fields not read: id." in " ".join(
        invoke("read", folder, "--model", base, *fields).stdout.split()
    )
    options = "--threads=1", "--steps=20", "--replay=0"  # a random model has no general answers to keep
    tuned = invoke("tune", folder, "--model", base, "-o", out, *options, *fields)
    assert (tuned.returncode, "valid.csv" in tuned.stdout, "test" in tuned.stderr) == (0, True, False)

    (folder / "test.parquet").write_bytes(as_parquet(rows[:7]))
    assert json.loads(invoke("eval", out, folder, "--json", *fields).stdout)["examples"] == 7


@pytest.mark.slow
def test_the_service_imports_named_fields(server, tmp_path):
    model = server.owner.post("/v1/models", content=chat_model(tmp_path)[0].read_bytes()).json()["id"]
    session = server.session(model=model)
    assert session.post("/imports", content=as_parquet(ROWS), params=FIELDS).json()["added"] == 2
    assert [each["text"] for each in session.get("/examples").json()["examples"]] == [
        chat.text for chat in CHATS[::-1]
    ]
    assert server.session().post("/imports", content=as_csv(ROWS), params=FIELDS).status_code == 422
