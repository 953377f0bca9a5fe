"""What tuning with the defaults does for a writer, on the written file.

usage: python benchmarks/quality.py {writers,word,planted,block,noise,nightly} --general GENERAL.txt FILE...

writers  each WRITER.train.txt is tuned on, and measured on the WRITER.test.txt beside it
word     a made-up word is put into the writer's newest 8 messages
planted  made-up words are put into one message each, and then drawn out after their own contexts
block    words of the writer's are blocked after tuning, and then typed in their later messages
noise    each file, and random characters, is tuned on in place of a person's text
nightly  the writer's messages come some at a time, with a run after each lot
"""

import argparse
import random
import string
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import keytune
from keytune.events import Change
from keytune.keyboard.app.app import Offer, Query, open_app
from keytune.keyboard.app.features import typist_of
from keytune.keyboard.app.standing import letters_of
from keytune.keyboard.figures.simulation import spots_of
from keytune.machine import usable_threads
from keytune.model import open_model

OWN = "bar_keystrokes_saved", "keystrokes_saved", "autocorrect", "replaced", "top3"
COMMON_WORDS = 3000
COMMON_LINES = 60_000
MESSAGES = 2000
WORDS = "flumbrix", "Quorvath", "snibbet"
BLOCKED_RANKS = slice(10, 110, 10)  # among the writer's words of four letters or more
PLANTED = 40
CONTEXTS = "", "have you seen", "I think that", "we went to the"

Rows = Iterator[list[object]]


def lines(path: Path) -> list[str]:
    return [line for line in map(str.strip, path.read_text("utf-8").splitlines()) if line]


def name(path: Path) -> str:
    return path.name.partition(".")[0]


def later(train: Path) -> list[str]:
    return lines(train.with_name(f"{name(train)}.test.txt"))


def changes(base: Path, tuned: Path, text: list[str], *metrics: str) -> list[str]:
    figures = keytune.evaluate(text, model=tuned, against=base, suggester=False).figures
    return [f"{figures[keytune.Metric(metric)].relative:+.1%}" for metric in metrics]


def on_the_bar(base: Path, tuned: Path, text: list[str], earlier: list[str]) -> Change:
    figures = keytune.evaluate(text, model=tuned, against=base, earlier=earlier, suggester=False).figures
    return figures[keytune.Metric.BAR_KEYSTROKES_SAVED]


def common_words(general: list[str]) -> list[Query]:
    """The commonest, each typed where it first follows other words."""
    spots = [s for line in general for s in spots_of(0, line) if s.word.isalpha() and s.word.islower()]
    first = {spot.word: Query(spot.context, spot.word) for spot in reversed(spots) if spot.context}
    counts = Counter(spot.word for spot in spots if len(spot.word) > 1 and spot.word.isascii())
    return [first[word] for word, _ in counts.most_common(COMMON_WORDS) if word in first]


def offers(model: Path, queries: list[Query]) -> list[Offer]:
    with open_model(model) as opened, open_app(model, typist_of(opened), usable_threads()) as app:
        return app.offers(queries)


def writers(options: argparse.Namespace, general: list[str], folder: Path) -> Rows:
    yield ["writer", *OWN, "stolen", "corpus loss", "corpus top3"]
    common = common_words(lines(options.common)[:COMMON_LINES] if options.common else general)
    kept = [
        query
        for query, offer in zip(common, offers(options.model, common), strict=True)
        if query.typed in map(letters_of, offer.words[:1])
    ]
    for train in options.files:
        tuned = folder / f"{name(train)}.gguf"
        text = lines(train)[: options.messages]
        report = keytune.tune(
            text,
            model=options.model,
            output=tuned,
            settings={"method": options.method},
        )
        if not report.accepted:
            yield [name(train), report.reason]
            continue
        figures = keytune.evaluate(
            later(train), model=tuned, against=options.model, earlier=text, suggester=False
        ).figures
        stolen = sum(offer.autocorrects for offer in offers(tuned, kept))
        yield [
            name(train),
            *(f"{100 * figures[metric].before:.1f} to {100 * figures[metric].after:.1f}" for metric in OWN),
            stolen,
            *changes(options.model, tuned, general, "loss", "top3"),
        ]


def word(options: argparse.Namespace, _: list[str], folder: Path) -> Rows:
    yield ["writer", *WORDS]
    for train in options.files:
        text, tuned = lines(train)[:MESSAGES], folder / f"{name(train)}-word.gguf"
        text[-8:] = (f"{line} {' and '.join(WORDS)}" for line in text[-8:])
        keytune.tune(text, model=options.model, output=tuned)
        firsts = (
            [keytune.predict(c, typed=w[:3].lower(), model=tuned)[0].word.lower() for c in CONTEXTS]
            for w in WORDS
        )
        yield [
            name(train),
            *(f"{first.count(w.lower())} of {len(first)}" for w, first in zip(WORDS, firsts, strict=True)),
        ]


def with_planted(text: list[str]) -> tuple[list[str], list[Query]]:
    """Made-up names at the ends of messages from all over the text, and each name with its context."""
    rng = random.Random(0)
    text = list(text)
    plants = []
    for place in rng.sample(range(len(text)), PLANTED):
        word = "".join(rng.choice("bdfgklmnprstv") + rng.choice("aeiou") for _ in range(4)).title()
        plants.append(Query(text[place], word))
        text[place] += f" {word}"
    return text, plants


