"""The suggestion engine, as a keyboard uses it."""

import random
import string

import pytest

import keytune
from chats import chat_model
from factory import MESSAGES, STRING, made_up, random_llama
from keytune import Correction, InputError, Suggester
from keytune.keyboard.app.layout import Layout

DICTIONARY = "New York", "Kubernetes", "iPhone", "on my way", "tehy", "damn good", "Will", "IT"


@pytest.fixture(scope="module")
def loaded():
    with Suggester(dictionary=DICTIONARY, block=["sorry", "damn*", "Eric"]) as suggester:
        yield suggester


@pytest.fixture
def s(loaded):
    """It has learned nothing, unless `unlearn` is broken."""
    first = loaded.learn("")
    yield loaded
    loaded.unlearn(range(first, loaded.learn("")))


def words(suggester, context, typed="", count=3, taps=None):
    return [each.word for each in suggester.suggest(context, typed, count, taps).suggestions]


def learn(suggester, *examples):
    return [suggester.learn(example) for example in examples]


@pytest.mark.parametrize(
    ("context", "typed", "first", "autocorrect"),
    [
        ("thank", "", "you", None),
        ("see you", "tomo", "tomorrow", None),
        ("I saw", "teh", "the", "the"),
        ("I will", "definately", "definitely", "definitely"),
        ("it is not", "neccessary", "necessary", "necessary"),
        ("", "goodmorning", "good morning", "good morning"),
        ("I want", "tobgo", "to go", "to go"),
        ("I", "dont", "don't", "don't"),
        ("ok", "im", "I'm", "I'm"),
        ("", "Im", "I'm", "I'm"),
        ("I hope", "youre", "you're", "you're"),
        ("see you on", "monday", "Monday", "Monday"),
        ("I", "will", "will", None),
        ("I like", "it", "it", None),
        ("I think they", "werent", "weren't", "weren't"),
        ("you and", "i", "I", "I"),
        ("we went to", "london", "London", "London"),
        ("I WANT TO GO", "HOEM", "HOME", "HOME"),
        ("see you on", "Tuesdya", "Tuesday", "Tuesday"),
        ("my favorite", "colour", "colour", None),
        ("my name is", "Siobhan", "Siobhan", None),
        ("he said", "привет", "привет", None),
        ("we live in", "newyo", "New York", None),
        ("we use", "kube", "Kubernetes", None),
        ("", "Iphone", "iPhone", None),
        ("I am", "onmyway", "on my way", "on my way"),
    ],
)
def test_what_is_offered_first_and_what_the_space_bar_does(s, context, typed, first, autocorrect):
    answer = s.suggest(context, typed)
    assert (answer.suggestions[0].word, answer.autocorrect, answer.joins) == (first, autocorrect, False)


@pytest.mark.parametrize(
    "typed",
    [
        "well",
        "were",
        "its",
        "ill",
        "goooood",
        "b4",
        "tehy",
        "w",
        "e-mial",
        "wifi",
        "thx",
        "offence",
        "naïve",
        "ipads",
        "WR",
    ],
)
def test_the_space_bar_leaves_words_entries_and_what_is_no_plain_word(s, typed):
    assert [s.suggest(context, typed).autocorrect for context in ("", "I think", "I know that")] == [None] * 3


def test_a_contraction_gets_its_apostrophe_in_any_context(s):
    for meant in (
        "I'm",
        "he's",
        "won't",
        "can't",
        "you're",
        "should've",
        "that's",
        "isn't",
        "they're",
        "a lot",
    ):
        typed = meant.lower().replace("'", "").replace(" ", "")
        assert {s.suggest(context, typed).autocorrect for context in ("", "I think", "yeah but", "the")} == {
            meant
        }
    assert [s.suggest("", typed).autocorrect for typed in ("Dont", "DONT")] == ["Don't", "DON'T"]


@pytest.mark.parametrize(
    ("context", "typed"),
    [("I met", "Marek"), ("I met", "Jaxon"), ("hey yo", "u"), ("I told Sam", "e"), ("tell Ben", "ch")],
)
def test_the_space_bar_leaves_what_may_be_a_name_or_slang(s, context, typed):
    assert s.suggest(context, typed).autocorrect is None


def test_a_stray_space_is_closed_only_where_that_is_clear(s):
    clear, unclear = s.suggest("see you tomor", "row"), s.suggest("I want to log in", "to")
    assert (clear.autocorrect, clear.joins, clear.suggestions[0].joins) == ("tomorrow", True, True)
    assert (unclear.autocorrect, unclear.joins, unclear.suggestions[0].word) == (None, False, "to")
    assert s.suggest("see you tomor.", "row").joins is False


