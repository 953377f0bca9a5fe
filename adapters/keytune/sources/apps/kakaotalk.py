"""KakaoTalk's exported chats.

Android:    2025년 6월 2일 오전 8:00, Anna : hello
iOS:        2025. 6. 2. 오전 8:00, Anna : hello
Windows:    [Anna] [오전 8:00] hello
Mac:        2025-06-02 08:00:00,"Anna","hello"
"""

import re

from keytune.errors import InputError
from keytune.sources.apps.stamped import DAY, TOP, comes_first, split_by_day, starts_like, unquoted
from keytune.sources.message import Message, Source, message_of
from keytune.sources.stamps import AM_OR_PM, CLOCK, DATE, GAP, SPACE

_TITLE = re.compile(r"\s*+(?:.*\n\s*+){0,4}?(?:저장한 날짜|Date Saved) ?:.*\d:\d\d")
_SENDER = rf",{SPACE}(?P<name>[^\n]{{1,100}}?){SPACE}:(?:{SPACE}|$)"
_STAMP = rf"{DATE}{GAP}{{1,8}}+{CLOCK}(?:{SPACE}?{AM_OR_PM})?"
_CLOCK = rf"(?:[오午][전후前後]{SPACE}?)?{CLOCK}(?:{SPACE}?{AM_OR_PM})?"

# A notice has a stamp and no sender. A new day has a line of its own, which is a bare stamp on Android.
_PHONE = re.compile(
    rf"^ *+(?:(?P<stamp>{_STAMP})(?:{_SENDER}|[,:] )|(?:{_STAMP}|{DAY}) *+(?=\n\s*+{_STAMP}|\Z))", re.M
)
_WINDOWS = re.compile(
    rf"^ *+(?:\[(?P<name>[^\n]{{1,100}}?)\] \[(?P<clock>{_CLOCK})\]|-{{5,}}+ {DAY} -{{5,}}+ *+$)", re.M
)
_CLOCKS_ALONE = re.compile(rf"^(?:(?=오)(?P<clock>{_CLOCK}){_SENDER}|{DAY} *+(?=\n\s*+오[전후] |\Z))", re.M)
_MAC = re.compile(r'^(?P<stamp>\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|),(?P<name>"[^\n]{0,100}?"|[^",\n]*),', re.M)
_MAC_START = re.compile(r'Date,User,Message\n[\d :-]{19},"[^\n]{0,100}?","')

# Windows gives these no head, so they seem to go on from the message before.
_NOTICE_LINE = re.compile(
    r"^(?:.{1,100}?님[이을] (?:.{1,300}?님을 )?(?:들어왔|나갔|초대했|초대하였|내보냈)습니다\..*"
    r"|(?:채팅방 관리자가 메시지를 가렸|메시지가 삭제되었)습니다\."
    r"|.+ (?:joined|left) this chatroom\.|[A-Z][^\s,]*(?: [A-Z][^\s,]*){0,2}(?<!^I) invited [A-Z].*\.) *+$",
    re.MULTILINE,
)
_NOT_TYPED = re.compile(
    r"사진(?: \d+장)?|동영상|이모티콘|음성메시지|삭제된 메시지입니다\.?|<[^<>]+ 읽지 않음>"
    r"|(?:파일|연락처|지도|샵검색|톡게시판 '[^']+') ?: (?s:.*)"
    r"|(?:그룹콜|보이스톡|페이스톡|라이브톡) ?(?:해요\.?|취소|부재중|응답 ?없음|[\d:]+)"
    r"|Photo|\d+ photos|[Vv]ideos?|Emoticons?|Voice Note|(?:This|The) message (?:was|has been) deleted\.?"
    r"|File: .*\.\w+|(?:Voice|Video) Call(?: [\d:]+)?|[\da-f]{32,}\.\w{3,4}"
)
_EMOTICON = re.compile(r"^\((?:이모티콘|Emoticons?)\)")


def read_chat(text: str) -> Source | None:
    if _MAC_START.match(text):
        rows = split_by_day(text, _MAC)
        entries = (_typed(unquoted(body), unquoted(name), stamp) for name, stamp, body in rows)
        return Source("kakaotalk", entries)
    has_title = bool(_TITLE.match(text, 0, TOP))
    for layout in (_PHONE, _WINDOWS, _CLOCKS_ALONE):
        if _fits(text, layout, has_title=has_title):
            messages = split_by_day(text, layout)
            entries = (_typed(body, name, stamp) for name, stamp, body in messages)
            return Source(
                "kakaotalk", entries, title=text[:TOP].lstrip().partition("\n")[0] if has_title else ""
            )
    if has_title:
        raise InputError(
            "it is a KakaoTalk chat with no messages, or in an unknown layout. Export it again, "
            "or save it as CSV with the columns `sender` and `text`."
        )
    return None


def _fits(text: str, layout: re.Pattern[str], *, has_title: bool) -> bool:
    names = [name for name, _, _ in split_by_day(text[:TOP], layout)]
    if not any(names) or not comes_first(text, layout):
        return False
    # The rows of a table may start as a notice does, so most heads must have a name.
    return has_title or (names.count("") <= len(names) / 2 and starts_like(text, layout))


def _typed(body: str, sender: str, stamp: str) -> Message | None:
    first, _, rest = body.strip().partition("\n")
    text = _EMOTICON.sub("", f"{first}\n{_NOTICE_LINE.sub('', rest)}").strip()
    return message_of(text, sender, stamp) if sender and not _NOT_TYPED.fullmatch(text) else None
