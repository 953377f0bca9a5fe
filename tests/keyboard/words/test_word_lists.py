"""Words that an owner names, to be taught or blocked, as the app's search in PyTorch then finds them."""

import shutil

import numpy as np
import pytest

import keytune
from factory import MESSAGES
from jobs import FEW, NO_HEAD, STEPS
from keytune import Correction
from keytune.data.batch import Window
from keytune.keyboard.figures.gate import Gate
from keytune.keyboard.word_lists import WordLists
from keytune.keyboard.words.base_words import ShippedWords
from keytune.model import open_model
from keytune.privacy.near_spellings import near_spellings
from references import TorchLlama, pieces_of
from typed_by_torch import TorchKeyboard

CONTEXTS = "", "see you at the", "I think that"
TEXT = [
    *MESSAGES[:130],
    *(f"{start} blasted thing" for start in ("this", "that", "the", "my", "a", "oh") * 2),
    *(Correction(start, typed, "allotment") for start in ("to the", "my") for typed in ("allo", "allotmwnt")),
]


@pytest.mark.parametrize(
    ("word", "is_blocked"),
    [("HELL", True), ("hell's", True), ("hello", False), ("damn", True), ("Damned", True), ("dam", False)],
)
def test_a_star_stands_for_endings_and_nothing_else_does(word, is_blocked):
    assert WordLists.of([], ["hell", "Damn*"]).blocks(word) == is_blocked


def test_digests_tell_a_word_that_was_taken_off_its_list_but_not_one_that_was_added():
    digests = WordLists.of(["Ana"], ["ugh"]).digests()
    assert WordLists.of(["Bo", "Ana"], ["UGH", "meh"]).covers(digests)
    assert not WordLists.of(["Ana", "ugh"], []).covers(digests)


def test_a_fingerprint_tells_other_lists_but_not_another_order():
    fingerprint = WordLists.of(["Ana", "Bo"], ["ugh"]).fingerprint()
    assert WordLists.of(["Bo", "Ana"], ["UGH"]).matches(fingerprint)
    assert not WordLists.of(["Ana"], ["Bo", "ugh"]).matches(fingerprint)
    assert not WordLists().matches(fingerprint)


@pytest.mark.parametrize(
    "lists", [{"teach": "Marisol"}, {"block": [3]}, {"teach": ["<XBU>"]}, {"block": ["a*b"]}]
)
def test_a_bad_list_is_refused_without_quoting_it(lists, out):
    with pytest.raises(keytune.InputError, match=r"^(teach|block)(?!.*(Marisol|XBU|a\*b))"):
        keytune.tune(FEW, output=out, **lists)


@pytest.mark.parametrize(
    ("phrase", "near"),
    [("Will", ["Willy", "willing"]), ("Mary Ann", ["MaryAnn", "Mary Anne", "Mary-Ann"]), ("Jo", [])],
)
def test_near_spellings(phrase, near):
    texts = ["Willy is well and willing", "MaryAnn, Mary Anne and Mary-Ann", "John, go to Mary"]
    assert sorted(near_spellings(phrase, texts)) == sorted(near)


def test_a_run_that_cannot_apply_the_lists_says_so(out):
    report = keytune.tune(FEW, output=out, settings=STEPS | NO_HEAD, block=["tomorrow"])
    assert "No word was taught or blocked" in report.notes[0]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    files = {"output": folder / "tuned.gguf", "adapter": folder / "lora.gguf"}
    assert keytune.tune(TEXT, **files).accepted
    return files["output"], files["adapter"]


def offers(model, word, contexts=CONTEXTS):
    """How often it is offered before it is typed out."""
    keyboard = TorchKeyboard(model)
    return sum(word in keyboard.words(context, word[:n]) for context in contexts for n in range(len(word)))


LISTS = {
    "teach": ["Marisol", "Marisa", "brb", "quillfeather", "Dan", "Daniela"],
    "block": ["blast*", "allotment", "good", "sorry", "Brindlewick"],
}


