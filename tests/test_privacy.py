"""Secrets and forgotten phrases are recognised, and ordinary chat is left alone."""

import pytest

from keytune import Correction, Example, InputError
from keytune.data.privacy import Phrase, Screen, secret_in

SECRETS = {
    "password": [
        "my password is sunflower",
        "The wifi password for the flat is: bluewhale",
        "I changed the password to marmalade",
        "the password's swordfish",
        "swordfish is the wifi password",
        'try password "open sesame"',
        "pw: marmalade",
        "password hunter2",
        "my PIN is 1984",
        "the pin for the card 4821",
        "Das WLAN-Passwort lautet sonnenblume",
        "mon mot de passe est tournesol",
        "la contraseña es girasol",
        "пароль: подсолнух",
        "パスワードはひまわりです",
        "Tr0ub4dor&3",
        "it's hunter2!",
        "try (Xk9mPq2z).",
        "Summer2024!",
        "P@ssword",
        "kQvTzRwp",
        "login: anna / hunter2",
        "fluffy1234",
        "xokwym-9Nidba-qycgab",
        "postgres://anna:tulip@db.example.org/app",
    ],
    "key": [
        "sk-" + "abcdefgh" * 3,
        "use ghp_" + "a1B2" * 9,
        "AKIA" + "EXAMPLEEXAMPLEXX",
        "-----BEGIN OPENSSH " + "PRIVATE KEY-----",
        "the api key is abcdefghijk12345",
        "https://example.org/reset?token=abcdefgh",
        "https://example.org/hook/9f86d081884c7d659a2feaa0c55ad015",
        "Q7WX2-9KD4M-B8T3R-6YH5N",
    ],
    "code": [
        "your code is 482913",
        "482913 is your verification code",
        "OTP 4821",
        "Dein Bestätigungscode: 482 913",
        "the door code is 2019",
        "code: X7K2P9",
        "验证码482913",
        "482913",
        "try 482913 now",
    ],
    "card": [
        "4111 1111 1111 1111",
        "pay with 5500-0000-0000-0004 please",
        "4242424242424242 12/29",
        "3782 822463 10005",
        "cvv 123",
        "DE89 3704 0044 0532 0130 00",
        "iban gb82west12345698765432",
    ],
    "phone": [
        "+44 20 7946 0958",
        "+4915112345678",
        "(202) 555-0143",
        "202.555.0143",
        "it's 2025550143.",
        "555-0143",
        "call 5550143",
        "06 39 98 12 34",
        "06.39.98.12.34",
        "030/23125 678",
        "".join(chr(0xFF10 + int(digit)) for digit in "09012345678"),
    ],
    "email": [
        "write to anna.b+x@mail.example.org!",
        "jörg@bücher.example",
        "anna@example. com",
        "anna [at] example.org",
        "anna at gmail dot com",
        "anna@\N{ZERO WIDTH SPACE}example.org",
    ],
    "address": [
        "I live at 42 Wintergreen Lane",
        "come to 221b baker st. after work",
        "1600 N Old Mill Rd, apt 4",
        "we moved to 17 Larkspur last week",
        "it's 450 E 700 N",
        "my address is Fernleigh, no 9",
        "Lindenstraße 12, bei Moos klingeln",
        "ich bin im Amselweg 4a",
        "12 rue des Lilas",
        "calle de la Paz 23",
        "via Roma 15",
        "Prinsengracht 263",
        "blk 123 #05-67",
        "PO Box 1234",
        "postcode SW1A 1AA",
    ],
}
ORDINARY = [
    "it's a 5 minute drive, or 2 miles down the road",
    "a 4 way street and a 2 lane road",
    "meet me on Baker Street at 8",
    "2017 has been way better",
    "I came 2nd place, with a 500 gb hard drive",
    "ich muss weg 10 Uhr passt",
    "sent via email 3 days ago",
    "I forgot my password again",
    "my password is too long",
    "what is the password?",
    "pin it to the board",
    "I wrote that code in 2019",
    "my zip code is 84604",
    "the key is practice",
    "from 1999-2004, then 2014 2015 2016 2017",
    "see you 10:30-11:45 or 10am-11am on 24.12.2025",
    "2025-12-24 18:30, or 01/02/2025 10.30",
    "call me on 24.12.2025",
    "it was $1,299,999.99, or 1.250.000 €, or 1000000000",
    "rent is 800-1000",
    "pi is 3.14159265358",
    "1 2 3 4 5 6 7 8 9 10",
    "my 2nd PS4! an mp3, a 1920x1080 screen and an iPhone15",
    "the zorblaxified snorfblatt on YouTubeMusic",
    "meet @ noon, ask @annabel1990, #Euro2024",
    "https://www.youtube.com/watch?v=aB3dE5fG7hI",
    "https://example.org/news/2024/05/12/top-10-films-of-the-1990s-123456789",
    "",
]


