"""How chats spell dates and clocks, as parts of patterns. `times` tells what a stamp means."""

SPACE = r"[^\S\n]"  # phones write several kinds that do not break
GAP = r"[^\d\n\]:]"  # a comma, a kind of space, or a word such as PM

# Arabic puts direction marks between the numbers, and Japanese and Taiwanese dates an era before them.
_IN_DIGITS = rf"[^\W\d]{{0,2}}\d{{1,4}}\u200f?[./年년-]{SPACE}?\d\d?\u200f?[./月월-]{SPACE}?\d{{1,4}}"
_MONTH = r"[^\W\d]{3,10}\.?"
_JOINT = rf"(?:[/-]|{SPACE}(?:de{SPACE})?)"
DATE = rf"(?:{_IN_DIGITS}|\d\d?\.?{_JOINT}{_MONTH}{_JOINT}\d{{2,4}}|{_MONTH}{SPACE}\d\d?,{SPACE}\d{{4}})"

MINUTE = r"\d\d?(?:[:.]|\sh\s)\d\d"
SECONDS = r"(?:[:.]\d\d|\smin\s\d\d\ss)"
CLOCK = rf"{MINUTE}{SECONDS}?"
AM_OR_PM = rf"(?:[AaPp]\.?{SPACE}?[Mm]\b\.?)"
