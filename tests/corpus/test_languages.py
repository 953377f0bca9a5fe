"""Text in a language that the model lacks is named, and left out where there is other text."""

import pytest

import keytune
from exported import GERMAN
from factory import MESSAGES
from keytune import Example
from keytune.corpus.languages import languages_of
from live_server import QUICK

SLANG = [
    "wat time u coming ah",
    "ok lor",
    "haha ya la",
    "c u 2moro",
    "die die must try",
    "?",
    "k",
    "gud nite da",
]
RUSSIAN = ["привет, как твои дела сегодня", "буду дома в шесть вечера", "купи пожалуйста хлеба"]


def languages(texts, known=("en",)):
    return languages_of(list(map(Example, texts)), known)


@pytest.mark.parametrize("texts", [SLANG, SLANG * 20, [*MESSAGES, *SLANG * 20], []])
def test_slang_is_no_other_language(texts):
    assert (languages(texts).foreign, languages(texts).note(keep=False)) == ({}, None)


def test_each_model_takes_its_own_part_of_a_mixed_text():
    mixed = [*GERMAN, "bis später", *MESSAGES[:20]]
    assert list(languages(mixed, ["en_GB"]).left_out(keep=False)) == [*range(21)]
    assert list(languages(mixed, ["de"]).left_out(keep=False)) == [*range(21, 41)]
    assert languages(mixed, ["en", "de"]).foreign == languages(mixed, []).foreign == {}


def test_two_languages_that_take_turns_are_both_found_in_a_long_text():
    mixed = [text for pair in zip(MESSAGES[:20], GERMAN, strict=True) for text in pair] * 60
    assert languages(mixed).counts == {"en": 1200, "de": 1200}


def test_short_messages_in_the_models_language_are_not_outvoted_by_a_few_clear_ones():
    found = languages([*RUSSIAN, *["see you soon", "on my way"] * 10])
    assert (found.counts, list(found.left_out(keep=False))) == ({"en": 20, "ru": 3}, [0, 1, 2])


def test_a_locale_is_trusted_and_never_quoted():
    examples = [*(Example(text, "en-US") for text in GERMAN), Example("hi", "my tulip")]
    assert languages_of(examples, []).counts == {"en": 20, "und": 1}


@pytest.mark.parametrize(
    ("texts", "keep", "used", "counts", "says"),
    [
        ([*MESSAGES[:20], *GERMAN], False, 20, {"en": 20, "de": 20}, "20 in German. They are left out."),
        ([*MESSAGES[:20], *GERMAN], True, 40, {"en": 20, "de": 20}, "20 in German. They are used, but"),
        (GERMAN, False, 20, {"de": 20}, "20 in German. They are used, but"),
    ],
    ids=["mixed", "kept", "all foreign"],
)
def test_a_run_reports_its_languages(out, texts, keep, used, counts, says):
    report = keytune.tune(texts, output=out, settings=QUICK | {"keep_languages": keep})
    assert (report.accepted, report.examples, report.skipped) == (True, used, len(texts) - used)
    assert report.languages == counts
    (note,) = report.notes
    assert says in note


def test_a_run_with_only_other_locales_is_rejected_and_writes_nothing(out):
    report = keytune.tune(["", Example("hallo", "de")], output=out, settings=QUICK)
    assert (report.accepted, report.skipped, out.exists()) == (False, 2, False)
    assert "`locale`" in report.reason


def test_examples_with_another_locale_are_never_new_and_fail_no_run(server):
    foreign = [
        {"text": text, "locale": locale} for text, locale in zip(GERMAN, ["de", "??"] * 10, strict=True)
    ]
    session = server.session(foreign)

    def counts():
        state = session.get().json()
        return state["example_count"], state["new_examples"]

    done = session.follow(session.train(**QUICK))[-1]
    assert (counts(), done["status"], "locale" in done["report"]["reason"]) == ((20, 0), "rejected", True)
    session.add([{"text": text, "locale": "en_US"} for text in MESSAGES[:10]])
    assert counts() == (30, 10)
    session.tuned(**QUICK)
    session.add([*foreign, "one more"])
    assert counts() == (51, 1)
