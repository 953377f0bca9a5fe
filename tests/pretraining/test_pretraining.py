"""From plain text to a keyboard model, as SentencePiece, the gguf package and llama.cpp read it."""

import hashlib
import json
import random
import re
import string
import threading
import tracemalloc
from collections import Counter
from dataclasses import replace

import gguf
import numpy as np
import pytest
import sentencepiece

import keytune
from commands import invoke
from factory import MESSAGES, TOKENIZER, random_llama
from jobs import NO_HEAD, STEPS
from keytune.keyboard.app.layout import keys_of
from keytune.pretraining import job, start, text
from keytune.pretraining.blank import SIZES
from keytune.pretraining.block_list import BlockList
from keytune.pretraining.corpus import Allowance, Corpus, copy_text
from keytune.pretraining.notes import notes_on
from keytune.pretraining.pieces import train_tokenizer
from keytune.pretraining.script import Script
from keytune.pretraining.typing_figures import Typed
from keytune.pretraining.verdict import judge
from keytune.pretraining.work_dir import CorpusSpec, PreparedCorpus
from keytune.sources.corpora import streaming
from keytune.training.clock import Clock
from references import Stored, TorchLlama, llama_cpp_logits, relative_error

TINY = {"language": "de", "size": "tiny", "vocabulary": 700}
QUICK = {"steps": 6, "batch": 2, "context": 32}
TYPING = "keystrokes_saved", "autocorrect", "replaced"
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
def short(tmp_path_factory):
    """Few of its lines are held out, so little time goes on typing them."""
    return saved(tmp_path_factory.mktemp("text") / "short.txt", made_up(400))


def held_out_of(source, folder):
    corpus = Corpus([source], ("de",), None, BlockList(), keep_secrets=False)
    return copy_text(corpus, folder / "copy", Allowance(), Clock()).held_out


@pytest.fixture(scope="module")
def german(corpus):
    path, events = corpus.with_name("de.gguf"), []
    settings = {"steps": 260, "batch": 8, "lr": 0.01}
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
    assert values["keyboardlm.features"] == Stored(keytune.STARTER).values["keyboardlm.features"]
    assert (stored.types["keyboardlm.finetuning_count"], values["keyboardlm.finetuning_count"]) == (
        [gguf.GGUFValueType.UINT32],
        0,
    )
    assert re.fullmatch(
        r".{19}Z: Pretrained on 3000 lines \(\d+ tokens\), took .* minutes", values["keyboardlm.history"]
    )
    assert {kind.name for kind in stored.tensor_types.values()} == {"F32", "Q8_0", "Q6_K"}
    assert (report.keyboard_problems, report.left_out) == ([], {"password": 1})
    ids = [1, *pieces.encode("viele äpfel ")]
    assert relative_error(llama_cpp_logits(path, ids), TorchLlama(path).logits(ids).numpy()) < 0.03


@pytest.mark.slow
def test_it_predicts_corrects_accented_words_and_can_be_tuned(german, out):
    path, report, events = german
    assert keytune.predict("see you bis morgen", model=path)[0].word == "früh"
    assert keytune.predict("see you schöne", typed="grusse", model=path)[0].word == "grüße"
    held_out = [event.loss for event in events if event.type == "eval"]
    assert (len(held_out), held_out[-1]) == (10, report.figures["loss"].after)
    assert held_out[-1] < held_out[0] < report.figures["loss"].before
    assert keytune.inspect(path).run.job == "pretrain"
    tuned = keytune.tune(MESSAGES[:100], model=path, output=out, settings=NO_HEAD | {"steps": 10})
    assert tuned.accepted, tuned.reason
    assert len(keytune.inspect(out).history) == 2


@pytest.mark.slow
def test_the_report_has_the_typing_figures_that_eval_finds(german, corpus, tmp_path):
    path, report, _ = german
    found = keytune.evaluate(held_out_of(corpus, tmp_path), model=path)
    for name in TYPING:
        assert (report.figures[name].before, report.figures[name].after) == (0, getattr(found, name))
    assert report.figures["keystrokes_saved"].after > 0.3
    assert 0 < report.figures["dictionary_keystrokes_saved"].after < 1
    assert ["QWERTZ" in report.notes[0], "accented" in report.notes[1]] == [True, True]


