"""How often the secret filter misses a secret, and how often it drops ordinary text.

usage: python benchmarks/secret_filter.py [--seed N] [--draws N] [--show N] [FILE...]

Each FILE, or several joined by commas, is text of which nothing should go: a message on each line, or a data
set in JSON Lines. The secrets and the ids come from generators that share nothing with the filter: Faker, and
detect-secrets' patterns run backwards. The sentences around them are made up.

To measure another version, put its `adapters` folder on PYTHONPATH.
"""

import argparse
import json
import random
import string
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from detect_secrets.plugins import (
    aws,
    discord,
    github_token,
    gitlab_token,
    mailchimp,
    openai,
    sendgrid,
    stripe,
)
from detect_secrets.plugins import telegram_token as telegram
from faker import Faker
from rstr.xeger import Xeger

from keytune import Conversation, Document, Example
from keytune.corpus.corpus import as_example
from keytune.data.privacy import Screen

ENGLISH = ["en_US", "en_GB", "en_CA", "en_AU", "en_IN", "en_NZ"]
EUROPEAN = ["de_DE", "fr_FR", "es_ES", "it_IT", "nl_NL", "pl_PL", "sv_SE"]
OTHERS = ["pt_BR", "ru_RU", "ja_JP", "zh_CN"]
KEY_FORMATS = [
    detector.denylist[0]
    for detector in (
        aws.AWSKeyDetector,
        discord.DiscordBotTokenDetector,
        github_token.GitHubTokenDetector,
        gitlab_token.GitLabTokenDetector,
        mailchimp.MailchimpDetector,
        openai.OpenAIDetector,
        sendgrid.SendGridDetector,
        stripe.StripeDetector,
        telegram.TelegramBotTokenDetector,
    )
]

NO_CUE = "{}", "here you go: {}", "ok so it's {} I think", "{} thanks!"
PASSWORD = (
    "my password is {}",
    "the password for the laptop in the back office is {}",
    "netflix password {}",
    "PW - {}",
    "wifi key: {}",
    'DB_PASSWORD="{}"',
    "use {} as the password",
    "I changed the password yesterday. It's {} now",
    "Das Passwort fürs WLAN ist {}",
    "you can get into my account with {}",
)
ASKED = "What's the password?", "can you send me the wifi password", "Remind me of my bank password."
ANSWERED = "{}", "It is {}.", "Sure! You can get in with {}, all in lower case."
KEY = '"api_key": "{}"', "export SERVICE_TOKEN={}", "Authorization: Bearer {}", "the access key is {}"
CODE = "your code is {}", "{} is your verification code", "the PIN for my card is {}", "door code {}"
PHONE = "call me on {}", "my number is {}", "Tel. {}", "you can reach her at {} after six"
IDENTITY = "my SSN is {}", "national insurance number: {}", "passport no {}"
RECORD = "sheet: {0}\nQ: Who won?\nA: SELECT winner FROM {0}", "Where is order {}?", "The result was {}."

Kinds = dict[str, Callable[[], Example]]


