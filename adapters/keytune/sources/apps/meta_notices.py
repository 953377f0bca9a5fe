"""What Messenger and Instagram write under a person's name. Newer exports give it no type of its own."""

import re

_LONGEST = 300

# These follow "You", or the name of whoever did it. Instagram leaves out the full stop.
_DEED = re.compile(
    r"(?:sent (?:an attachment|a (?:photo|video|link|sticker|GIF|voice message|(?:live )?location)"
    r"|\d+ (?:photos|videos))|shared a (?:story|post|reel|product)|(?:left|created|joined) the group"
    r"|(?:added|removed) .+ (?:to|from) the group|named the group .+|changed the (?:group|chat|theme) \w.*"
    r"|(?:set|cleared) (?:the|your|his|her|their) (?:own )?(?:nickname|emoji|quick reaction).*"
    r"|(?:pinned|unpinned|unsent) a message|turned (?:on|off) (?:vanish mode|disappearing messages).*"
    r"|(?:replied to|reacted \S+ to|mentioned you in) (?:your|their) (?:story|note).*|created a poll: .+)\.?"
    # People type these too, but seldom with a full stop.
    r"|(?:(?:started|joined|missed) (?:an?|the|your) (?:call|chat)(?: from .+| with .+)?|called you"
    r"|called [A-Z][\w-]*(?: [A-Z][\w-]*){0,2}|(?:started|stopped) sharing (?:\w+ )?live location"
    r"|(?:voted for|changed (?:your|their) vote to) .+|.+ in the poll.*|changed the (?:group|chat|theme)"
    r"|waved (?:at .+|hello to the group))\."
)
# These may name anyone, by a nickname or a user name too.
_ANYONE = r"(?!(?i:i|we|he|she|they|just) )(?:[a-z\d._]+|[^a-z\s]\S*(?: [^a-z\s]\S*){0,3})"
_NOTICE = re.compile(
    rf"(?:{_ANYONE} )?(?:[Ll]iked a message|[Rr]eacted \S+ to your message)\.?"
    rf"|{_ANYONE} (?:started|joined|missed) (?:an?|the|your) (?:audio|video) (?:call|chat)"
    rf"(?: (?:from|with) {_ANYONE})?\.?|{_ANYONE} missed your call\."
    r"|.+ (?:was|were)n['\u2019]t notified about this message because .+"
    r"|(?:The )?(?:[Vv]ideo |[Aa]udio )?(?:call|chat) ended\.?|(?:Missed )?(?:[Vv]ideo|[Aa]udio) call\."
    r"|Missed (?:video|audio) (?:call|chat)|This poll is no longer available\."
    r"|(?:You are now connected|You can now (?:call|message) each other|Say hi to your new Facebook).*"
    r"|(?:\S+ )?(?i:a aimé un message|curtiu uma mensagem|gostou de uma mensagem|le gustó un mensaje"
    r"|gefällt eine nachricht|hat eine nachricht mit .gefällt mir. markiert|vond een bericht leuk"
    r"|ha messo .?mi piace.? a un messaggio|нравится сообщение|bir mesaj\u0131 beğendi)\.?"
)

# Other languages word a notice in too many ways to list, so it is known by its subject and its stems.
_YOU = re.compile(r"(?:Du|Vous|Tu|Você|Has|Hai|Je|Вы) |[A-Z]\w+ste ")
_PLAIN_SENTENCE = re.compile(r"[^\s,!?]+(?: [^\s,!?]+){0,9}")
_CALL = re.compile(
    r"(?=.*(?:audio|áudio|v[ií]d[eé]o|voz|vocal|sprach|аудио|видео|sesli|görüntülü))"
    r"(?=.*(?:anruf|chat|appel|discussion|llamada|chamada|ligação|chiamata|gesprek|oproep|звон|чат|arama))"
    r"(?=.*(?:gestartet|verpasst|beendet|démarr|lancé|manqué|termin|inici|perdi|finaliz|encerr|avviat|pers[oa]"
    r"|gestart|gemist|beëindigd|нача|пропу|заверш|başlat|kaç\u0131r))",
    re.IGNORECASE,
)
_REACTION = re.compile(
    r"(?=.*(?:r[eé]ag|reacc|reazion|реагир|реакц))(?=.* [^\w\s]+ )"
    r"(?=.* (?:deine|votre|ton|tuo?|[st]ua|je|din|ditt|twoją|va[sš]i|ваше|тво[её]) "
    r"(?:messag|nachricht|mensa[gj]e|bericht|besked|melding|meddelande|wiadomo|zpráv|сообщени))",
    re.IGNORECASE,
)


def is_notice(text: str, sender: str, *, has_attachment: bool) -> bool:
    if len(text) > _LONGEST:
        return False
    deed = _after_own_name(text, sender)
    # In any language, the note on an attachment is a sentence about its sender.
    if has_attachment and text.endswith(".") and (deed or text.endswith(" sent an attachment.")):
        return True
    if _NOTICE.fullmatch(text) or _DEED.fullmatch(text[4:] if text.startswith("You ") else deed):
        return True
    if not _PLAIN_SENTENCE.fullmatch(text):
        return False
    is_impersonal = bool(deed or _YOU.match(text)) or text.count(" ") < 4
    return bool(_REACTION.match(text) or (is_impersonal and not text.islower() and _CALL.match(text)))


def _after_own_name(text: str, sender: str) -> str:
    """What follows the sender's name, or a user name. Empty if the text starts otherwise."""
    for name in (sender, sender.partition(" ")[0]):
        if text.startswith(f"{name} "):
            return text[len(name) + 1 :]
    user = re.match(r"[a-z\d]*[._][a-z\d._]*[a-z\d_] ", text)
    return text[user.end() :] if user else ""
