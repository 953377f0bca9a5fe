"""How people talk about a secret, in lower case. Any other word beside its name may be the secret itself."""

import re
from collections.abc import Iterator

VERB = r"\b(?:is|was|be|ist|war|lautet|est|es|era|é|è|är|jest|это)\b"
SIGN = r"(?:[:=は是为為는→]|-?>|(?<!\w)[\u2013\u2014-]|[\u2013\u2014-](?= ))"
QUOTE = r"[\"'`“„«「*\\]"
ASSIGNED = rf"{QUOTE}{{0,2}} ?(?:{VERB}|=>|:=|{SIGN}|\bto\b|'s\b)?\s?{QUOTE}{{0,2}}"
"""What may stand between a name and its value, in a sentence or in a program."""

_WORDS = """
a an the this that these those my your ur his her its our their some any no each every all both another
other
i you u he she it we they me him us them one there here what which who when where why how whatever something
anything nothing everything someone anyone everyone myself yourself itself
am is are was were be been being do does did done have has had can cannot could will would shall should may
might must dont doesnt didnt cant wont isnt wasnt im ive ill youre thats whats
and or but so if then than because cause cos coz as since until unless while though although not nor
of on in at to by for from with without about into after before over under via like per out up off down back
again already also too very really quite pretty just still now yet ever never always often only even anymore
anyway either else once twice first last next later soon today tonight tomorrow yesterday recently regularly
immediately right well more less most much many way enough probably maybe actually definitely apparently
please pls plz thanks thank thx sorry sure yes yeah yep nope ok okay oh ah um hmm hi hey lol haha ugh idk
btw
wrong incorrect invalid correct correctly valid weak strong stronger secure securely safe long short easy
hard simple complex complicated good bad same different new old empty blank missing unknown required
optional important private sensitive case unique annoying stupid weird fine ready successfully temporary
change changed changes changing reset resets resetting forgot forget forgotten lost expire expired expires
work works worked working need needs needed know remember enter entered type typed set save saved stored
sent send written hashed encrypted protected leaked stolen hacked compromised accepted rejected updated
update get got go goes log sign use used using try ask tell give share check keep make see find click
contain contains help fails failed match matches open access unlock connect
hygiene locked manager managers protection policy field box prompt hint recovery strength length generator
hash hashing requirements rules security authentication link page screen form email account username user
name settings facebook fingerprint login pass wifi network internet router key token code number time times
day days characters letters
str string none null true false text value varchar example
der die das den dem ein eine mein meine dein ihr mir dir ich du ist und oder nicht zu für von vom mit
nochmal falsch vergessen ändern geändert eingeben bekannt
le la les de du des pour et est pas oublié el del para y es que mi tu por da do di per il è e é van voor
otra vez ayer hoy nuevo incorrecta hier encore aujourd'hui ontem hoje novamente errada gestern heute wieder
igen fel feil forkert опять снова вчера сегодня неверный
от для на и не я в к забыл забыла
"""
_TALK = frozenset(_WORDS.split())
_WORD = re.compile(r"[\w'@#$%&*+-]*\w")
_ENDING = re.compile(r"(?:n't|'(?:s|m|re|ve|ll|d))$")

_CLAUSE = re.compile(r"([\W_]{0,8}?)([\w<{\[$](?:[^\n,;.!?]|[.!?,;](?=\w)){0,80})")
_QUOTED = re.compile(r"\w[^\n\"'”»]{2,60}[\"'”»](?!\w|\\?[\"']? ?:)")
_STAND_IN = re.compile(
    r"\$?[{(]|[<\[$][\w -]{0,30}(?:pass|pw|secret|your|redacted|hidden)"
    r"|your[_-]|x{3,}\b|[a-z_][\w.]{0,40}[(\[]"
)
_ELSEWHERE = re.compile(
    r"(?:\w+ )?(?:on|in|at|under|behind|auf|im) (?:the|an?|my|your|our|de[mr]) |the (?:same|usual)\b"
)

_REST_OF_SENTENCE = re.compile(r"(?:\b(?:mrs?|ms|dr|st)\.|[^\n.!?]|[.!?](?=\w)){0,120}")
_REQUEST = re.compile(
    r"\b(?:what(?:'?s| is| was| are)|wats?|tell|give|send|share|show|remind|need|know|have|get|got"
    r"|remember|enter"
    r"|type|provide|wie (?:ist|lautet)|was ist|quel est|c'est quoi|cu[aá]l es|qual|какой)\b"
    r"(?:(?!\b(?:an?|reset|change|new|if|when|how|to|best)\b)[^\n.!?]){0,50}$"
)
_ASKS_FOR_IT = re.compile(
    r"$|,| (?:for|to|of|at|on|in|here|there|again|now|please|pls|is|was|you|i|we|für|d[eu])\b"
)
_DECLINES = re.compile(
    r"\b(?:can'?t|cannot|don'?t|do not|won'?t|not (?:able|sure|allowed)|unable|no idea|never|afraid|sorry|ask"
    r"|reset|settings|click|nicht|pas|no puedo)\b"
)
_LONE_WORD = re.compile(r"(?:^|\b(?:it'?s|it is|use|try) )([^\s,]{5,40})(?:,|$)", re.MULTILINE)


def is_talk(text: str) -> bool:
    """Whether all the words of some lower-case text are such. One character alone is no password either."""
    words = (_ENDING.sub("", word.strip("'*-")) for word in _WORD.findall(text))
    return all(len(word) < 2 or word in _TALK or word in ("ca", "wo") for word in words)


def is_value(text: str) -> bool:
    """Whether it starts with something other than a remark, a place, or a program's stand-in."""
    match = _CLAUSE.match(text)
    if not match or _STAND_IN.match(match[2]):
        return False
    lead, clause = match.groups()
    if lead.endswith(tuple("\"'“„«")) and _QUOTED.match(clause):
        return True
    # "Too long for this site" is a remark by its first words. "A long way from home" may be a passphrase.
    words = clause.split()
    return not (
        is_talk(" ".join(words if words[0] in ("a", "the") else words[:4])) or _ELSEWHERE.match(clause)
    )


def rest_of_sentence(text: str) -> str:
    match = _REST_OF_SENTENCE.match(text)
    return match[0] if match else ""


def around(name: re.Pattern[str], text: str) -> Iterator[tuple[str, str]]:
    """For each place where a secret is named, the end of the line before it and the text after it."""
    for match in name.finditer(text):
        start, end = match.span()
        yield text[max(0, start - 80) : start].rpartition("\n")[2], text[end : end + 400]


def is_asked_and_told(before: str, after: str) -> bool:
    """Whatever follows a request for a secret is taken for it, unless that declines."""
    question = rest_of_sentence(after)
    rest = after[len(question) :]
    is_short_question = len(before.split()) <= 2 and (rest.startswith("?") or question.endswith("please"))
    if not ((is_short_question or _REQUEST.search(before)) and _ASKS_FOR_IT.match(question)):
        return False
    _, new_line, answer = rest.partition("\n")
    if not new_line:
        answer = rest if rest.startswith("?") and len(rest.split()) <= 4 else ""
    if _DECLINES.search(answer):
        return any(map(is_value, _LONE_WORD.findall(answer)))
    return not is_talk(answer)