class Generators:
    def __init__(self, seed: int) -> None:
        Faker.seed(seed)
        self.random = random.Random(seed)
        self.fakers = {locale: Faker(locale) for locale in ENGLISH + EUROPEAN + OTHERS}
        self.fake = self.fakers["en_US"]

    def of(self, locales: list[str]) -> Faker:
        return self.fakers[self.random.choice(locales)]

    def said(self, frames: tuple[str, ...], value: str) -> Example:
        return Example(self.random.choice(frames).format(value))

    def words(self) -> str:
        return self.random.choice(["", " "]).join(self.fake.words(self.random.randint(2, 4)))

    def drawn(self, alphabet: str, length: int) -> str:
        return "".join(self.random.choices(alphabet, k=length))

    def grouped(self, number: str, gaps: list[str]) -> str:
        return self.random.choice(gaps).join(number[start : start + 4] for start in range(0, len(number), 4))

    def address(self, locales: list[str]) -> str:
        return self.of(locales).address().replace("\n", self.random.choice(["\n", ", "]))

    def chat(self) -> Example:
        answer = self.said(ANSWERED, self.words()).text
        return Conversation([("user", self.random.choice(ASKED)), ("assistant", answer)])

    def secrets(self) -> Kinds:
        said, fake, choice = self.said, self.fake, self.random.choice
        everywhere = list(self.fakers)
        return {
            "passwords of plain words, announced": lambda: said(PASSWORD, self.words()),
            "the same, as the answer in a chat": self.chat,
            "random passwords of 8 to 16 characters, no cue": lambda: said(
                NO_CUE, fake.password(self.random.randint(8, 16), special_chars=choice([True, False]))
            ),
            "keys in nine services' formats, no cue": lambda: said(
                NO_CUE, Xeger(self.random).xeger(choice(KEY_FORMATS))
            ),
            "keys of letters alone, announced": lambda: said(KEY, self.drawn(string.ascii_lowercase, 32)),
            "codes and PINs, announced": lambda: said(CODE, self.drawn(string.digits, choice([4, 6, 8]))),
            "card numbers, no cue": lambda: said(
                NO_CUE, self.grouped(fake.credit_card_number(), ["", " ", "-", ", ", "/", "\n"])
            ),
            "IBANs, no cue": lambda: said(NO_CUE, self.grouped(self.of(EUROPEAN).iban(), ["", " "])),
            "identity numbers, announced": lambda: said(IDENTITY, self.of(["en_US", "en_GB", "en_CA"]).ssn()),
            "phone numbers, announced": lambda: said(PHONE, self.of(everywhere).phone_number()),
            "phone numbers, no cue": lambda: said(NO_CUE, self.of(everywhere).phone_number()),
            "the same, in a data set": lambda: Document(
                said(NO_CUE, self.of(everywhere).phone_number()).text
            ),
            "e-mail addresses, some with spaces or `[at]`": lambda: said(
                NO_CUE, self.of(everywhere).email(safe=False).replace("@", choice(["@", " @ ", " [at] "]))
            ),
            "postal addresses, English-speaking countries": lambda: said(NO_CUE, self.address(ENGLISH)),
            "postal addresses, seven European countries": lambda: said(NO_CUE, self.address(EUROPEAN)),
            "postal addresses, Brazil, Russia, Japan and China": lambda: said(NO_CUE, self.address(OTHERS)),
        }

    def record(self) -> Example:
        fake = self.fake
        layout = self.random.choice(["#-########-#", "###-#######-#######", "INV-####-######", "##-######"])
        values = (
            *(fake.numerify(layout), fake.numerify("%" + "#" * self.random.randint(6, 18)), fake.uuid4()),
            *(fake.isbn13(), fake.ean13(), fake.ipv4(), f"{fake.latitude()}, {fake.longitude()}"),
            *(str(fake.random_int(10**9, 2 * 10**9)), fake.iso8601(end_datetime=2_000_000_000)[:19]),
        )
        return Document(self.said(RECORD, self.random.choice(values)).text)


def examples_in(files: list[Path]) -> Iterator[Example]:
    for file in files:
        for line in filter(str.strip, file.read_text("utf-8").split("\n")):
            yield as_example(json.loads(line)) if file.suffix == ".jsonl" else Example(line)


def measure(name: str, examples: list[Example], are_secret: bool, show: int) -> None:
    screen = Screen()
    start = time.process_time()
    wrong = [example for example in examples if bool(screen.reason(example)) != are_secret]
    micros = 1e6 * (time.process_time() - start) / len(examples)
    print(
        f"| {name} | {len(examples):,} | {len(wrong):,} | {len(wrong) / len(examples):.3%} | {micros:.0f} |"
    )
    for example in wrong[:show]:
        print("   ", screen.reason(example), repr(example.text))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", metavar="FILE")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--draws", type=int, default=2000, help="of each generated kind")
    parser.add_argument("--show", type=int, default=0, help="print this many of each row's errors")
    options = parser.parse_args()
    generators = Generators(options.seed)
    draws = range(options.draws)

    print("| secrets | examples | missed | share | µs each |")
    for name, generate in generators.secrets().items():
        measure(name, [generate() for _ in draws], True, options.show)
    print("\n| ordinary text | examples | dropped | share | µs each |")
    measure("generated ids in a data set", [generators.record() for _ in draws], False, options.show)
    for names in options.files:
        files = list(map(Path, names.split(",")))
        measure(", ".join(file.name for file in files), list(examples_in(files)), False, options.show)


if __name__ == "__main__":
    main()
