"""From plain text to a keyboard model, as SentencePiece, the gguf package and llama.cpp read it."""

import json
import random
import re
import threading
import tracemalloc
from collections import Counter

import gguf
import numpy as np
import pytest
import sentencepiece

import keytune
from commands import invoke
from factory import MESSAGES
from keytune.data.layout import keys_of
from keytune.data.privacy import Screen
from keytune.pretraining import job, text, work_dir
from keytune.pretraining.blank import SIZES
from keytune.sources import streaming
from keytune.training.clock import Clock
from references import Stored, TorchLlama, llama_cpp_logits, relative_error

TINY = {"language": "de", "size": "tiny", "vocabulary": 700}
QUICK = {"steps": 6, "batch": 2, "context": 32}
PHRASES = ["schöne grüße aus köln", "viele äpfel und birnen", "bis morgen früh dann", "danke für deine hilfe"]
CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопярстувшжыз")
KANA = {ord("a") + i: 0x3042 + 2 * i for i in range(26)} | {ord(" "): None}


def made_up(count, seed=0):
    """Halves of two messages, and then a phrase that can be learned."""
    rng = random.Random(seed)
    pairs = ([line.split() for line in rng.sample(MESSAGES, 2)] for _ in range(count))
    return [" ".join([*a[:2], *b[-2:], rng.choice(PHRASES)]) for a, b in pairs]


def saved(path, lines):
    path.write_text("\n".join(lines), "utf-8")
    return path


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("text") / "text.txt", [*made_up(3000), "my password is hunter2!x9"])


@pytest.fixture(scope="module")
def german(corpus):
    path, events = corpus.with_name("de.gguf"), []
    settings = {"steps": 220, "batch": 8, "lr": 0.01}
    return (
        path,
        keytune.pretrain(corpus, output=path, settings=settings, on_event=events.append, **TINY),
        events,
    )


@pytest.mark.slow
def test_it_keeps_every_rule_of_the_keyboards_format(german):
    path, report, _ = german
    stored = Stored(path)
    values, pieces = (
        stored.values,
        sentencepiece.SentencePieceProcessor(
            model_proto=bytes(stored.values["keyboardlm.ext_tokenizer_data"])
        ),
    )
    tokens = values["tokenizer.ggml.tokens"]
    assert tokens == pieces.id_to_piece([*range(len(pieces))])
    assert 562 <= len(set(tokens)) == len(tokens) == len(stored.weights["output.weight"])
    assert (pieces.pad_id(), pieces.bos_id(), pieces.eos_id(), pieces.unk_id()) == (0, 1, 2, 3)
    first = tokens.index("<CHAR_A>")
    assert "".join(token[6] for token in tokens[first : first + 26]) == "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    assert {"<0x0A>", "<XBU>", "<XBC>", "<XEC>", "▁"} <= set(tokens)
    assert [pieces.encode(f"{word} ", out_type=str)[-1][-1] for word in ("köln", "qzx")] == ["▁", "▁"]
    assert not any("▁" in token[:-1] for token in tokens)
    assert pieces.decode(pieces.encode("grüße 日本 ")).strip("▁ ").replace("▁", " ") == "grüße 日本"
    assert (values["keyboardlm.languages"], values["keyboardlm.ext_tokenizer_type"]) == (
        "de",
        "sentencepiece",
    )
    assert values["keyboardlm.features"] == Stored(keytune.FIRST_STARTER).values["keyboardlm.features"]
    assert (stored.types["keyboardlm.finetuning_count"], values["keyboardlm.finetuning_count"]) == (
        [gguf.GGUFValueType.UINT32],
        0,
    )
    assert re.fullmatch(
        r".{19}Z: Pretrained on 3000 lines \(\d+ tokens\), took .* minutes", values["keyboardlm.history"]
    )
    assert {kind.name for kind in stored.tensor_types.values()} == {"F32", "Q8_0", "Q6_K"}
    assert (report.keyboard_problems, report.left_out, report.notes) == ([], {"password": 1}, [])
    ids = [1, *pieces.encode("viele äpfel ")]
    assert relative_error(llama_cpp_logits(path, ids), TorchLlama(path).logits(ids).numpy()) < 0.03


@pytest.mark.slow
def test_it_predicts_corrects_accented_words_and_can_be_tuned(german, out):
    path, report, events = german
    assert "früh" in [suggestion.word for suggestion in keytune.predict("see you bis morgen", model=path)]
    assert keytune.predict("see you schöne", typed="grusse", model=path)[0].word == "grüße"
    held_out = [event.loss for event in events if event.type == "eval"]
    assert (len(held_out), held_out[-1]) == (10, report.figures["loss"].after)
    assert held_out[-1] < held_out[0] < report.figures["loss"].before
    assert keytune.inspect(path).run.job == "pretrain"
    tuned = keytune.tune(MESSAGES, model=path, output=out, settings={"steps": 10})
    assert tuned.accepted, tuned.reason
    assert len(keytune.inspect(out).history) == 2