@pytest.mark.parametrize(
    ("language", "layout", "keys"),
    [
        ("en", "auto", None),
        ("de", "auto", "German on QWERTZ"),
        ("de", "qwerty", None),
        ("fr", "auto", "French on AZERTY"),
        ("es", "auto", "Spanish on a layout with more letters"),
        ("nl", "azerty", "Dutch on AZERTY"),
    ],
)
def test_a_note_says_when_the_app_will_not_ask_on_this_layout(language, layout, keys):
    facts = {"identity": "", "seconds": 0, "lines": 1, "left_out": {}, "whole": True, "held_out": ["a b"]}
    notes = notes_on(PreparedCorpus(**facts, script=Script(True, True)), [language], layout)
    assert [note.partition(",")[0] for note in notes] == ([f"Typing {keys}"] if keys else [])


@pytest.mark.parametrize(
    ("letters", "expected"),
    [
        ({}, string.ascii_letters + string.digits + "äöüßÄÖÜẞ"),
        ({ord("e"): "\u0131"}, "iI\u0131İ"),
        (CYRILLIC, "бдфшыБДФШЫ"),
    ],
    ids=["german", "turkish", "russian"],
)
def test_each_letter_is_a_token_in_both_cases(letters, expected):
    lines = [re.sub(r"[qx\d]", "", line.lower()).translate(letters) for line in made_up(600)]
    pieces = sentencepiece.SentencePieceProcessor(model_proto=train_tokenizer(lines, 700, Script.of(lines)))
    assert [pieces.encode(letter, out_type=str) for letter in expected] == [[letter] for letter in expected]
    assert np.isfinite([pieces.get_score(token) for token in range(len(pieces))]).all()


def in_german(count):
    people = ["Meine Schwester", "Unser Nachbar", "Die Lehrerin", "Der Bürgermeister", "Ihr Großvater"]
    deeds = ["kauft", "sucht", "braucht", "bekommt", "verkauft", "bringt"]
    times = ["heute", "morgen früh", "nächste Woche", "am Sonntag", "vielleicht"]
    things = ["ein neues Fahrrad", "frische Brötchen", "einen großen Kühlschrank", "die schönen Blumen"]
    rng = random.Random(0)
    return [" ".join(map(rng.choice, (people, deeds, times, things))) + "." for _ in range(count)]


def in_english(count):
    rng = random.Random(0)
    return [" ".join(rng.sample(MESSAGES, 2)) for _ in range(count)]


class Late(Clock):
    seconds = 1.0


@pytest.mark.parametrize(("in_one_file", "clock"), [(False, Clock), (True, Clock), (False, Late)])
def test_a_small_language_has_its_own_sample_and_held_out_lines(tmp_path, in_one_file, clock):
    small, large = in_german(256), in_english(10_240)
    texts = [large + small] if in_one_file else [large, small]
    files = [saved(tmp_path / str(number), lines) for number, lines in enumerate(texts)]
    corpus = Corpus(files, ("en", "de"), None, BlockList(), keep_secrets=True)
    allowance = Allowance(0.5 if clock is Late else 1e9, sampled=40_000, held_out=1000)
    result = copy_text(corpus, tmp_path / "text", allowance, clock())
    held_out = {*result.held_out}
    assert (len(held_out & {*small}) >= 5, len(held_out & {*large}) >= 5) == (True, True)
    assert {*result.samples["de"]} == {*small} - held_out
    assert result.whole == (clock is Clock)


@pytest.mark.slow
def test_a_model_of_two_languages_has_the_words_of_both_and_is_tuned_on_both(tmp_path, out):
    files = saved(tmp_path / "en", in_english(1500)), saved(tmp_path / "de", in_german(150))
    both = tmp_path / "both.gguf"
    flags = ["--language", "en", "--language", "de-AT", "--size", "tiny", "--vocabulary", 700, "--steps", 10]
    result = invoke("pretrain", *files, "-o", both, "--batch", 2, *flags)
    assert (result.returncode, "German on QWERTZ" in result.stdout) == (0, True)
    assert re.search("keystrokes saved .* typos repaired .* replaced .* dictionary", result.stdout)
    values = Stored(both).values
    assert values["keyboardlm.languages"] == "en de"
    assert {"Schwester▁", "the▁"} <= {*values["tokenizer.ggml.tokens"]}
    messages = [*MESSAGES[:60], *dict.fromkeys(in_german(60))]
    report = keytune.tune(messages, model=both, output=out, settings=STEPS | NO_HEAD)
    assert (report.skipped, report.languages.keys()) == (0, {"en", "de"})


