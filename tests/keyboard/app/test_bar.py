"""The typing history and the whole suggestion bar, against cases worked out by hand."""

import json
import math

import pytest

import keytune
from commands import invoke
from factory import MESSAGES
from jobs import NO_HEAD
from keytune import Metric
from keytune.keyboard.app import bar as bar_module
from keytune.keyboard.app import history as history_module
from keytune.keyboard.app.app import Offer
from keytune.keyboard.app.bar import advice_on_strength, choices_of, shown
from keytune.keyboard.app.history import History
from keytune.keyboard.figures.simulation import spots_of


def history_of(*lines):
    history = History()
    for line in lines:
        for spot in spots_of(0, line):
            history.learn(spot.context, spot.word)
    return history


def offer(autocorrects=False, **words):
    return Offer([*words], [*words.values()], autocorrects, [])


def test_a_word_is_ranked_by_the_longest_run_that_it_has_followed():
    history = history_of(*["we like tea"] * 3, "we like toast", "they like toffee", "not today")
    assert dict(history.suggestions("we like ", "t")) == pytest.approx(
        {
            "tea": 255 + 8.589 * math.log2(3 / 4) + min(8, 8.589 * math.log2(4 / 3)),
            "toast": 255 + 8.589 * math.log2(1 / 4) + 8,
            "toffee": 255 + 8.589 * math.log2(1 / 5) - 4,
            "today": 255 + 8.589 * math.log2(1 / 8192) - 32,
            "they": 255 + 8.589 * math.log2(1 / 8192) - 32,
        }
    )


@pytest.mark.parametrize(
    ("context", "words"),
    [
        ("", {"we"}),
        ("Yes! ", {"we"}),
        ("Like ", {"tea", "toast"}),
        ("we like, ", set()),
        ("we unheard ", set()),
    ],
)
def test_a_next_word_has_followed_the_last_one_or_has_started_two_sentences(context, words):
    history = history_of("We like tea", "we like toast", "they like tea")
    assert {word for word, _ in history.suggestions(context, "")} == words


def test_a_full_history_forgets_its_oldest_words(monkeypatch):
    monkeypatch.setattr(history_module, "_MAX_WORDS", 4)
    history = history_of("so tea", "so toast", "so toffee")
    for typed in ("", "t"):
        assert {word for word, _ in history.suggestions("so ", typed)} == {"toast", "toffee"}


@pytest.mark.parametrize(
    ("typed", "model", "bar"),
    [
        ("", offer(it=0.9, you=0.05, that=0.01), ["tea", "it", "you"]),
        ("", None, ["tea"]),
        ("t", offer(to=0.5, that=0.2, this=0.1), ["tea", "to"]),  # the space bar would take the first
        ("t", offer(tea=0.5, that=0.2, this=0.1), ["tea", "that"]),
        ("b", offer(big=0.5, bad=0.2, both=0.1), ["big", "bad", "both"]),
        ("bi", offer(True, big=0.9, bit=0.02, bid=0.01), ["big", "bit"]),
        ("be", offer(be=0.1, beer=0.5, bed=0.1), ["be", "beer", "bed"]),
    ],
)
def test_the_historys_best_word_leads_and_a_correction_costs_a_place(typed, model, bar):
    remembered = choices_of(history_of("we like tea"), "we like ", typed)
    assert shown(model, remembered, typed, shift=False) == bar


def test_the_shift_key_capitalises_the_bar_and_repeats_are_removed():
    remembered = choices_of(history_of("we do", "we do"), "", "")
    assert shown(offer(I=0.3, We=0.2, i=0.1), remembered, "", shift=True) == ["We", "I"]


def test_the_history_starts_with_the_earlier_text_and_learns_each_word_after_it_is_typed(tmp_path):
    """Of 15 keys a line, `zq` saves one after its first letter. `brindlewick` saves 11 before its first."""
    (earlier := tmp_path / "earlier.txt").write_text("zq brindlewick\n")
    (later := tmp_path / "later.txt").write_text("zq brindlewick\n")
    fresh = keytune.evaluate(["zq brindlewick"] * 2)
    assert fresh.no_model_keystrokes_saved == fresh.bar_keystrokes_saved == pytest.approx(12 / 30)
    known = json.loads(invoke("eval", keytune.STARTER, later, "--earlier", earlier, "--json").stdout)
    assert (known["bar_keystrokes_saved"], known["keystrokes_saved"]) == (pytest.approx(12 / 15), 0)
    with pytest.raises(keytune.InputError, match="list of strings"):
        keytune.evaluate(["hello"], earlier="earlier.txt")


def test_the_owner_is_told_of_the_setting_only_where_the_model_alone_does_better():
    assert advice_on_strength({Metric.KEYSTROKES_SAVED: 0.402, Metric.BAR_KEYSTROKES_SAVED: 0.4}) == []
    text = "what do you think about going out with them next week"
    crowding = [f"{word[0]}q {word[0]}x {word[:2]}z" for word in text.split()]
    result = keytune.evaluate([text], earlier=crowding)
    assert result.keystrokes_saved > result.bar_keystrokes_saved
    (note,) = result.notes
    assert all(part in note for part in ("always Transformer LM", "350 ms", f"{result.keystrokes_saved:.1%}"))


@pytest.mark.slow
def test_a_run_tells_of_the_setting_too(out, monkeypatch):
    monkeypatch.setattr(bar_module, "_WORTH_A_SETTING", -1)  # on these messages, the history helps much
    report = keytune.tune(MESSAGES[:200], output=out, settings=NO_HEAD | {"steps": 20})
    alone = report.figures[Metric.KEYSTROKES_SAVED].after
    assert any("always Transformer LM" in note and f"{alone:.1%}" in note for note in report.notes)
