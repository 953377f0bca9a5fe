import pytest

from keytune.keyboard.suggest.terms import terms_of


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("", "."),
        ("Hi there, Zoë!! ok", ". Hi there , Zoë . ok"),
        ('one\r\n\r\n"Two" (three)', ". one . Two # three #"),
        ("don\N{RIGHT SINGLE QUOTATION MARK}t 'quote'", ". don't # quote #"),
        ("cafe\u0301 well-known", ". café well-known"),
        ("see https://a.example/secret or @name at 5pm. b4", ". see # or # at ."),
        ("ok👍🏽❤️ 🇳🇴 👨‍👩‍👧", ". ok 👍🏽 ❤️ 🇳🇴 👨‍👩‍👧"),
        ("नमस्ते दुनिया। привет", ". नमस्ते दुनिया . привет"),
        ("half \ud83d emoji", ". half emoji"),
        ("a " + "x" * 49, ". a #"),
    ],
    ids=range(10),
)
def test_terms(text, terms):
    assert terms_of(text) == terms.split()
