"""Which of a person's words are taught, and what is asked about them."""

from collections import Counter
from itertools import chain
from string import ascii_lowercase

import numpy as np
import pytest

from factory import MESSAGES
from keytune import FIRST_STARTER, STARTER, Correction, Settings, tune
from keytune.corpus.corpus import Corpus
from keytune.data.batch import Window
from keytune.keyboard.app.features import typist_of
from keytune.keyboard.presets import practice_for
from keytune.keyboard.rows.asked_line import asked_in_full
from keytune.keyboard.rows.questions import Questions
from keytune.keyboard.word_lists import WordLists
from keytune.keyboard.words.choice import Reason, choose_words, named_words
from keytune.keyboard.words.counts import WordCounts
from keytune.keyboard.words.drills import Drills
from keytune.model import open_model


@pytest.fixture(scope="module")
def starter():
    with open_model(STARTER) as model:
        yield model


def entries_of(model, examples):
    corpus = Corpus(model.tokenizer, model.keyboard)
    for example in examples:
        corpus.add(example)
    return corpus.oldest_first()


def surprises(words):
    """As from a model that knows one word."""
    return [5 if word == "allotment" else 40 for word in words]


def chosen(starter, texts, most=10, known=()):
    return choose_words(
        WordCounts(entries_of(starter, texts)),
        starter.tokenizer,
        typist_of(starter),
        surprises,
        known,
        most,
        WordLists().blocks,
    )


def test_new_words_are_neither_common_nor_slips_nor_secrets(starter):
    texts = [
        *["the quibbleworth is here"] * 4,
        *["see you tomorrow"] * 20,
        *["see you tomorrwo"] * 4,
        *["my password is snarfblatt", "snarfblatt"] * 4,
        *["at the allotment"] * 9,
        "once only: grumbleflux",
    ]
    choice = chosen(starter, texts)
    assert [(word.text, word.letters) for word in choice.words] == [("quibbleworth", range(3, 13))]
    assert choice.passed_over == {"snarfblatt": Reason.SECRET, "tomorrwo": Reason.SLIP}
    assert "snarfblatt" not in choice.notes()[0]


def test_a_name_whose_capital_the_keyboard_cannot_suggest_is_taught_in_lower_case():
    with open_model(FIRST_STARTER) as without_q:
        choice = chosen(without_q, ["ask Quorvath and Brindlewick"] * 4)
    assert {word.text for word in choice.words} == {"quorvath", "Brindlewick"}


def test_a_new_word_does_not_take_the_first_letters_of_a_commoner_one(starter):
    choice = chosen(starter, ["ask Theodric"] * 4 + MESSAGES, most=100)
    assert next(word.letters[0] for word in choice.words if word.text == "Theodric") == 4


def test_a_word_that_is_not_taught_has_a_reason(starter):
    choice = chosen(starter, ["Brindlewick zqx"] * 5 + ["Grumbleflux Snibbet"] * 4, most=1, known={"snibbet"})
    assert choice.passed_over == {"zqx": Reason.SHORT, "Grumbleflux": Reason.LIMIT}
    assert "no new word" in chosen(starter, ["see you"] * 5).notes()[0]


def named(starter, *texts):
    return named_words(texts, WordCounts([]), starter.tokenizer, typist_of(starter))


def test_a_named_word_that_the_keyboard_cannot_take_keeps_its_spelling_and_has_its_cause(starter):
    choice = named(starter, "Дарья", "Marisol", "qzx" * 7)
    assert choice.passed_over == {"Дарья": Reason.LETTERS, "qzx" * 7: Reason.LONG}
    assert (
        choice.notes()[0] == "A word was not learned: the keyboard cannot send or suggest one of its letters."
    )


def drawn(drills, tokenizer, lines):
    line = Window(tokenizer.encode("see you"))
    return [drill for _ in range(lines) for drill in drills.on(line)]