def test_probabilities_are_ranked_and_a_longer_list_starts_alike(s):
    for typed in "", "t", "thw":
        few, many = (s.suggest("I went to", typed, count).suggestions for count in (3, 20))
        probabilities = [each.probability for each in many]
        assert len({each.word.lower() for each in many}) == 20
        assert probabilities == sorted(probabilities, reverse=True)
        assert 0.3 < sum(probabilities) <= 1
        assert (few[0].word, few[0].probability) == (many[0].word, pytest.approx(probabilities[0], rel=0.05))


def test_taps_decide_between_two_words(s):
    centres = dict(zip(string.ascii_lowercase, Layout("qwerty").centres, strict=True))
    for towards, meant in ("o", "shot"), ("u", "shut"):
        taps = [centres["s"], centres["h"], 0.51 * centres["i"] + 0.49 * centres[towards], centres["t"]]
        offered = words(s, "the door was", "shit", 5, [tuple(tap) for tap in taps])
        assert next(word for word in offered if word in ("shot", "shut")) == meant


def test_a_new_word_is_offered_at_once_and_goes_with_its_example(s):
    before = s.suggest("see you at the", "flu")
    number = s.learn("see you at the Flumbrix")
    assert words(s, "see you at the", "flu")[0] == "Flumbrix"
    assert "Flumbrix" in words(s, "see you at the")
    assert words(s, "where is", "Flumvrix")[0] == "Flumbrix"
    s.unlearn([number])
    assert s.suggest("see you at the", "flu") == before
    assert "Flumbrix" not in words(s, "see you at the", "flumbri", 20)


def test_unlearning_some_examples_is_as_never_having_learned_them(s):
    prompts = [(" ".join(line.split()[:2]), typed) for line in MESSAGES[:12] for typed in ("", "s")]
    numbers = learn(s, *MESSAGES[:60])
    s.unlearn(numbers[::2])
    after_unlearning = [s.suggest(*prompt) for prompt in prompts]
    s.unlearn(numbers)
    learn(s, *MESSAGES[1:60:2])
    assert [s.suggest(*prompt) for prompt in prompts] == after_unlearning


def test_a_forgotten_phrase_leaves_and_is_not_learned_again():
    with Suggester(dictionary=["Quorvath Hall"]) as s:
        learn(s, "ask Quorvath, Snibbet said", "see Snibbet", "call Quorvath", "Snibbet is here")
        learn(s, "that is Quorvath's dog", "the ex-Quorvath road")
        s.forget("QUORVATH, snibbet")
        assert s.learn("quorvath, snibbet again") is None
        assert "Quorvath" not in words(s, "ask")
        assert "Quorvath" in words(s, "call")
        s.forget("quorvath")
        offered = [word for typed in ("Quorvat", "ex-Quorv") for word in words(s, "call", typed, 20)]
        assert not any("Quorvath" in word for word in offered)
        assert "Snibbet" in words(s, "see")


@pytest.mark.parametrize(
    "example", ["my password is Wexcombury99", Correction("my password is", "", "wexcombury")]
)
def test_a_secret_is_never_learned(s, example):
    assert s.learn(example) is None
    assert not any(word.lower().startswith("wexcom") for word in words(s, "my password is", "wexco", 20))


def test_a_correction_teaches_the_word_and_not_the_typo_or_the_context(s):
    s.learn(Correction("meet Zorblat at the", "flumvrx", "flumbrix", importance=1))
    assert "flumbrix" in words(s, "at the")
    assert not {"flumvrx", "Zorblat"} & {*words(s, "at the", "flumv", 20), *words(s, "meet", "Zorbl", 20)}
    assert s.suggest("to the", "flumvrx").autocorrect == "flumbrix"


def test_a_correction_that_no_speller_would_guess_is_remembered(s):
    assert "whatever" not in words(s, "ok", "wvr")
    (number,) = learn(s, Correction("", "wvr", "whatever", importance=1))
    assert s.suggest("ok", "wvr").autocorrect == "whatever"
    s.unlearn([number])
    assert "whatever" not in words(s, "ok", "wvr")


def test_a_correction_may_be_a_phrase(s):
    (number,) = learn(s, Correction("ok", "illbe", "I will be there", importance=1))
    assert s.suggest("yes", "illbe").autocorrect == "I will be there"
    s.unlearn([number])
    assert "I will be there" not in words(s, "yes", "iwillbether", 20)


def test_a_typo_that_was_sent_is_doubted_and_goes_once_it_is_corrected(s):
    learn(s, *MESSAGES[:40], "it is wierd", *MESSAGES[40:80])
    assert s.suggest("that is so", "wierd").autocorrect == "weird"
    learn(s, "it is wierd", "it is wierd")
    assert s.suggest("that is so", "wierd").autocorrect is None
    learn(s, Correction("so", "wierd", "weird", importance=1))
    assert ("wierd" in words(s, "it is", "wi"), s.suggest("it is", "wierd").autocorrect) == (False, "weird")