def test_lines_with_a_blocked_word_reach_neither_the_tokenizer_nor_the_report(tmp_path, out):
    rude = [f"{line} Zorblax" for line in made_up(300, 1)] + ["what a Plonk, fest"]
    path = saved(tmp_path / "text", [*made_up(400), *rude])
    (blocked := tmp_path / "blocked.txt").write_text("zorbl*\r\n\r\nplonk fest\r\n", "utf-16")
    flags = ["--language", "de", "--size", "tiny", "--steps", 6, "--batch", 2, "--context", 32]
    result = invoke("pretrain", path, "-o", out, "--block-list", blocked, "--json", *flags)
    report = json.loads(result.stdout.splitlines()[-1])["report"]
    assert (report["examples"], report["left_out"]) == (400, {"blocked": 301})
    assert not re.search(b"(?i)zorbl|plonk", result.stdout.encode() + out.read_bytes())


def test_a_block_list_takes_whole_words_and_phrases_in_any_case():
    block = BlockList(["Darn", "heck*", " ", "son of a  gun", "straße", "x-ray", "ox", "कम"])
    blocked = [
        "DARN!",
        "the darn's end",
        "darn-it",
        "'darn'",
        "heckler",
        "Son-of-a-gun",
        "STRASSE",
        "X ray",
        "an ox",
        "यह कम है",
    ]
    kept = ["darned", "undarn", "check", "son of a gunner", "son of", "ray", "oxen box", "कमी", ""]
    assert [line for line in blocked + kept if block.blocks(line)] == blocked


@pytest.mark.slow
def test_it_goes_on_from_a_model_and_keeps_what_that_is(short, tmp_path, out):
    history = {"keyboardlm.history": ("long ago", gguf.GGUFValueType.STRING)}
    count = {"keyboardlm.finetuning_count": (3, gguf.GGUFValueType.UINT32)}
    extra = {"encoder.bias": np.ones(64, np.float32)}
    base = random_llama(tmp_path / "base.gguf", version=2, metadata=history | count, tensors=extra)
    report = keytune.pretrain(short, model=base, output=out, settings=QUICK | {"steps": 12})
    assert (report.accepted, report.against, report.finetuning_count) == (True, "base", 3), report.reason
    before, after = Stored(base), Stored(out)
    changed = {key for key, value in before.values.items() if after.values[key] != value}
    assert {key for key in changed if not key.startswith("GGUF.")} == {"keyboardlm.history"}
    assert re.fullmatch(r"long ago\n.{19}Z: Pretrained on 400 lines .*", after.values["keyboardlm.history"])
    assert (out.read_bytes()[4], after.tensor_types) == (2, before.tensor_types)
    assert after.data["encoder.bias"] == before.data["encoder.bias"]
    pieces = sentencepiece.SentencePieceProcessor(model_proto=TOKENIZER)
    lines = [[1, *pieces.encode(f"{line} ")] for line in held_out_of(short, tmp_path)]
    for figure, path in ((report.figures["loss"].before, base), (report.figures["loss"].after, out)):
        reference = TorchLlama(path)
        logs = (reference.logits(ids).log_softmax(-1)[range(len(ids) - 1), ids[1:]] for ids in lines)
        assert figure == pytest.approx(-np.concatenate([*logs]).mean(), rel=1e-3)

    keytune.pretrain(short, model=base, output=out, language=["en", "de"], settings=QUICK, force=True)
    assert Stored(out).values["keyboardlm.languages"] == "en de"


@pytest.mark.slow
def test_a_worse_model_is_not_handed_back(german, corpus, out):
    path, first, _ = german
    report = keytune.pretrain(corpus, model=path, output=out, settings=QUICK | {"lr": 0.2})
    assert (report.accepted, [*out.parent.iterdir()]) == (False, [])
    for name in TYPING:
        assert report.figures[name].before == first.figures[name].after
    assert report.figures["loss"].after > report.figures["loss"].before


@pytest.mark.parametrize(
    ("after", "low", "accepted"), [(4.01, 0.01, True), (4.01, -0.01, False), (4.1, 0.01, False)]
)
def test_clearly_better_typing_excuses_a_loss_that_stays(after, low, accepted):
    loss = {keytune.Metric.LOSS: keytune.Change(before=4, after=after, low=after - 4.02, high=after - 3.98)}
    typed = {keytune.Metric.AUTOCORRECT: keytune.Change(before=0.7, after=0.75, low=low, high=0.1 - low)}
    assert judge(loss, Typed(typed, {}), has_base=True).accepted == accepted


