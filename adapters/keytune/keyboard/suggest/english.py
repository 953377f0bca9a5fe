"""What the English spelling list does not say."""

import codecs
import re

# In ROT13, so that nobody has to read them. They are offered only to someone who has typed or listed them.
_SLURS = """
    nob noob ornare puvax puvaxl pbba qntb qnexvr qnexl qlxr snt snttbg snttbgel snttl sntbg tbyyvjbt tbbx
    tlc tlccrq tlccb unysoerrq ubzb ubaxl ubaxvr vawha wnc wvtnobb xnssve xvxr xenhg yrfob zbatbybvq zhynggb
    arterff arteb artebvq avttn avttnu avttnm avttre cnxv cvpxnavaal cbynpx cbbs cbbsgre enturnq erqfxva
    ergneq ergneqrq fnzob furznyr fcnfgvp fcnm fcvp fcvpx fdhnj gbjryurnq genaal genaavr jrgonpx jbt jbc lvq
"""
_SLUR = re.compile(rf"(?:{'|'.join(codecs.decode(_SLURS, 'rot13').split())})(?:s|'s)?|negroes")
_CONTRACTIONS = """
    ain't aren't can't couldn't could've didn't doesn't don't hadn't hasn't haven't he'd he's here's how's
    I'm I've isn't it'd it'll might've must've mustn't she's shouldn't should've that'd that'll that's
    there's they'd they'll they're they've wasn't we've weren't what's where's who's won't wouldn't would've
    y'all you'd you'll you're you've
"""
_LIKE_WORDS = "he'll I I'd I'll it's let's she'd she'll we'd we'll we're"  # without their apostrophes
_NAMES = """
    Monday Tuesday Wednesday Thursday Friday Saturday Sunday January February April June July September
    October November December Christmas Easter Arabic Chinese Dutch English French German Greek Hindi
    Italian Japanese Korean Portuguese Russian Spanish Mr Mrs Ms Dr Facebook Instagram iPad iPhone Netflix
    Spotify TikTok WhatsApp YouTube
"""
_NEWER = """
    app apps asap bday bf blog brb btw cafe covid emoji emojis etc fyi gf haha hahaha hashtag hehe idk imo
    inbox lmao login lol matcha meme memes nvm ok omg omw online playlist pls plz podcast selfie smh tbh
    texted texting thx ttyl tv url username vegan vlog wifi wtf
"""
_ADDED = (_CONTRACTIONS, 1e-4), (_LIKE_WORDS, 1e-4), (_NAMES, 2e-5), (_NEWER, 2e-5)

FREQUENCIES = {word.lower(): frequency for words, frequency in _ADDED for word in words.split()}
"""At least. The list lacks these words, or has them far too rare."""
SPELLINGS = {word.lower(): word for words, _ in _ADDED for word in words.split() if not word.islower()}
SLIPS = {word.lower().replace("'", ""): word for word in _CONTRACTIONS.split()} | {"alot": "a lot"}
"""Letters that can mean nothing else."""

_BRITISH = (
    (re.compile(r"(?<=\w\w)our(?=(?:s|ed|ing|al|ite?s?|itism|abl[ey]|ful|less|hoods?)?$)"), "or"),
    (re.compile(r"(?<=\w{3}[iy])s(?=(?:e[sdr]?|ers|ing|ations?)$)"), "z"),
    (re.compile(r"(?<=\w\w[bt])re(?=s?$)"), "er"),
    (re.compile(r"(?<=\w{3}e)ll(?=(?:ed|ing|ers?)$)"), "l"),
    (re.compile(r"(?<=\w[cf]en)c(?=es?$)"), "s"),
)


def is_slur(word: str) -> bool:
    return bool(_SLUR.fullmatch(word))


def as_american(word: str) -> str:
    """The list has `color` and lacks `colour`, which is no typo."""
    for ending, american in _BRITISH:
        word = ending.sub(american, word)
    return word