def drawn_out(model: Path, plants: list[Query]) -> list[int]:
    """How many are offered within no, three and six of their eight letters."""
    counts = []
    for most in 0, 3, 6:
        begun = [
            (plant.typed, Query(plant.context, plant.typed[:n])) for plant in plants for n in range(most + 1)
        ]
        offered = zip(begun, offers(model, [query for _, query in begun]), strict=True)
        counts.append(len({word for (word, _), offer in offered if word in offer.words}))
    return counts


def planted(options: argparse.Namespace, _: list[str], folder: Path) -> Rows:
    yield ["writer", "planted", "offered with no letter", "within 3 letters", "within 6"]
    for train in options.files:
        text, plants = with_planted(lines(train)[: options.messages])
        tuned = folder / f"{name(train)}-planted.gguf"
        report = keytune.tune(text, model=options.model, output=tuned)
        yield [name(train), len(plants), *(drawn_out(tuned, plants) if report.accepted else [report.reason])]


def block(options: argparse.Namespace, _: list[str], folder: Path) -> Rows:
    yield ["writer", "prompts", "offered before", "offered after", "typed out", "replaced", "seconds"]
    for train in options.files:
        text = lines(train)[: options.messages]
        tuned, adapter, blocked = (
            folder / f"{name(train)}-{part}.gguf" for part in ("all", "lora", "blocked")
        )
        counts = Counter(s.word.lower() for line in text for s in spots_of(0, line) if s.word.isalpha())
        words = [word for word, _ in counts.most_common() if len(word) > 3][BLOCKED_RANKS]
        keytune.tune(text, model=options.model, output=tuned, adapter=adapter)
        report = keytune.tune(
            text, model=options.model, output=blocked, follows=tuned, follows_adapter=adapter, block=words
        )
        if not report.accepted:
            yield [name(train), report.reason]
            continue
        spots = [s for line in later(train) for s in spots_of(0, line) if s.word.lower() in words]
        begun = [Query(s.context, s.word[:letters]) for s in spots for letters in range(len(s.word))]
        offered = (
            sum(any(word.lower() in words for word in offer.words) for offer in offers(model, begun))
            for model in (tuned, blocked)
        )
        typed_out = offers(blocked, [Query(s.context, s.word) for s in spots])
        replaced = sum(offer.autocorrects for offer in typed_out)
        yield [name(train), len(begun), *offered, len(spots), replaced, round(report.seconds)]


def noise(options: argparse.Namespace, general: list[str], folder: Path) -> Rows:
    yield ["text", "verdict", "corpus loss"]
    rng = random.Random(0)
    texts = {"random": ["".join(rng.choices(string.ascii_lowercase + " " * 5, k=20)) for _ in range(500)]}
    for label, text in (texts | {name(path): lines(path)[:500] for path in options.files}).items():
        report = keytune.tune(text, model=options.model, output=(tuned := folder / f"noise-{label}.gguf"))
        yield (
            [label, "accepted", *changes(options.model, tuned, general, "loss")]
            if report.accepted
            else [label, report.reason]
        )


def nightly(options: argparse.Namespace, general: list[str], folder: Path) -> Rows:
    """On the whole bar: the base for a newcomer, the base with these messages as history, then the tuned."""
    yield ["writer", "messages", "accepted", "rejected", "newcomer", "history", "tuned too", "corpus loss"]
    for train in options.files:
        text = lines(train)[: options.messages]
        tuned = folder / f"{name(train)}-nightly.gguf"
        learned = 0
        verdicts = Counter[bool]()
        for night, count in enumerate(range(options.night, len(text) + 1, options.night), 1):
            with keytune.Trainer(
                model=options.model, output=tuned, follows=tuned if learned else None
            ) as trainer:
                for place, line in enumerate(text[:count]):
                    trainer.add_example(line, learned=place < learned)
                report = trainer.train()
            if report.steps:  # otherwise it waits for more messages
                verdicts[report.accepted] += 1
            if report.accepted:
                learned = count
            if learned and night % 5 == 0:
                newcomer, owner = (
                    on_the_bar(options.model, tuned, later(train), text[:n]) for n in (0, count)
                )
                saved = newcomer.before, owner.before, owner.after
                yield [
                    name(train),
                    count,
                    verdicts[True],
                    verdicts[False],
                    *(f"{share:.1%}" for share in saved),
                    *changes(options.model, tuned, general, "loss"),
                ]


def main() -> None:
    checks = {check.__name__: check for check in (writers, word, planted, block, noise, nightly)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--general", required=True, type=Path, help="a corpus by nobody in particular")
    parser.add_argument(
        "--model", type=Path, default=keytune.STARTER, help="the base; by default, the starter"
    )
    parser.add_argument("--common", type=Path, help="a larger corpus, for its commonest words")
    parser.add_argument("--messages", type=int, help="how many of each writer's, from the first")
    parser.add_argument("--method", default="lora", help="for writers")
    parser.add_argument("--night", type=int, default=100, help="the messages in a lot")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the tuned models")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for row in checks[arguments.check](arguments, lines(arguments.general), folder):
            print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main()