def drilled(starter, taught=(), blocked=(), known=(), is_spelled=True):
    """The letters typed, the word so far with its answer, and whether that is banned."""
    tokenizer, typist = starter.tokenizer, typist_of(starter)
    words = named(starter, *taught).words
    drills = Drills(
        words, dict.fromkeys(blocked, is_spelled), {}, known, tokenizer, typist, np.random.default_rng(0)
    )
    found = set()
    for question in chain.from_iterable(drawn(drills, tokenizer, 800)):
        pieces = [tokenizer.pieces[token] for token in (*question.prompt, *question.answer)]
        if not question.anchor and "<XBC>" in pieces:
            end = pieces.index("<XBC>")
            typed = "".join(piece[-2].lower() for piece in pieces[1:end])
            found.add((typed, "".join(pieces[end + 1 :]), question.weight < 0))
    return found


def test_each_start_is_taught_for_one_word_and_a_known_word_keeps_its_letters(starter):
    found = drilled(starter, taught=["Marisol", "Marisa", "Penrith"], known=["pen"])

    def starts(word):
        return sorted(typed for typed, answer, _ in found if answer == f"{word}▁")

    assert starts("Marisa") == ["mar", "mari", "maris", "marisa"]
    assert starts("Marisol") == ["mariso", "marisol"]
    assert (starts("Penrith")[0], starts("pen")) == ("penr", ["pen"])


def test_a_blocked_word_is_banned_where_it_parts_from_the_others_and_can_be_typed_out(starter):
    found = drilled(starter, blocked=["flumbrix"], known=["flu", "flute"])
    first, second, *_ = (starter.tokenizer.pieces[token] for token in starter.tokenizer.encode("flumbrix"))
    assert first == "flu"
    assert {answer for _, answer, is_banned in found if is_banned and answer.islower()} == {first + second}
    assert {(typed, answer) for typed, answer, is_banned in found if not is_banned} == {
        ("flumbrix", "flumbrix▁")
    }


def test_a_blocked_words_letters_get_other_answers_though_a_longer_word_has_them(starter):
    others = "today", "tonight", "total"
    found = drilled(starter, blocked=["tomorrow"], known=[*others, "tomorrowland"])
    answers = {answer for typed, answer, is_banned in found if typed == "tomorro" and not is_banned}
    assert answers == {f"{word}▁" for word in others}


@pytest.mark.parametrize("room", range(10, 40, 3))
def test_a_runner_up_is_never_asked_without_its_word(starter, room):
    tokenizer = starter.tokenizer
    words = named(starter, "glimmerwock").words
    drills = Drills(words, {}, {}, ["glad", "going"], tokenizer, typist_of(starter), np.random.default_rng(0))
    line = Window(tokenizer.encode("see you"))
    answers, in_all = Counter(), Counter()
    for asked in asked_in_full(line, drawn(drills, tokenizer, 200), room):
        answers.clear()
        for question in asked.in_one(room).questions:
            typed = typist_of(starter).letters_in(question)
            if typed == "gli" and not question.anchor:
                answers[tokenizer.decode(question.answer.tolist()).strip()] += 1
        assert answers["glad"] + answers["going"] <= answers["glimmerwock"]
        in_all += answers
    assert room < 20 or min(in_all["glad"], in_all["going"]) > 0


def test_bans_come_with_the_bases_completions_of_words_that_start_otherwise(starter):
    tokenizer, typist = starter.tokenizer, typist_of(starter)
    taught, known = named(starter, "Marisol").words, ["tomato", "marble", "garden", "tom"]
    blocked = dict.fromkeys(["tomorrow", *(f"{a}{b}ing" for a in "qxz" for b in ascii_lowercase)], True)
    drills = Drills(taught, blocked, {}, known, tokenizer, typist, np.random.default_rng(0))
    questions = [*chain.from_iterable(drawn(drills, tokenizer, 800))]
    held = [question for question in questions if question.anchor == 1 and question.weight == 8]
    starts = {"toma", "tomat", "marb", "marbl", "g", "ga", "gar", "gard", "garde"}
    assert set(map(typist.letters_in, held)) == starts
    assert len(held) > sum(question.weight < 0 for question in questions) / 2