def test_a_lower_loss_does_not_excuse_worse_typing():
    loss = {keytune.Metric.LOSS: keytune.Change(before=4, after=3, low=-1.1, high=-0.9)}
    typed = Typed({keytune.Metric.REPLACED: keytune.Change(before=0.01, after=0.1, low=0.05, high=0.13)}, {})
    assert judge(loss, typed, has_base=False).accepted
    verdict = judge(loss, typed, has_base=True)
    assert (verdict.accepted, "replaces more" in verdict.reason) == (False, True)


def test_fewer_repairs_of_wrong_keys_reject_a_model_though_the_report_has_evals_figure():
    loss = {keytune.Metric.LOSS: keytune.Change(before=4, after=3, low=-1.1, high=-0.9)}
    hurried = {keytune.Metric.AUTOCORRECT: keytune.Change(before=0.8, after=0.8, low=-0.02, high=0.02)}
    wrong_keys = {keytune.Metric.AUTOCORRECT: keytune.Change(before=0.6, after=0.3, low=-0.4, high=-0.2)}
    verdict = judge(loss, Typed(hurried, wrong_keys), has_base=True)
    assert (verdict.accepted, "fewer typos" in verdict.reason, verdict.figures) == (
        False,
        True,
        loss | hurried,
    )


def test_a_model_that_cannot_go_on_is_refused(corpus, tmp_path, out):
    tied = random_llama(tmp_path / "tied.gguf", tied=True)
    with pytest.raises(keytune.InputError, match=r"no output\.weight"):
        keytune.pretrain(corpus, model=tied, output=out)
    with pytest.raises(keytune.InputError, match="your only way back"):
        keytune.pretrain(corpus, model=tied, output=tied)


def test_a_work_dir_is_known_by_its_released_name_unless_a_later_option_differs(corpus):
    def identity(languages=("de",), field=None, block=()):
        text = Corpus([corpus], languages, field, BlockList(block), keep_secrets=False)
        return CorpusSpec(text, start.NewModel("tiny", 700), 0, 60.0).identity

    files = [(str(corpus.resolve()), corpus.stat().st_size, corpus.stat().st_mtime_ns)]
    rest = "language='de', size='tiny', vocabulary=700, keep_secrets=False, seed=0, time_budget=60.0"
    assert identity() == hashlib.sha256(f"({files}, Order(files=(), {rest}))".encode()).hexdigest()
    others = identity(("de", "en")), identity(field="body"), identity(block=["a"]), identity(block=["b"])
    assert len({identity(), *others}) == 5


def test_letters_with_no_plain_form_have_keys():
    assert [keys_of(word) for word in ("Łódź", "blåbær", "søn", "k\u0131z")] == [
        *map(keys_of, ("lodz", "blabar", "son", "kiz"))
    ]


def test_the_sizes_are_the_starters_and_the_official_ones():
    def parameters(shape):
        return sum(map(np.prod, shape.tensors().values()))

    assert parameters(SIZES["starter"]) == keytune.inspect(keytune.FIRST_STARTER).parameters
    assert parameters(replace(SIZES["starter"], vocabulary=8192)) == keytune.inspect().parameters
    assert round(parameters(SIZES["official"]) / 1e6) == 36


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