def test_a_link_is_not_learned_nor_a_deleted_examples_spelling_kept(s):
    learn(s, "see docs.example.com/d/xKqzWvbn and bit.ly/zqxWvk", "we love ZoRblax in Stratford-upon-Avon")
    s.unlearn(learn(s, "we love ZorbLAX"))
    assert not {"xKqzWvbn", "zqxWvk"} & {*words(s, "", "xkqz", 20), *words(s, "", "zqxw", 20)}
    assert (words(s, "we love")[0], words(s, "in", "Stratford-")[0]) == ("ZoRblax", "Stratford-upon-Avon")


def test_a_word_that_was_insisted_on_is_not_corrected_again(s):
    *_, insisted = learn(
        s, *[Correction("in", "teh", "the")] * 5, Correction("a cup of", "teh", "teh", importance=3)
    )
    assert s.suggest("one of", "teh").autocorrect is None
    s.unlearn([insisted])
    assert s.suggest("one of", "teh").autocorrect == "the"


def test_a_habit_is_not_corrected(s):
    learn(s, "i dont know", "dont worry", "so i said i dont", "and i left", "yes i did", "ok i will")
    assert [s.suggest("well", typed).autocorrect for typed in ("dont", "i")] == [None, None]


def test_a_new_habit_overtakes_an_older_one_that_was_commoner(s):
    learn(s, *["we are at Flumbrix"] * 30)
    assert words(s, "we are at")[0] == "Flumbrix"
    learn(s, *["we are at Quorvath"] * 15)
    assert words(s, "we are at")[:2] == ["Quorvath", "Flumbrix"]


def test_old_words_fade_whatever_their_context(s):
    learn(s, *["Flumbrix"] * 3)
    learn(s, *["so " * 1000] * 130)
    learn(s, "Flumbrax", "so " * 2000)
    assert words(s, "I like", "Flumbr")[:2] == ["Flumbrax", "Flumbrix"]


def test_case_follows_the_sentence_and_the_habit(s):
    assert all(word[0].isupper() for context in ("", "Hello there. ", 'ok\n"') for word in words(s, context))
    assert words(s, "Thank")[0] == "you"
    learn(s, *map(str.lower, MESSAGES[:80]), "ask McKay about NUS", "the NUS bus")
    assert all(word.islower() for word in words(s, ""))
    assert [words(s, "", typed)[0] for typed in ("mcka", "nus", "Becau")] == ["McKay", "NUS", "Because"]


def test_an_emoji_can_be_the_next_word_but_is_no_completion(s):
    learn(s, *["good night 😴", "love you ❤️"] * 3)
    assert ("😴" in words(s, "good night"), "❤️" in words(s, "love you")) == (True, True)
    assert "😴" not in words(s, "good night", "x", 20)


def test_accents_and_other_scripts(s):
    learn(s, "ask Zoë about the crème brûlée", "привет Наташа", "γεια σου κόσμε", "नमस्ते दुनिया")
    asked = (
        ("ask", "Zoe"),
        ("the crème", "brul"),
        ("привет", "Нат"),
        ("σου", "κοσμ"),
        ("नमस्ते", "दु"),
        ("the", "cre\u0300"),
    )
    assert [words(s, *each)[0] for each in asked] == ["Zoë", "brûlée", "Наташа", "κόσμε", "दुनिया", "crème"]
    assert words(s, "привет", "Наиаша")[0] == "Наташа"


def test_a_blocked_word_is_never_offered_in_any_form(s):
    learn(s, *["I am so sorry", "SORRY Eric's damned cat", "so ｓｏｒｒｙ"] * 20)
    asked = [
        "",
        "s",
        "sorr",
        "SORRY",
        "sorty",
        "sosorry",
        "Eric",
        "Eric's",
        "erics",
        "damn",
        "damng",
        "damnit",
        "ry",
    ]
    for context in "I am so", "", "I am sor":
        for typed in asked:
            answer = s.suggest(context, typed, 20)
            offered = " ".join(
                [answer.autocorrect or "", *(each.word for each in answer.suggestions)]
            ).lower()
            assert len(answer.suggestions) >= 3
            assert not {"sorry", "eric", "eric's", "ｓｏｒｒｙ"} & set(offered.split())
            assert "damn" not in offered
    assert s.suggest("I am so", "sorry").autocorrect is None


def test_a_slur_is_offered_only_to_someone_who_uses_it(s):
    assert "retard" not in words(s, "what a", "retar", 20)
    s.learn("this will retard its growth")
    assert "retard" in words(s, "this will", "retar")


