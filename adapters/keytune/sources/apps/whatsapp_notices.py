"""What WhatsApp writes under a person's name. On Android, only the wording tells it from a message."""

import re

from keytune.sources.message import as_typed
from keytune.text.folding import folded

# Deleted messages, missed calls and live locations. They are compared folded, so Turkish has only one i.
_NOTICES = """
this message was deleted|you deleted this message|missed voice call|missed video call|live location shared
missed group voice call|missed group video call|waiting for this message|you deleted this message as admin
diese nachricht wurde gelöscht|du hast diese nachricht gelöscht|verpasster sprachanruf|verpasster videoanruf
live-standort wird geteilt|warte auf diese nachricht|verpasster gruppenanruf
ce message a été supprimé|vous avez supprimé ce message|appel vocal manqué|appel vidéo manqué
localisation en direct partagée|en attente de ce message
se eliminó este mensaje|este mensaje fue eliminado|eliminaste este mensaje|llamada perdida
llamada de voz perdida|videollamada perdida|ubicación en tiempo real compartida|esperando este mensaje
mensagem apagada|esta mensagem foi apagada|você apagou esta mensagem|apagou esta mensagem
chamada de voz perdida|chamada de vídeo perdida|videochamada perdida|localização atual compartilhada
questo messaggio è stato eliminato|hai eliminato questo messaggio|chiamata vocale persa|videochiamata persa
posizione attuale condivisa
dit bericht is verwijderd|je hebt dit bericht verwijderd|u hebt dit bericht verwijderd|gemiste spraakoproep
gemist spraakgesprek|gemiste video-oproep|gemist videogesprek|live locatie gedeeld
данное сообщение удалено|это сообщение удалено|вы удалили данное сообщение|вы удалили это сообщение
пропущенный аудиозвонок|пропущенный видеозвонок|геоданные отправлены
це повідомлення було видалено|ви видалили це повідомлення|пропущений аудіодзвінок|пропущений відеодзвінок
геодані надіслано
ta wiadomość została usunięta|usunąłeś(aś) tę wiadomość|usunąłeś(-ęłaś) tę wiadomość|nieodebrane połączenie
nieodebrane poł. głosowe|nieodebrane poł. wideo|udostępniona transmisja położenia
tato zpráva byla odstraněna|tato zpráva byla smazána|tuto zprávu jste odstranil/a|tuto zprávu jste smazal/a
zmeškaný hlasový hovor|zmeškaný videohovor|byla sdílena aktuální poloha
bu mesaj silindi|bu mesaji sildiniz|cevapsiz sesli arama|cevapsiz görüntülü arama|mevcut konum paylaşildi
detta meddelande raderades|det här meddelandet raderades|du raderade detta meddelande
du raderade det här meddelandet|missat röstsamtal|missat videosamtal|liveposition delad
denne besked blev slettet|du slettede denne besked|mistet opkald|live placering delt
denne meldingen ble slettet|du slettet denne meldingen|tapt taleanrop|posisjon i sanntid delt
tämä viesti poistettiin|poistit tämän viestin|vastaamaton äänipuhelu|vastaamaton videopuhelu
live-sijainti jaettu
ez az üzenet törlésre került|törölted ezt az üzenetet|nem fogadott hanghívás|nem fogadott videohívás
acest mesaj a fost șters|ați șters acest mesaj|apel vocal nepreluat|apel video nepreluat
αυτό το μήνυμα διαγράφηκε|διαγράψατε αυτό το μήνυμα|αναπάντητη κλήση|αναπάντητη βιντεοκλήση
pesan ini dihapus|pesan ini telah dihapus|anda menghapus pesan ini|anda telah menghapus pesan ini
panggilan suara tak terjawab|panggilan video tak terjawab|lokasi terkini dibagikan
tin nhắn này đã bị xóa|tin nhắn này đã bị xoá|bạn đã xóa tin nhắn này|bạn đã xoá tin nhắn này|cuộc gọi nhỡ
ข้อความนี้ถูกลบแล้ว|ข้อความนี้ได้ถูกลบ|คุณลบข้อความนี้|คุณได้ลบข้อความนี้|สายที่ไม่ได้รับ
تم حذف هذه الرسالة|لقد حذفت هذه الرسالة|أنت حذفت هذه الرسالة|مكالمة صوتية فائتة|مكالمة فيديو فائتة
این پیام حذف شده است|این پیام حذف شد|شما این پیام را حذف کردید
הודעה זו נמחקה|מחקת הודעה זו|מחקת את ההודעה הזו|שיחה קולית שלא נענתה|שיחת וידאו שלא נענתה
यह मैसेज डिलीट कर दिया गया है|यह संदेश मिटाया गया|आपने यह मैसेज डिलीट किया|आपने यह संदेश मिटाया
这条消息已被删除|此消息已删除|信息已删除|您已删除这条消息|未接语音通话|未接视频通话|共享实时位置
此訊息已刪除|您已刪除此訊息|未接語音通話|未接視像通話|實時位置已分享
このメッセージは削除されました|このメッセージを削除しました|不在着信|ビデオ通話不在着信|ライブロケーション共有
이 메시지는 삭제되었습니다|삭제한 메시지입니다|이 메시지를 삭제했습니다|부재중 전화|부재중 영상통화
"""
_WHOLE = frozenset(map(folded, re.split(r"[|\n]", _NOTICES.strip())))
_LONGEST = max(map(len, _WHOLE)) + 2
_STARTS = re.compile(
    r"(?i:messages and calls are end-to-end encrypted|this message was deleted by (?:an )?admin"
    r"|waiting for this message\. |(?:missed )?(?:voice|video) call[,.] "
    r"(?:\d+ (?:sec|min|hr)\Z|no answer\Z|tap to call back|answered on other device))|null\Z"
    r"|(?:POLL|EVENT|UMFRAGE|SONDAGE|ENCUESTA|ENQUETE|SONDAGGIO|PEILING|ОПРОС|ANKET|ANKIETA) ?:\n"
    r"|[\w ]{1,20} ?: https://(?:maps\.google\.com/|foursquare\.com/v/)"
)

