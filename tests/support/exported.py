"""Making files as people bring them, and reading them."""

import io
import json
import zipfile
from datetime import datetime, timedelta

from keytune import parse_examples


def parse(content, **options):
    """Of bytes, text, or a value to write as JSON."""
    content = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
    return parse_examples(content if isinstance(content, bytes) else content.encode(), **options)


def texts(content, **options):
    return [example.text for example in parse(content, **options).examples]


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def chat(*lines):
    """As WhatsApp on Android exports it, a minute apart."""
    return "\n".join(f"31/01/2026, {10 + n // 60}:{n % 60:02} - {line}" for n, line in enumerate(lines))


def sms_backup(picture_bytes):
    """In pieces. The owner wrote two of its messages."""
    yield b"<?xml version='1.0' encoding='UTF-8' standalone='yes' ?>\n<!--A note-->\n<smses>\n"
    yield b'<sms date="1766601000000" type="2" body="on my way &#55357;&#56832;" contact_name="Ben" />\n'
    yield b'<mms date="1766601060000" msg_box="2"><parts><part ct="application/smil" text="&lt;smil/&gt;" />'
    yield b'<part ct="image/jpeg" text="null" data="'
    for start in range(0, picture_bytes, 1 << 20):
        yield b"/9j+" * (min(1 << 20, picture_bytes - start) // 4)
    yield b'" /><part ct="text/plain" text="the view" /></parts></mms>\n'
    yield b'<sms date="1766601120000" type="1" body="lovely" contact_name="Ben" />\n</smses>\n'


GERMAN = [
    f"{start} {end}"
    for start in (
        "ich glaube,",
        "weißt du, ob",
        "schade, dass",
        "sag bitte Bescheid, wenn",
        "es ist gut, dass",
    )
    for end in (
        "wir heute Abend noch einkaufen gehen",
        "der Zug schon wieder Verspätung hat",
        "die Kinder morgen früher nach Hause kommen",
        "deine Schwester am Wochenende arbeiten muss",
    )
]


def timed_chat(texts, start="2026-01-02 22:50", style="%d/%m/%Y, %H:%M", apart=7):
    times = (datetime.fromisoformat(start) + timedelta(minutes=apart * n) for n in range(len(texts)))
    return "\n".join(f"{time:{style}} - Ada: {text}" for time, text in zip(times, texts, strict=True))
