"""What the English spelling list does not say."""

import codecs
import re

# In ROT13, so that nobody has to read them. They are offered only to someone who has typed or listed them.
_SLURS = """
    nob noob ornare puvax puvaxl pbba qntb qnexvr qnexl qlxr snt snttbg snttbgel snttl sntbg tbyyvjbt tbbx tlc
    tlccrq tlccb unysoerrq ubzb ubaxl ubaxvr vawha wnc wvtnobb xnssve xvxr xenhg yrfob zbatbybvq
    zhynggb arterff arteb artebvq avttn avttnu avttnm avttre cnxv cvpxnavaal cbynpx cbbs cbbsgre
    enturnq erqfxva ergneq ergneqrq fnzob furznyr fcnfgvp fcnm fcvp fcvpx fdhnj gbjryurnq genaal genaavr
    jrgonpx jbt jbc lvq
"""
_SLUR = re.compile(rf"(?:{'|'.join(codecs.decode(_SLURS, 'rot13').split())})(?:s|'s)?|negroes")
SLIPS = {"alot"}
_BRITISH = (
    (re.compile(r"(?<=\w\w)our(?=(?:s|ed|ing|ites?|abl[ey]|ful|less|hoods?)?$)"), "or"),
    (re.compile(r"(?<=\w{3}[iy])s(?=(?:e[sdr]?|ers|ing|ations?)$)"), "z"),
    (re.compile(r"(?<=\w\w[bt])re(?=s?$)"), "er"),
    (re.compile(r"(?<=\w{3}e)ll(?=(?:ed|ing|ers?)$)"), "l"),
)


def is_slur(word: str) -> bool:
    return bool(_SLUR.fullmatch(word))


def has_capital(word: str) -> bool:
    return word == "i" or word.startswith("i'")


def as_american(word: str) -> str:
    """The list has `color` and lacks `colour`, which is no typo."""
    for ending, american in _BRITISH:
        word = ending.sub(american, word)
    return word
