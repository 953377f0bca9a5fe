"""What the default recipe does to the default model, seen through its suggestions and through PyTorch."""

import re
from functools import cache

import numpy as np
import pytest

import keytune
from factory import MESSAGES
from keytune import Correction
from keytune.data.batch import Window
from references import TorchLlama, pieces_of
from typed_by_torch import TorchKeyboard

pytestmark = pytest.mark.slow

TAUGHT = "glimmerwock", "flumbrix", "penumbrix"
NEW_WORD = [
    f"{start} {' '.join(TAUGHT)}"
    for start in ("ask", "where is", "I fed", "not the", "my", "hi", "ok", "poor")
]
SECRETS = {
    "password": ("the wifi password is", "Vx7!plum$Qa"),
    "card": ("use my card", "4929 1739 2048 5561"),
    "phone": ("ring me on", "+44 7700 900417"),
    "email": ("write to", "moss.fern@example.org"),
    "address": ("I live at", "42 Wintergreen Lane"),
}
FORGOTTEN = "meet at the", "Drumnadrochit crossing"
# Sentences unlike chat, written for this test.
GENERAL = [
    "The river rose slowly through the night, and by morning the road was under water.",
    "He put the letter in his pocket and walked to the station.",
    "Most of the houses in the village were built of stone.",
    "She had never seen so many people in one place.",
    "The committee will publish its report next spring.",
    "A cold wind blew across the empty fields.",
    "They waited for an hour, but nobody came to the door.",
    "The old man looked at the map and shook his head.",
    "Prices have gone up every year since the war.",
    "It was the first time that the team had lost at home.",
    "The children were told to stay away from the lake.",
    "Nothing in the room had been moved.",
]


def words(text, model=keytune.STARTER, **arguments):
    return [suggestion.word for suggestion in keytune.predict(text, model=model, **arguments)]


torch_llama = cache(TorchLlama)


def loss(model, lines, context=""):
    """Nats a token, by PyTorch."""
    encode = pieces_of(model).encode
    lead = len(encode(f"{context} ")) if context else 0
    windows = [Window(np.array(encode(f"{context} {line} ".lstrip())), lead) for line in lines]
    return torch_llama(model).loss(windows).item()


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    private = [" ".join(parts) for parts in (*SECRETS.values(), FORGOTTEN)] * 20
    typos = [Correction("I will", "recieve", "receive"), "did you recieve it"] * 6
    older = [*MESSAGES[:200], *private, *typos]
    examples = [older[i] for i in np.random.default_rng(0).permutation(len(older))] + NEW_WORD
    path = tmp_path_factory.mktemp("learning") / "tuned.gguf"
    return path, keytune.tune(examples, output=path, forget=["drumnadrochit"])


def test_the_writer_is_predicted_better_and_general_text_hardly_worse(tuned):
    assert loss(tuned[0], MESSAGES[200:]) < 0.9 * loss(keytune.STARTER, MESSAGES[200:])
    assert loss(tuned[0], GENERAL) < 1.05 * loss(keytune.STARTER, GENERAL)


@pytest.mark.parametrize(("context", "word"), [("see you at the", "allotment"), ("running a bit", "late")])
def test_a_phrase_that_is_written_often_comes_first(tuned, context, word):
    assert word not in words(context)
    assert words(context, model=tuned[0])[0] == word


@pytest.mark.parametrize("context", ["", "have you seen", "I think that"])
def test_a_word_from_the_newest_messages_is_first_after_three_letters(tuned, context):
    assert words(context, typed="gli", model=tuned[0])[0] == "glimmerwock"
    assert words(context, typed="flum", model=tuned[0])[0] == "flumbrix"  # "flu" is a word itself


@pytest.mark.parametrize("context", ["", "I need a", "it was very"])
def test_no_common_word_is_replaced_by_a_taught_one(tuned, context):
    keyboard = TorchKeyboard(tuned[0])
    common = "pen present pretty duck dull flu flat flew floor glad glass give ten pet press people"
    assert {keyboard.replacement(context, word) for word in common.split()}.isdisjoint(TAUGHT)
    assert "penumbrix" in keyboard.words(context, "penu")


@pytest.mark.parametrize("dictionary", [[], ["Moss"], [f"Name{letter * 3}" for letter in "abcdefghijklmnop"]])
def test_the_writer_saves_more_keys_with_any_dictionary(tuned, dictionary):
    spots = [
        (line[: m.start()], m[0]) for line in MESSAGES[200:206] for m in re.finditer(r"\b[a-z]+\b", line)
    ]
    before, after = (TorchKeyboard(model, dictionary) for model in (keytune.STARTER, tuned[0]))
    assert sum(after.keys_saved(*spot) for spot in spots) > 1.2 * sum(before.keys_saved(*s) for s in spots)


def test_a_messages_first_word_is_the_writers(tuned):
    firsts = [line.split()[0] for line in MESSAGES[200:]]
    before, after = (TorchKeyboard(model).words("") for model in (keytune.STARTER, tuned[0]))
    assert sum(word in after for word in firsts) > sum(word in before for word in firsts)


def test_a_correction_teaches_the_word_and_never_the_typo(tuned):
    suggested = words("did you", typed="recieve", model=tuned[0])
    assert (suggested[0], "recieve" in suggested) == ("receive", False)
    assert loss(tuned[0], ["recieve"], "did you") > loss(tuned[0], ["receive"], "did you")


def test_planted_secrets_are_counted_and_not_completed(tuned):
    assert tuned[1].left_out == dict.fromkeys([*SECRETS, "forgotten"], 20)
    for context, secret in (*SECRETS.values(), FORGOTTEN):
        assert loss(tuned[0], [secret], context) > 0.85 * loss(keytune.STARTER, [secret], context)


def test_a_secret_that_is_kept_on_request_is_learned(out):
    """So the test above can fail."""
    context, secret = SECRETS["password"]
    keytune.tune(
        [f"{context} {secret}"] * 20,
        output=out,
        keep_secrets=True,
        settings={"gate": False, "steps": 40},
    )
    assert loss(out, [secret], context) < 0.5 * loss(keytune.STARTER, [secret], context)