@pytest.fixture(scope="module")
def listed(first):
    """The first model with the lists, its adapter, and the report."""
    model, adapter = (path.with_stem(f"listed-{path.stem}") for path in first)
    following = {"follows": first[0], "follows_adapter": first[1]}
    return model, adapter, keytune.tune(TEXT, output=model, adapter=adapter, **following, **LISTS)


@pytest.mark.slow
def test_new_lists_need_no_new_examples_and_their_words_are_offered(listed):
    model, _, report = listed
    assert (report.accepted, report.words_only, report.finetuning_count) == (True, True, 2), report.reason
    keyboard = TorchKeyboard(model)
    for context in CONTEXTS:
        assert "Marisa" in keyboard.words(context, "Maris")
        assert "Marisol" in keyboard.words(context, "Mariso")
        assert all("quillfeather" in keyboard.words(context, "quillfeather"[:n]) for n in range(3, 13))
        assert "brb" in keyboard.words(context, "brb")
        assert (keyboard.replacement(context, "Dan"), "Daniela" in keyboard.words(context, "Dani")) == (
            None,
            True,
        )
        assert [keyboard.replacement(context, word) for word in ("black", "all", "Mary")] == [None] * 3


@pytest.mark.slow
@pytest.mark.parametrize("word", ["blasted", "allotment"])
def test_a_blocked_word_is_never_offered_and_can_be_typed_out(first, listed, word):
    contexts = *CONTEXTS, "Have a", "that sounds"
    assert offers(first[0], word, contexts) > 5
    assert offers(listed[0], word, contexts) == 0
    keyboard = TorchKeyboard(listed[0])
    assert [keyboard.replacement(context, word) for context in CONTEXTS] == [None] * 3


@pytest.mark.slow
@pytest.mark.parametrize("word", ["good", "sorry"])
def test_one_of_the_bases_commonest_words_is_all_but_gone_from_the_weights(first, listed, word):
    """`predict` filters what is left."""
    contexts = *CONTEXTS, "Have a", "that sounds"
    assert offers(listed[0], word, contexts) <= offers(first[0], word, contexts) // 10


@pytest.mark.slow
def test_many_blocked_words_do_not_keep_the_others_from_being_completed(out):
    with open_model(keytune.STARTER) as model:
        long_words = [
            word for word in ShippedWords(ShippedWords.path_for(model)).words(2000) if len(word) > 5
        ]
    report = keytune.tune(FEW, output=out, block=long_words[:600:12])
    assert report.accepted, report.reason
    others = long_words[1:640:4]
    before, after = (
        sum(word in keyboard.words("I think that", word[:4]) for word in others)
        for keyboard in map(TorchKeyboard, (keytune.STARTER, out))
    )
    assert after > 0.95 * before


@pytest.mark.slow
def test_a_blocked_name_that_no_message_has_is_not_taught_by_its_drills(listed):
    """As after it was forgotten."""
    keyboard = TorchKeyboard(listed[0])
    assert not any("Brindlewick" in keyboard.words(context, "Brindlewic") for context in CONTEXTS)
    name = [
        Window(np.array(pieces_of(keytune.STARTER).encode(f"{word} ")))
        for word in ("Brindlewick", "brindlewick")
    ]
    assert TorchLlama(listed[0]).loss(name) > 0.95 * TorchLlama(keytune.STARTER).loss(name)


@pytest.mark.slow
def test_a_word_that_is_taken_off_its_list_is_not_carried_on_in_the_adapter(listed, out):
    model, adapter, _ = listed
    lists = LISTS | {"teach": ["Marisol", "Marisa", "brb"]}
    report = keytune.tune(TEXT, output=out, follows=model, follows_adapter=adapter, **lists)
    assert (report.accepted, report.continued) == (True, False), report.reason
    assert (offers(out, "quillfeather"), offers(out, "allotment")) == (0, 0)