@pytest.mark.parametrize(("kind", "text"), [(kind, text) for kind in SECRETS for text in SECRETS[kind]])
def test_a_secret_is_found_and_named(kind, text):
    assert secret_in(text) == kind


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_chat_is_no_secret(text):
    assert secret_in(text) is None


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["a", "1 ", "a.", "a-", "@", "pin ", "://", "\u0301\u0316"])
def test_a_secret_is_found_after_a_long_run(unit):
    screen = Screen(["tulip"])
    assert screen.reason(Example(unit * 100_000 + " and then try Xk9mPq2z")) == "password"


def test_a_correction_is_judged_by_both_of_its_words():
    screen = Screen(["anna berg"])
    assert screen.reason(Correction("my password is", "", "tulip")) == "password"
    assert screen.reason(Correction("try", "Xk9mPq2z", "camps")) == "password"
    assert screen.reason(Correction("ask Anna", "berg", "bert")) == "forgotten"
    assert screen.reason(Correction("ask Anna ", "brg", "Berg")) == "forgotten"
    assert screen.reason(Correction("ask Anna", "teh", "the")) is None


def test_secrets_may_be_kept_but_a_forgotten_phrase_never():
    screen = Screen("tulip", keep_secrets=True)
    assert screen.reason(Example("pw: a rose")) is None
    assert (
        screen.reason(Example("pw: tulip")) == Screen(["tulip"]).reason(Example("pw: tulip")) == "forgotten"
    )


@pytest.mark.parametrize(
    ("phrase", "text", "found"),
    [
        ("Anna Berg", "with ANNA \r\n berg.", True),
        ("ann", "Ann's here", True),
        ("ann", "planning with Anna", False),
        ("anna berg", "annaberg, or annab erg", False),
        ("42", "room 142", False),
        ("café", "CAFE\N{COMBINING ACUTE ACCENT}!", True),
        ("cafe", "cafe\N{COMBINING ACUTE ACCENT}", False),
        ("Straße", "STRASSE", True),
        ("izmir", "İZMİR", True),
        ("o'neil", "O\N{RIGHT SINGLE QUOTATION MARK}Neil", True),
        ("tulip", "tu\N{SOFT HYPHEN}lip \ud83d", True),
        ("c++", "c++17", True),
        ("田中", "明日田中さんと", True),
        ("anna", "明日Annaと", True),
        ("राम", "रामायण", False),
        ("राम", "श्री राम जी", True),
    ],
)
def test_a_phrase_matches_whole_words_however_they_are_written(phrase, text, found):
    for given in (phrase, Phrase.load(Phrase.of(phrase).dump())):
        assert Screen(["other", given]).reason(Example(text)) == ("forgotten" if found else None)


def test_a_stored_phrase_is_salted_and_not_in_clear():
    first, second = Phrase.of("tulip"), Phrase.of("tulip")
    assert first.digest != second.digest
    assert Phrase.load(first.dump()) == first
    assert all(form not in first.dump() + repr(first) for form in ("tulip", b"tulip".hex()))


@pytest.mark.parametrize("phrase", ["", " \n", "\N{ZERO WIDTH SPACE}"])
def test_a_blank_phrase_is_refused(phrase):
    with pytest.raises(InputError, match="blank"):
        Screen([phrase])


def test_a_damaged_stored_phrase_is_refused():
    with pytest.raises(InputError, match="not a phrase"):
        Phrase.load(Phrase.of("tulip").dump()[:-1])