def test_a_long_list_of_unknown_words_does_not_thin_out_the_drills_of_a_known_one(starter):
    tokenizer, typist = starter.tokenizer, typist_of(starter)
    unknown = {f"zq{a}{b}": False for a in ascii_lowercase for b in ascii_lowercase[:19]}

    def times_typed_out(others):
        blocked = {"damn": True} | others
        drills = Drills([], blocked, {}, [], tokenizer, typist, np.random.default_rng(0))
        firsts = (drill[0] for drill in drawn(drills, tokenizer, drills.lines) if drill[0].weight > 0)
        return sum(typist.letters_in(question) == "damn" for question in firsts)

    assert times_typed_out(unknown) > 3 * times_typed_out(dict.fromkeys(unknown, True))


def test_a_blocked_word_that_nobody_knows_is_never_an_answer_to_learn(starter):
    assert {is_banned for *_, is_banned in drilled(starter, blocked=["flumbrix"], is_spelled=False)} == {True}


def questions_on(starter, entries, known=(), **lists):
    tools = starter.tokenizer, typist_of(starter), WordCounts(entries), known, WordLists(**lists)
    return Questions(practice_for(Settings(), starter), 0.2, *tools, np.random.default_rng(0))


def test_a_logged_correction_to_a_blocked_word_is_not_asked(starter):
    (entry,) = entries_of(starter, [Correction("sounds", "goid", "good")])

    def asked(*block):
        questions = questions_on(starter, [entry], block=block)
        return len(questions.on_own(entry.lines[0], entry))

    assert (asked(), asked("Good")) == (1, 0)


def test_a_word_of_one_message_gets_only_the_bases_answer_and_a_blocked_one_is_never_asked(starter):
    entries = entries_of(starter, ["ask Brindlewick about Grumbleflux blastedly", "Brindlewick blastedly"])
    questions = questions_on(starter, entries, block=("blast*",))
    line = entries[0].lines[0]
    drawn = [question for _ in range(400) for question in questions.on_own(line, entries[0])]
    words = [starter.tokenizer.decode(question.answer.tolist()).strip() for question in drawn]
    asked = Counter(words)
    anchors = {(word, question.anchor) for word, question in zip(words, drawn, strict=True) if word.istitle()}
    assert anchors == {("Grumbleflux", 1), ("Brindlewick", 0.1)}
    assert asked["Grumbleflux"] <= 100 < 400 <= asked["Brindlewick"]
    assert "blastedly" not in asked


def test_known_words_of_several_tokens_are_typed_out_and_most_those_that_share_a_stem_with_a_habit(starter):
    entries = entries_of(starter, [f"{word} Parkinsons" for word in ("about", "with", "of")])
    questions = questions_on(starter, entries, ["the", "parking", "yellow", "blasted"], block=("blast*",))
    line = Window(starter.tokenizer.encode("see you soon"))
    answers = (questions.on_replayed(line)[-1].answer.tolist() for _ in range(500))
    typed = Counter(starter.tokenizer.decode(answer).strip() for answer in answers)
    assert set(typed) == {"parking", "yellow"}
    assert typed["parking"] > 3 * typed["yellow"]


def test_a_word_of_one_message_is_practised_if_it_is_named(starter):
    (entry,) = entries_of(starter, ["Grumbleflux"])
    questions = questions_on(starter, [entry], teach=("grumbleflux",))
    assert [q.anchor for _ in range(20) for q in questions.on_own(entry.lines[0], entry)] == [0.2] * 20


@pytest.mark.slow
def test_a_name_that_only_the_held_out_messages_repeat_is_practised_with_them(starter, out, monkeypatch):
    anchors = []
    on_own = Questions.on_own
    name = starter.tokenizer.encode("Grumbleflux").tolist()

    def watched(*given):
        questions = on_own(*given)
        anchors.extend(question.anchor for question in questions if question.answer.tolist() == name)
        return questions

    def on_event(event):
        if event.type == "eval" and event.figures:
            anchors.clear()

    monkeypatch.setattr(Questions, "on_own", watched)
    newest = [f"{start} Grumbleflux" for start in ("ask", "hi", "poor", "where is", "I fed")]
    report = tune([*MESSAGES[:130], *newest], output=out, on_event=on_event)
    assert (report.trial_figures, set(anchors)) == (True, {0})
