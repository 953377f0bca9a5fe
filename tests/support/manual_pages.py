"""The project's hand-written and generated pages, and the code in them."""

import re
import shlex
from typing import NamedTuple

from paths import ROOT

_PATTERNS = "*.md", "docs/*.md", "adapters/keytune/starter/*.md", "benchmarks/*/*.md", "packaging/*.md"
PAGES = sorted(path.relative_to(ROOT).as_posix() for pattern in _PATTERNS for path in ROOT.glob(pattern))
_FENCED = re.compile(r"^```(.*)\n((?:.*\n)*?)```$", re.MULTILINE)


class Block(NamedTuple):
    kind: str
    """What follows the opening fence. `sh not-run` marks one that installs, serves or takes minutes."""
    code: str


def blocks(page, *kinds):
    found = map(Block._make, _FENCED.findall((ROOT / page).read_text("utf-8")))
    return [block for block in found if not kinds or block.kind in kinds]


def prose(page):
    return _FENCED.sub("", (ROOT / page).read_text("utf-8"))


def commands(script, program):
    """The arguments of each line that starts with the program."""
    lines = re.findall(rf"^{program} (.*?)(?: &)?$", script.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]