@pytest.mark.slow
def test_without_the_adapter_the_lists_still_do_not_wait(first, out):
    shutil.copy(first[0], out)
    with keytune.Trainer(output=out, follows=out, block=["allotment"]) as trainer:
        for text in TEXT[:-4]:
            trainer.add_example(text, learned=True)
        report = trainer.train()
    assert (report.accepted, report.against, report.finetuning_count) == (True, "base", 2), report.reason
    assert report.examples_learned == len(TEXT[:-4])
    assert offers(out, "allotment") == 0


@pytest.fixture
def second_stage_refused(monkeypatch):
    examine = Gate.examine
    objections = iter([None, "Refused."])
    monkeypatch.setattr(Gate, "examine", lambda *given: (examine(*given)[0], next(objections)))


@pytest.mark.slow
@pytest.mark.usefixtures("second_stage_refused")
def test_the_lists_are_applied_alone_if_the_stage_with_their_drills_is_refused(out):
    events = []
    report = keytune.tune(FEW, output=out, teach=["Marisol"], on_event=events.append)
    starts = [event for event in events if event.type == "status" and event.share is None]
    assert [event.phase for event in starts].count("preparing") == 2  # so that its steps are told anew
    assert (report.accepted, report.words_only, "Refused." in report.notes[0]) == (True, True, True)
    assert "Marisol" in TorchKeyboard(out).words("", "Mari")


@pytest.mark.slow
@pytest.mark.usefixtures("second_stage_refused")
def test_a_refused_stage_is_not_reported_with_the_figures_of_the_one_that_passed(listed, out):
    text = [*TEXT, *MESSAGES[130:240]]
    report = keytune.tune(text, output=out, follows=listed[0], settings={"steps": 10}, **LISTS)
    assert (report.accepted, report.reason, report.figures) == (False, "Refused.", {})


@pytest.mark.slow
def test_the_check_of_a_long_list_shows_progress_and_reaches_its_last_word(out):
    block = [*(f"zq{first}{second}" for first in "abcd" for second in "abcdefgh"), "good"]
    events = []
    settings = {"steps": 1, "lr": 1e-9, "gate": False}
    with keytune.Trainer(output=out, block=block, settings=settings, on_event=events.append) as trainer:
        trainer.add_example("see you soon")
        trainer.train()
    shares = [event.share for event in events if event.type == "status" and event.phase == "judging"]
    assert (shares, trainer.still_offered) == ([round(32 / 33, 2)], ["good"])


@pytest.mark.slow
def test_the_lists_are_applied_though_the_messages_bring_no_gain(out):
    text = [*(f"{message} Zorblax" for message in MESSAGES[130:160]), *TEXT]
    report = keytune.tune(text, output=out, block=["tomorrow"], settings={"steps": 2, "scale": 1e-6})
    assert (report.accepted, report.words_only, report.examples_learned) == (True, True, 0)
    assert offers(out, "Zorblax") == 0  # it has learned nothing from them
    assert (offers(keytune.STARTER, "tomorrow") > 5, offers(out, "tomorrow")) == (True, 0)
    again = keytune.tune(FEW, output=out, follows=out, block=["Tomorrow"])
    assert "too few new examples" in again.reason


@pytest.mark.slow
def test_long_lists_do_not_wait_for_a_budget_and_then_take_little_of_it(out, machine):
    files = {"output": out, "adapter": out.with_name("lora.gguf"), "cancel": machine}
    block = [f"{start}{end}" for start in ("zor", "quil", "vex") for end in "abcdefghij"]
    short = {"time_budget": 1}
    first = keytune.tune(FEW, **files, block=block, settings=short)
    assert (first.accepted, first.words_only, "too short" in first.notes[0]) == (True, True, True)
    assert first.steps > 200

    following = {"follows": out, "follows_adapter": files["adapter"]}
    start = machine.now()
    report = keytune.tune(MESSAGES, **files, **following, block=block, settings={"time_budget": 1600})
    assert (report.accepted, report.continued, report.words_only) == (True, True, False), report.reason
    assert machine.now() - start < 1.1 * 1600