_FILE_NAME = (
    r".{1,255}\.(?i:jpe?g|png|webp|gif|heic|mp[34]|mov|m4a|opus|ogg|aac|wav|pdf|vcf|ics|gpx|pkpass|apk|epub"
    r"|docx?|xlsx?|pptx?|od[tsp]|pages|numbers|key|rtf|txt|csv|json|html?|zip|rar|7z)"
)
_ATTACHED = r"<[^<>:\n]{1,30}: ?\d+-"  # iOS numbers its files, as in <attached: 00000007-Plan.pdf>
_PAGES = r" • ?[^<\n\d]{0,12}\d[^<\n]{0,50}"
_DOCUMENT = re.compile(
    rf"{_FILE_NAME}(?:{_PAGES}(?:<.*>)?| ?{_ATTACHED}.*>| (?i:do[ck]ument)\w* (?:omi|weg|manq|absent)\w*)"
    rf"|.{{1,255}}{_PAGES}<.*>|(?P<title>.{{1,255}}) {_ATTACHED}(?P=title)(?:\.\w+)?>"
)

ATTACHMENT = re.compile(
    r"(?:<[^\W\d][^<>\n]*>|(?:image|video|audio|sticker|GIF|Contact card|.*\bdocument) omitted"
    r"|(?:Bild|Video|Audio|Sticker|GIF|Videonachricht|.*\bDokument) weggelassen"
    r"|[A-Z]{3}-\d{8}-WA\d+\.?\w* \(.*\)"
    rf"|{_FILE_NAME} [(<][^\d()<>\n]{{4,30}}[)>]"
    r"|.*\((?:file attached|Datei angehängt|fichier joint|archivo adjunto|arquivo anexado)\))$",
    re.MULTILINE,
)
"""It has the first line, and its caption the rest."""

_EDITED = (
    "edit|bearbeit|modifi|bewerkt|измен|отредакт|змінен|відредаг|edytow|upraven|düzenle|redige|muokat"
    "|szerkeszt|επεξεργ|chỉnh sửa|แก้ไข|تعديل|ویرایش|נערכה|एडिट|编辑|編輯|編集|수정|편집"
)
MARKER = re.compile(
    rf"(?:\u200e<|{_ATTACHED}|<(?=[^<>]{{0,40}}(?:{_EDITED})))[^<>\n]{{1,300}}>\Z", re.IGNORECASE
)
"""At a message's end, as "<This message was edited>" is."""


def without_document(text: str) -> str:
    """iOS puts a document's title and its number of pages where a picture has its caption."""
    first, _, rest = text.partition("\n")
    return rest if _DOCUMENT.fullmatch(as_typed(first)) else text


def without_attachment(text: str) -> str:
    """A caption stays. Android gives a document its own name or title as one."""
    attachment = ATTACHMENT.match(text)
    if not attachment:
        return text
    caption = text[attachment.end() :].strip()
    return "" if re.fullmatch(_FILE_NAME, caption) or attachment[0].startswith(f"{caption}.") else caption


def is_notice(text: str) -> bool:
    return bool(_STARTS.match(text)) or (len(text) <= _LONGEST and folded(text).rstrip(".。") in _WHOLE)
