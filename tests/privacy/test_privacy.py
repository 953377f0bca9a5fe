"""Secrets and forgotten phrases are recognised, and ordinary chat is left alone."""

import json

import pytest

from keytune import Conversation, Correction, Document, Example, InputError
from keytune.corpus.corpus import as_example
from keytune.data.privacy import Screen, secret_in  # where the manual of 0.1.1 imports it from
from keytune.privacy.phrase import Phrase
from paths import CASES

SECRETS = {
    "password": [
        "my password is sunflower",
        "passphrase correct horse battery staple",
        "my netflix login is anna and marmaladesky",
        "the credentials are anna, marmaladesky",
        "la clave del wifi es mermelada",
        "mi clave es mermelada",
        "le code wifi est marmelade",
        "a senha é marmelada",
        "пароль от вайфая мармелад",
        "пароль от почты мармелад",
        "senha do wifi marmelada",
        "lösenordet är marmelad",
        "passordet er marmelade",
        "olvidé mi contraseña, es mermelada",
        "my password manager password is marmalade",
        "mysql -u root -pmarmaladesky",
        "mysqldump -pmarmalade shop",
        "sshpass -p marmalade ssh home",
        "curl -u anna:marmalade localhost",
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
        "the password for the shared account that dad set up last christmas is marmalade",
        "the password for Mr. Berg's laptop is marmalade",
        "password for the wifi at home marmalade",
        "password for gmail hunter2",
        "WiFi PW marmalade",
        "Password -> marmalade",
        "password... marmalade",
        "Password\nmarmalade",
        "password: [marmalade]",
        "the code for the wifi is marmalade",
        "wifi: marmalade",
        "the password is a long way from home",
        "my passphrase is correct horse battery staple",
        "the password is password",
        "use marmalade as the password",
        "I changed the password. It's marmalade sky now",
        "forgot the password? it's marmalade",
        "user anna pass marmaladesky",
        '{"dbPassword":"marmalade"}',
        r"{\"password\": \"marmalade\"}",
        "<password>marmalade</password>",
        "the PIN for my card is 1984",
        "密码abcd1234",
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
        "API_KEY=" + "abcdefgh" * 2,
        "'client_secret': 'sunflowerfield'",
        "my token is " + "abcdefgh" * 3,
        "Authorization: Bearer " + "abcdefgh",
        "session_id: " + "0a1b2c3d" + "-0000" * 3 + "-" + "0" * 12,
        "Q7WX2-9KD4M-B8T3R-6YH5N",
    ],
    "code": [
        "the alarm is 4821#",
        "key safe is 4821",
        "lockbox: 4821",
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
        "4111/1111/1111/1111",
        "4111\n1111\n1111\n1111",
        "41 11 11 11 11 11 11 11",
        "3782, 822463, 10005",
        "order 4111111111111111",
        "MT84 MALT 0110 0001 2345 MTLC AST0 01S it is",
        "my account number is 12345678",
        "DE89 3704 0044 0532 0130 00",
        "iban gb82west12345698765432",
    ],
    "identity": ["123-45-6789", "my passport number is X1234567", "NRIC S1234567D"],
    "phone": [
        "9123 4567",
        "91234567",
        "my no is 98765 43210",
        "mum's on 07700 900123",
        "call 202 555 0143 24/7",
        "to order 202-555-0143",
        "https://wa.me/447700900123",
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
        "anna @ example . org",
        "anna.berg at example.org",
        "anna (at) example (dot) org",
        "anna AT example DOT org",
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
        "1600 Broadway",
        "1 Embarcadero, San Francisco, CA 94105",
        "5 The Hawthorns, Leeds",
        "7 the green, richmond",
        "Flat 2, 10 Highfield",
        "Am Markt 3\n12345 Berlin",
        "PO Box 1234",
        "postcode SW1A 1AA",
    ],
}
ORDINARY = [
    "olvidé mi contraseña otra vez",
    "j'ai oublié mon mot de passe hier",
    "esqueci minha senha completamente",
    "jag har glömt lösenordet igen",
    "какой пароль от личного кабинета",
    "la clave es la paciencia",
    "the password manager is great",
    "our password policy is ridiculous",
    "the login is slow and confusing",
    "mysql -u root -p shop",
    "mysql -P3306",
    "password for netflix keeps failing",
    "the alarm is 6:30",
    "the door is 1981 mm",
    "from 0900-1700",
    "open 0830 - 1745",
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
    "the password is on the fridge",
    "password reset again",
    "the wifi is unreliable",
    "see you @ home. Co workers too",
    "look at example.org",
    "going 2 the park, then home",
    "we saw 3 Broadway shows",
    "order 4820193847 has shipped",
    "sheet 2-18342907-4, or rather 2-17720451-4",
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
SECRET_CHATS = {
    "password": [
        ("whats the wifi password", "marmalade"),
        ("Password for the router, please", "You can get in with marmalade sky."),
        ("I need the wifi password", "Which network?", "Home", "That would be marmalade"),
        ("What's the wifi password?", "I can't share it.", "Please", "OK, it's marmalade"),
        ("What's the password? I'm at Anna's.", "marmalade, don't tell anyone"),
        ("Hello", "Please enter your password.", "marmalade", "Thanks"),
        ("What's my PIN?", "It's 1984, as always."),
        ("Wie lautet das WLAN-Passwort?", "Sonnenblume"),
        ("Give me a login", "Take Xk9mPq2z"),
    ],
    "key": [("What is our API key?", "It is sunflowerfield.")],
    "code": [("What's the door code?", "It is 4821.")],
    "card": [("Pay it", "Paid with 4242424242424242."), ("And the CVV?", "123")],
    "phone": [("What's Anna's number?", "91234567"), ("Who?", "Anna, 98765 43210"), ("Who?", "+6591234567")],
    "address": [("Where does Anna live?", "12 Larkspur")],
}
ORDINARY_CHATS = [
    ("How do I reset my password?", "Open Settings and choose Security."),
    ("I forgot my password", "No problem. Follow the link on the sign-in page."),
    ("What is a strong password?", "A strong password is long and hard to guess."),
    ("What's the wifi password?", "Sorry, I don't know."),
    ("What is the best password manager?", "Bitwarden is popular."),
    ("What is an API key?", "An API key is authentication material for programs."),
    ("Read a password", 'password = input("Password: ")'),
    ("A config?", '{"api_key": "YOUR_API_KEY", "password": "<password>"}'),
    ("Encode it", "return base64.b64encode(list2cmdline(x)) or 0xEDB88320"),
    ("What is 48201938 + 12938475?", "61140413"),
    ("Sort 4821, 9310, 2277, 6104", "2277, 4821, 6104, 9310"),
    ("Sort 48 21 93 10 22", "10 21 22 48 93"),
    ("The population of China?", "About 1411750123."),
    ("Who called the episode so?", "SELECT writer FROM 1-10953197-4"),
    ("Which has production code 9ABX02?", "The pilot, GE40LFR77."),
    ("Where is 4242424242424243?", "At 51.170.65.19, since 1700000123."),
    ("The ISBN?", "978-0-306-40615-7, or 123e4567-e89b-12d3-a456-426614174000."),
]


def chat(turns):
    return Conversation((("user", "assistant")[number % 2], turn) for number, turn in enumerate(turns))


def reasons_in(name):
    lines = (CASES / name).read_text().splitlines()
    return [Screen().reason(as_example(json.loads(line))) for line in lines]


@pytest.mark.parametrize(("kind", "text"), [(kind, text) for kind in SECRETS for text in SECRETS[kind]])
def test_a_secret_is_found_and_named(kind, text):
    assert secret_in(text) == kind


@pytest.mark.parametrize(
    "start",
    [
        *("密码是", "adgangskoden er ", "het wachtwoord is ", "le mot de passe est ", "das Passwort ist "),
        *("la password è ", "パスワードは", "비밀번호는 ", "passordet er ", "hasło to ", "a senha é "),
        *("пароль это ", "la contraseña es ", "lösenordet är "),
    ],
)
def test_a_password_is_found_in_each_language_that_the_manual_names(start):
    assert secret_in(f"{start}marmalade") == "password"


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_chat_is_no_secret(text):
    assert secret_in(text) is None


@pytest.mark.parametrize("kind", [Example, Document])
def test_each_reported_line_is_left_out(kind):
    reasons = [Screen().reason(kind(line)) for line in (CASES / "secrets.txt").read_text().splitlines()]
    assert reasons == [*["password"] * 5, "key", "phone", "email", "address", "address", "card"]


def test_the_reported_chats_are_left_out_and_the_reported_ids_are_not():
    assert reasons_in("chat-secrets.jsonl") == ["password"] * 2
    assert reasons_in("secret-false-alarm-1.jsonl") == [None] * 3


@pytest.mark.parametrize(("kind", "turns"), [(kind, t) for kind in SECRET_CHATS for t in SECRET_CHATS[kind]])
def test_a_secret_is_found_across_turns(kind, turns):
    assert Screen().reason(chat(turns)) == kind


def test_a_secret_is_found_in_a_system_prompt():
    turns = [
        ("system", "You are a concierge. The wifi key is marmalade."),
        ("user", "Hi"),
        ("assistant", "Hi"),
    ]
    assert Screen().reason(Conversation(turns)) == "password"


@pytest.mark.parametrize("turns", ORDINARY_CHATS)
def test_a_data_sets_numbers_and_its_talk_of_passwords_are_no_secrets(turns):
    assert Screen().reason(chat(turns)) is None


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["a", "1 ", "a.", "a-", "@", "pin ", "pw is ", "://", "\u0301\u0316"])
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