def test_a_stopped_run_goes_on_without_preparing_again(short, out, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_PIECE_BYTES", 128)
    monkeypatch.setattr(text, "_PIECES", 2)  # so that it crosses blocks
    files = {"output": out, "checkpoint": out.with_name("state"), "settings": QUICK, "force": True}
    keytune.pretrain(short, **files, **TINY)
    unbroken, steps = Stored(out).data, []
    for stop in (
        lambda e: e.type == "status" and e.phase == "preparing",
        lambda e: e.type == "step" and e.step == 3,
    ):
        cancel = threading.Event()
        with pytest.raises(keytune.Cancelled):
            keytune.pretrain(
                short, cancel=cancel, on_event=lambda e, s=stop, c=cancel: s(e) and c.set(), **files, **TINY
            )
        monkeypatch.setattr(start, "train_tokenizer", None)
    with pytest.raises(keytune.InputError, match="memory"):
        keytune.pretrain(short, **files | {"settings": QUICK | {"max_memory": "1MiB"}}, **TINY)
    assert {path.stat().st_mode & 0o777 for path in out.parent.iterdir()} == {0o600}
    report = keytune.pretrain(
        short, on_event=lambda e: e.type == "step" and steps.append(e.step), **files, **TINY
    )
    assert (steps, report.steps, Stored(out).data) == ([4, 5, 6], 6, unbroken)
    assert [*out.parent.iterdir()] == [out]


def test_other_text_starts_again(tmp_path, out):
    path, cancel = saved(tmp_path / "text", made_up(400)), threading.Event()
    files = {"output": out, "checkpoint": out.with_name("state"), "settings": QUICK}
    with pytest.raises(keytune.Cancelled):
        keytune.pretrain(
            path, cancel=cancel, on_event=lambda e: e.type == "step" and cancel.set(), **files, **TINY
        )
    assert keytune.pretrain(saved(path, made_up(450, 1)), **files, **TINY).examples == 450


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


def copied(source, path, **allowance):
    corpus = Corpus([source], ("de",), None, BlockList(), keep_secrets=True)
    return copy_text(corpus, path, Allowance(**allowance), Clock())


@pytest.mark.parametrize("count", [200, 999, 30_000])
def test_each_epoch_has_every_line_once_but_those_held_out(tmp_path, count):
    lines = [
        f"zeile {number % (count - count // 200 + 1)} {'ü' * (number % 23)}".strip()
        for number in range(count)
    ]
    result = copied(saved(tmp_path / "source", lines), tmp_path / "text")
    blocks, held_out = text.Text(tmp_path / "text", result.held_out, 0), {*result.held_out}
    epochs = [
        [line for n in range(blocks.blocks) for line in blocks.block(epoch * blocks.blocks + n)]
        for epoch in (0, 1)
    ]
    expected = Counter(line for line in lines if line not in held_out)
    assert Counter(epochs[0]) == Counter(epochs[1]) == expected
    assert 0.01 * count < len(result.held_out) < 0.04 * count
    assert not {*result.held_out} & {*result.samples["de"], *epochs[0]}


@pytest.mark.slow
def test_memory_does_not_grow_with_the_text(tmp_path):
    def peak(count):
        with (source := tmp_path / "source").open("w") as file:
            file.writelines(f"line {number} {'of some length ' * 12}\n" for number in range(count))
        tracemalloc.start()
        result = copied(source, tmp_path / "text", sampled=50_000)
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
        (b"\x1f\x8b\x08", {}, "damaged or cut short"),
        (b"<html><body>", {}, "HTML"),
        ("\n".join(chr(0x4E00 + n) * 3 for n in range(3000)).encode(), {}, "Raise the vocabulary"),
        (None, {}, "no such file"),
        (b"", {"language": "German"}, "language"),
        (b"", {"language": []}, "language"),
        (b"", {"language": ["en", "German"]}, "Repeat it for several"),
        (b"", {"model": keytune.STARTER}, "keeps its size"),
        (b"", {"block": "darn"}, "must be a list"),
        (b"", {"block": ["darn", "a$$"]}, "entry 2 must start and end with a letter"),
        (b"oh darn\nfine", {"block": ["darn"]}, "after 1 were left out"),
        (b"", {"size": "huge"}, "tiny, starter, medium, official"),
        (b"", {"vocabulary": 100}, "from 562"),
        (b"", {"settings": {"replay": 0.5}}, "replay: pretraining has no base"),
        (b"", {"settings": {"context": 512}}, "limit of 256"),
    ],
    ids=range(19),
)
def test_bad_input_is_named_and_leaves_nothing(tmp_path, out, content, options, complaint):
    path, events = tmp_path / "text", []
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(keytune.InputError, match=complaint):
        keytune.pretrain(path, output=out, on_event=events.append, keep_secrets=True, **TINY | options)
    assert (events[-1].status, [*out.parent.iterdir()]) == ("failed", [])


def test_the_command(short, out, own_home):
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
    result = invoke("pretrain", short, "-o", out, "--verbose", *flags)
    step = r"step \d+/10  loss \S+  mean \S+  L2 \S+  gradient \S+  rate \S+  \d+ ms  \S+ tokens/s"
    assert (result.returncode, len(re.findall(step, result.stderr)), result.stderr.count("held out")) == (
        0,
        10,
        2,  # a short run is validated once on the way
    )
    info = json.loads(invoke("inspect", out, "--json").stdout)
    assert (info["languages"], info["tensor_types"], info["run"]["steps"]) == (
        ["de"],
        {"F16": 16, "F32": 5},
        10,
    )
    assert "half_state=True" in invoke("inspect", out).stdout
    assert [*(own_home / "tune").iterdir()] == []