def test_any_context_and_letters_give_an_answer(s):
    rng = random.Random(0)
    alphabet = "aeT '-.\n\0\ud83d\u0301\u200d😀ßİǅ中<XBU>▁1"
    contexts = ["word " * 1_000_000, "x" * 5000, "中" * 144, "\u0301" * 5000, "<XBU><CHAR_A>"]
    contexts += ["".join(rng.choices(alphabet, k=rng.randint(0, 30))) for _ in range(120)]
    for context in contexts:
        typed = "".join(rng.choices(alphabet, k=rng.choice([0, 1, 2, 5, 48])))
        s.learn(context[:200])
        answer = s.suggest(context, typed, taps=[(rng.random(), rng.random()) for _ in typed])
        assert answer.suggestions
        assert 0 < sum(each.probability for each in answer.suggestions) <= 1 + 1e-6
        assert answer.model_dump_json()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.suggest("a", "b" * 49), "at most 48"),
        (lambda s: s.suggest("a", count=0), "from 1 to 20"),
        (lambda s: s.suggest("a", "bc", taps=[(0.5, 0.5)]), "for each typed letter"),
        (lambda s: s.suggest(None), "must be strings"),
        (lambda s: s.suggest("a", "b", taps=5), "list of"),
        (lambda s: s.forget(None), "must be a string"),
        (lambda s: s.learn(5), "must be a string"),
        (lambda s: s.learn(keytune.Conversation([("user", "hi"), ("assistant", "yes")])), "own turns"),
        (lambda s: s.unlearn([10**9]), "learn gave"),
        (lambda s: s.forget(" "), "blank"),
        (lambda s: Suggester(layout="dvorak"), "qwerty, qwertz, azerty"),
        (lambda s: Suggester(dictionary="word"), "list of words"),
    ],
    ids=range(12),
)
def test_bad_input_is_named(s, call, message):
    with pytest.raises(InputError, match=message):
        call(s)


@pytest.mark.slow
def test_a_chat_model_works_too_until_it_is_closed(tmp_path):
    with Suggester(chat_model(tmp_path)[0]) as s:
        learn(s, *made_up(20, 0), "see you at the allotment")
        assert words(s, "see you at the", "al")[0] == "allotment"
        assert (words(s, "", "neccessary")[0], len(words(s, ""))) == ("necessary", 3)
    with pytest.raises(InputError, match="closed"):
        s.suggest("see you")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "typed", "word"), [("de", "vieleicht", "vielleicht"), ("ru", "спосибо", "спасибо")]
)
def test_a_model_in_another_language_has_that_languages_words(tmp_path, language, typed, word):
    model = random_llama(tmp_path / "model.gguf", metadata={"keyboardlm.languages": (language, STRING)})
    with Suggester(model) as s:
        assert word in map(str.lower, words(s, "", typed))
        assert "neighborhood" not in words(s, "", "neighborhoo", 20)


@pytest.mark.slow
def test_a_language_without_a_list_has_the_words_that_its_model_knows(tmp_path):
    data = keytune.STARTER.read_bytes()
    key = b"keyboardlm.languages\x08\0\0\0\x02" + bytes(7)
    (model := tmp_path / "model.gguf").write_bytes(data.replace(key + b"en", key + b"fi"))
    assert keytune.inspect(model).languages == ["fi"]
    with Suggester(model) as s:
        assert words(s, "I really", "apologi")[0] == "apologize"
        assert "heterosexuality" not in words(s, "", "heterosexualit", 20)


def test_eval_counts_what_a_typist_gets_from_it():
    earlier, later = (
        ["the Flumbrix is open"] * 3,
        ["the Flumbrix is shut", "ask Quorvath", "ask Quorvath teh way"],
    )
    saved = keys = offered = replaced = 0
    with Suggester() as s:
        learn(s, *earlier)
        for line in later:
            for place, word in enumerate(line.split()):
                context = " ".join(line.split()[:place])
                pressed = next(
                    (n for n in range(min(len(word), 5)) if word in words(s, context, word[:n])), len(word)
                )
                saved, keys, offered = (
                    saved + len(word) - pressed,
                    keys + len(word) + 1,
                    offered + (pressed == 0),
                )
                replaced += bool(s.suggest(context, word).autocorrect)
            s.learn(line)
    figures = keytune.evaluate(later, earlier=earlier).suggester
    assert (figures.keystrokes_saved, figures.top3, figures.replaced) == (saved / keys, offered / 10, 0.1)
    assert replaced == 1
    assert keytune.evaluate(later, suggester=False).suggester is None
    assert 0.5 < figures.autocorrect <= 1