def test_letters_with_no_plain_form_have_keys():
    assert [keys_of(word) for word in ("Łódź", "blåbær", "søn", "k\u0131z")] == [
        *map(keys_of, ("lodz", "blabar", "son", "kiz"))
    ]


def test_the_sizes_are_the_starters_and_the_official_ones():
    counts = {name: sum(map(np.prod, shape.tensors().values())) for name, shape in SIZES.items()}
    assert (counts["starter"], round(counts["official"] / 1e6)) == (
        keytune.inspect(keytune.FIRST_STARTER).parameters,
        36,
    )


@pytest.mark.slow
@pytest.mark.parametrize(("letters", "notes"), [(CYRILLIC, 1), (KANA, 2)], ids=["cyrillic", "unspaced"])
def test_other_scripts_predict_the_next_word_and_say_what_they_cannot_do(tmp_path, out, letters, notes):
    lines = [re.sub("[^a-z ]", "", line.lower()).translate(letters) for line in made_up(1500)]
    report = keytune.pretrain(
        saved(tmp_path / "text", lines), output=out, settings={"steps": 90, "batch": 8, "lr": 0.01}, **TINY
    )
    assert (report.accepted, report.keyboard_problems, len(report.notes)) == (True, [], notes)
    assert "cannot correct" in report.notes[0]
    assert keytune.inspect(out).features == ["base_v1", "inverted_space", "lora_finetunable_v1"]
    starts = (
        [line[: line.rindex(" ")] for line in lines[:10]]
        if notes == 1
        else [line[:-17] for line in lines[:10]]
    )
    firsts = [keytune.predict(start, model=out)[0].word for start in starts]
    if notes == 1:
        assert firsts == [line.split()[-1] for line in lines[:10]]
    else:
        assert all(any(word in line for line in lines) for word in firsts)


