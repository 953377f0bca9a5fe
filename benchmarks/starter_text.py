"""Write the starter's text: the given lines, and copies of some of them as a texter might spell them.

    python benchmarks/starter_text.py en.train.txt starter.txt

Tuning leaves the embeddings alone, so a base must already know that `u` is used as `you` is.
"""

import argparse
import random
import re
from pathlib import Path

SPELLINGS = {
    "about": "abt",
    "already": "alr alrdy",
    "and": "n",
    "are": "r",
    "be": "b",
    "because": "cuz cos coz bc",
    "before": "b4",
    "for": "4",
    "going to": "gonna",
    "good": "gud",
    "i'm": "im",
    "love": "luv",
    "message": "msg",
    "night": "nite",
    "okay": "ok k",
    "people": "ppl",
    "please": "pls plz",
    "right": "rite",
    "see": "c",
    "something": "sth",
    "sorry": "sry",
    "thanks": "thx thanx",
    "that": "dat",
    "the": "d da",
    "then": "den",
    "this": "dis",
    "though": "tho",
    "through": "thru",
    "to": "2",
    "tomorrow": "tmr tmrw",
    "tonight": "tonite",
    "want to": "wanna",
    "what": "wat",
    "when": "wen",
    "why": "y",
    "yeah": "ya yea",
    "you": "u",
    "you're": "ur",
    "your": "ur",
}
USUAL = {"you", "you're", "your", "please", "because", "okay"}  # with most texters. The others, with few
SPELLED = re.compile(rf"\b({'|'.join(sorted(SPELLINGS, key=len, reverse=True))})\b(?!')", re.IGNORECASE)
PERSONAL = re.compile(r"\b(i|you|your|we|me|my)\b", re.IGNORECASE)
COPIED = 0.25  # of the short lines that speak of the writer or the reader
RESPELLED = 0.35  # of the copies. With all, a line without capitals would foretell `gud`
LONGEST = 120


def as_texted(line: str, rng: random.Random) -> str:
    """Each line has its own habits, so that its first words foretell the rest."""
    haste = rng.random() ** 2

    def respelled(found: re.Match[str]) -> str:
        word = found[0].lower()
        if rng.random() > (0.85 if word in USUAL else haste):
            return found[0]
        short = rng.choice(SPELLINGS[word].split())
        return short.capitalize() if found[0].istitle() else short

    if rng.random() < RESPELLED:
        line = SPELLED.sub(respelled, line)
    if rng.random() < 0.7:
        line = line[0] + line[1:].lower()
    return line.rstrip(".") if rng.random() < 0.5 else line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    rng = random.Random(0)
    lines = options.text.read_text("utf-8").splitlines()
    personal = [line for line in lines if len(line) <= LONGEST and PERSONAL.search(line)]
    lines += [as_texted(line, rng) for line in rng.sample(personal, int(COPIED * len(personal)))]
    rng.shuffle(lines)
    options.output.write_text("".join(f"{line}\n" for line in lines), "utf-8")


if __name__ == "__main__":
    main()