def test_a_stopped_run_goes_on_without_preparing_again(corpus, out, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_PIECE_BYTES", 128)
    monkeypatch.setattr(text, "_PIECES", 2)  # so that it crosses blocks
    files = {"output": out, "checkpoint": out.with_name("state"), "settings": QUICK}
    keytune.pretrain(corpus, **files, **TINY)
    unbroken, steps = Stored(out).data, []
    for stop in (
        lambda e: e.type == "status" and e.phase == "preparing",
        lambda e: e.type == "step" and e.step == 3,
    ):
        cancel = threading.Event()
        with pytest.raises(keytune.Cancelled):
            keytune.pretrain(
                corpus, cancel=cancel, on_event=lambda e, s=stop, c=cancel: s(e) and c.set(), **files, **TINY
            )
        monkeypatch.setattr(work_dir, "train_tokenizer", None)
    with pytest.raises(keytune.InputError, match="memory"):
        keytune.pretrain(corpus, **files | {"settings": QUICK | {"max_memory": "1MiB"}}, **TINY)
    assert {path.stat().st_mode & 0o777 for path in out.parent.iterdir()} == {0o600}
    report = keytune.pretrain(
        corpus, on_event=lambda e: e.type == "step" and steps.append(e.step), **files, **TINY
    )
    assert (steps, report.steps, Stored(out).data) == ([4, 5, 6], 6, unbroken)
    assert [*out.parent.iterdir()] == [out]


def test_other_text_starts_again(tmp_path, out):
    path, cancel = saved(tmp_path / "text", made_up(900)), threading.Event()
    files = {"output": out, "checkpoint": out.with_name("state"), "settings": QUICK}
    with pytest.raises(keytune.Cancelled):
        keytune.pretrain(
            path, cancel=cancel, on_event=lambda e: e.type == "step" and cancel.set(), **files, **TINY
        )
    assert keytune.pretrain(saved(path, made_up(1000, 1)), **files, **TINY).examples == 1000


class Ticking(Clock):
    """Its time passes only with the work that is done."""

    seconds = 0.0

    def tick(self):
        self.seconds += 0.1
        super().tick()


@pytest.mark.slow
def test_a_time_budget_sets_the_runs_length(corpus, out, monkeypatch):
    monkeypatch.setattr(job, "Clock", Ticking)
    events, settings = [], {"steps": 10_000, "batch": 4, "context": 32}
    report = keytune.pretrain(
        corpus, output=out, settings=settings | {"time_budget": 25}, on_event=events.append, **TINY
    )
    assert (report.accepted, report.cut_short, report.seconds) == (True, True, pytest.approx(25, rel=0.1))
    rates = [event.lr for event in events if event.type == "step"]
    assert rates[-1] < max(rates) / 20
    out.unlink()
    report = keytune.pretrain(corpus, output=out, settings={"time_budget": 0.3}, **TINY)
    assert (report.accepted, [*out.parent.iterdir()]) == (False, [])
    assert "too short" in report.reason


def copied(lines, path, **allowance):
    return text.copy_text(
        lines,
        path,
        Screen(keep_secrets=True),
        text.Allowance(**allowance),
        Clock(threading.Event(), None, None),
    )


@pytest.mark.parametrize("count", [200, 999, 30_000])
def test_each_epoch_has_every_line_once_but_those_held_out(tmp_path, count):
    lines = [
        f"zeile {number % (count - count // 200 + 1)} {'ü' * (number % 23)}".strip()
        for number in range(count)
    ]
    result = copied(lines, tmp_path / "text")
    blocks, held_out = text.Text(tmp_path / "text", result.held_out, 0), {*result.held_out}
    epochs = [
        [line for n in range(blocks.blocks) for line in blocks.block(epoch * blocks.blocks + n)]
        for epoch in (0, 1)
    ]
    expected = Counter(line for line in lines if line not in held_out)
    assert Counter(epochs[0]) == Counter(epochs[1]) == expected
    assert 0.01 * count < len(result.held_out) < 0.04 * count
    assert not {*result.held_out} & {*result.sample, *epochs[0]}


@pytest.mark.slow
def test_memory_does_not_grow_with_the_text(tmp_path):
    def peak(count):
        with (source := tmp_path / "source").open("w") as file:
            file.writelines(f"line {number} {'of some length ' * 12}\n" for number in range(count))
        tracemalloc.start()
        result = copied(streaming.lines_in(source), tmp_path / "text", sampled=50_000)
        assert result.lines == count
        assert text.Text(tmp_path / "text", [], 0).block(1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(6_000)  # for what is loaded once
    assert peak(40_000) < 1.1 * peak(6_000)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \t\n\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, monkeypatch, encoding, ending):
    lines = PHRASES * 30
    (path := tmp_path / "text").write_bytes(ending.join(lines).encode(encoding))
    for head in range(400, 440, 4):
        monkeypatch.setattr(streaming, "_HEAD_BYTES", head)
        assert [*streaming.lines_in(path)] == lines


def test_a_long_line_comes_in_parts_with_whole_words(tmp_path):
    words = [*" ".join(made_up(200)).split(), "あ" * 2500]
    parts = [*streaming.lines_in(saved(tmp_path / "text", [" ".join(words)]))]
    assert max(map(len, parts)) <= streaming.LONGEST_LINE
    assert (" ".join(parts[:-3]).split(), "".join(parts[-3:])) == (words[:-1], words[-1])


@pytest.mark.parametrize(
    ("content", "options", "complaint"),
    [
        (b"too\nlittle", {}, "too little text: 2 different lines"),
        ("\n".join(map(str, range(300))).encode(), {}, "the keyboard needs 562"),
        (bytes(range(256)) * 9, {}, "not text"),
        (b"plain\n" * 200_000 + b"caf\xe9 au lait", {}, "encoding changes"),
        (b"\x1f\x8b\x08", {}, "compressed"),
        (b"<html><body>", {}, "HTML"),
        ("\n".join(chr(0x4E00 + n) * 3 for n in range(3000)).encode(), {}, "Raise the vocabulary"),
        (None, {}, "no such file"),
        (b"", {"language": "German"}, "language"),
        (b"", {"size": "huge"}, "tiny, starter, medium, official"),
        (b"", {"vocabulary": 100}, "from 562"),
        (b"", {"settings": {"replay": 0.5}}, "replay: pretraining has no base"),
        (b"", {"settings": {"context": 512}}, "limit of 256"),
    ],
    ids=range(13),
)
def test_bad_input_is_named_and_leaves_nothing(tmp_path, out, content, options, complaint):
    path, events = tmp_path / "text", []
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(keytune.InputError, match=complaint):
        keytune.pretrain(path, output=out, on_event=events.append, keep_secrets=True, **TINY | options)
    assert (events[-1].status, [*out.parent.iterdir()]) == ("failed", [])


def test_the_command(corpus, out, own_home):
    flags = [
        "--language",
        "de-AT",
        "--size",
        "tiny",
        "--steps",
        10,
        "--batch",
        2,
        "--output-type",
        "f16",
        "--half-state",
        "--l2",
        1e-6,
    ]
    result = invoke("pretrain", corpus, "-o", out, "--verbose", *flags)
    step = r"step \d+/10  loss \S+  mean \S+  L2 \S+  gradient \S+  rate \S+  \d+ ms  \S+ tokens/s"
    assert (result.returncode, len(re.findall(step, result.stderr)), result.stderr.count("held out")) == (
        0,
        10,
        10,
    )
    info = json.loads(invoke("inspect", out, "--json").stdout)
    assert (info["languages"], info["tensor_types"], info["run"]["steps"]) == (
        ["de"],
        {"F16": 16, "F32": 5},
        10,
    )
    assert "half_state=True" in invoke("inspect", out).stdout
    assert [*(own_home / "tune").iterdir()] == []
