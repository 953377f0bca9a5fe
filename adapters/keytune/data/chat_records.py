"""The layouts of a data set's records: OpenAI's, ShareGPT's, Alpaca's, TRL's and their kin."""

from collections.abc import Mapping
from itertools import takewhile

from keytune.data.documents import Conversation, Role, Turn, Unwanted, content_in, is_turn, turn_in
from keytune.data.fields import IS_WANTED, VERDICTS, Fields, is_blank, key_of
from keytune.errors import InputError

# In each of these, the surest name comes first.
TURN_LISTS = "messages", "conversations", "conversation"
_SYSTEM = "system", "system_prompt", "system_message"
_QUESTIONS = (
    *("instruction", "prompt", "question", "query", "problem", "request", "input", "message"),
    *("instructions", "prompts", "questions", "inputs", "user_input", "user_message", "user_prompt"),
    *("frage", "pregunta", "pergunta", "domanda", "vraag", "вопрос", "问题"),
    *("user", "human", "q", "text", "content", "body", "context"),
)
_GIVEN = "input", "context", "passage"
"""What a question is about."""
_CHOSEN = "chosen", "preferred_output", "chosen_response", "response_chosen", "chosen_answer"
_REJECTED = "rejected", "non_preferred_output", "rejected_response", "response_rejected", "rejected_answer"
_PLAIN_ANSWERS = (
    *("output", "completion", "response", "solution", "answer", "assistant", "reply"),
    *("outputs", "completions", "responses", "answers", "expected_output", "assistant_response"),
    *("bot_response", "antwort", "réponse", "respuesta", "resposta", "risposta", "antwoord", "ответ", "答案"),
    *("bot", "gpt", "a"),
)
_ANSWERS = *_CHOSEN, *_PLAIN_ANSWERS
_OF_A_CHAT = frozenset((*TURN_LISTS, *_ANSWERS, *_REJECTED))
_OF_A_PREFERENCE = tuple(
    name
    for side in ("chosen", "rejected")
    for fact in ("score", "rating", "reward", "model")
    for name in (f"{side}_{fact}", f"{fact}_{side}")
)
_SENDERS = "sender", "from", "author"


def is_chat(record: object) -> bool:
    """Whether some JSON has one of the layouts that `conversation_in` reads."""
    if isinstance(record, list):
        return _is_turn_list(record)
    if not isinstance(record, Mapping) or _OF_A_CHAT.isdisjoint(map(key_of, record)):
        return False
    fields = Fields.of(record)
    return is_pair(fields) or any(_is_turn_list(fields.get(name)) for name in TURN_LISTS)


def is_pair(fields: Fields) -> bool:
    """Whether it has a question with an answer, or one answer that is preferred to another."""
    answers = [name for name in (*_ANSWERS, *_REJECTED) if name in fields]
    if not answers:
        return False
    if fields.first(_CHOSEN) and fields.first(_REJECTED):
        return True
    # In an app's export, these say that a message is a reply or a bot's.
    flags = [
        name for name in ("reply", "bot") if fields.first(_SENDERS) or isinstance(fields.get(name), bool)
    ]
    return bool(fields.first(_QUESTIONS)) and any(name not in flags for name in answers)


def conversation_in(record: object) -> Conversation:
    """It is `Unwanted` if it is marked so. A field that would be lost is refused by its name."""
    if isinstance(record, list):
        return Conversation(record)
    fields = Fields.of(record)
    if not is_pair(fields) and not _turn_list_of(fields):
        raise InputError("A chat needs `messages`, `prompt` and `completion`, or `instruction` and `output`.")
    if not _take_verdict(fields):
        return Unwanted()
    rejected = [fields.take(name) for name in _REJECTED]
    for name in (*_OF_A_PREFERENCE, "is_impossible"):  # SQuAD then has no answer
        fields.take(name)
    if all(name in fields for name in ("instruction", "input", "output")):
        fields.take("text")  # Alpaca's own file has those three again, written out
    system = fields.first(_SYSTEM)
    opening = _take_turns(fields, system, "system") if system and not is_blank(fields.get(system)) else []
    turns = _take_dialogue(fields)
    if turns[: len(opening)] != opening:
        turns = opening + turns
    conversation = Conversation(turns)
    asked = [turn.content for turn in takewhile(lambda turn: turn.role != "assistant", turns)]
    fields.refuse_rest([turn.content for turn in turns], asked)
    is_rejected = conversation.answers and turns[-1].content in map(_last_words, rejected)
    return Unwanted() if is_rejected else conversation


def text_in(record: Mapping[str, object], name: str = "text") -> str:
    """That of a record which is no chat. Its other fields, such as a `label`, must not matter."""
    fields = Fields.of(record)
    text = content_in(fields.take(name))
    fields.refuse_rest([text])
    return text


def _take_verdict(fields: Fields) -> bool:
    """Whether the answer is wanted. A `label` that says something else is left, to be refused."""

    def verdict(name: str) -> bool | None:
        value = fields.get(name)
        said = IS_WANTED.get(str(value).strip().lower()) if isinstance(value, str | int | float) else None
        if said is not None:
            fields.take(name)
        return said

    verdicts = list(map(verdict, VERDICTS))
    if isinstance(fields.get("chosen"), bool) or fields.first(_PLAIN_ANSWERS):  # else it is the answer
        verdicts.append(verdict("chosen"))
    is_rejected = not fields.first(_CHOSEN) and verdict("rejected")
    return False not in verdicts and not is_rejected


def _take_dialogue(fields: Fields) -> list[Turn]:
    listed = _turn_list_of(fields)
    turns = _take_turns(fields, listed, "user") if listed else []
    answer = fields.first(_ANSWERS)
    if turns and not (answer and (answer in _CHOSEN or turns[-1].role == "user")):
        return turns
    answers = _take_turns(fields, answer, "assistant") if answer else []
    if not turns:
        turns = _take_question(fields)
    if answers and answers[0].role != "assistant":  # it starts from the question again
        asked = [turn for turn in turns if turn.role != "system"]
        if asked == [turn for turn in answers if turn.role != "system"][: len(asked)]:
            return [turn for turn in turns if turn not in answers] + answers
        raise InputError(f"Its `{answer}` starts with a question that is not the record's own.")
    if not turns:
        raise InputError("Its answers have no question. Put that in a field `prompt`.")
    if listed and answers and turns[-1].role == "assistant":
        return turns[:-1] + answers  # the chosen one, in place of either of the two
    return turns + answers


def _take_question(fields: Fields) -> list[Turn]:
    name = fields.first(_QUESTIONS)
    turns = _take_turns(fields, name, "user") if name else []
    if len(turns) != 1 or turns[0].role != "user":
        return turns
    given = [key for key in _GIVEN if not is_blank(fields.get(key))]
    about = [turn.content for key in given for turn in _take_turns(fields, key, "user")]
    return [Turn("user", "\n\n".join([turns[0].content, *about]))]


def _take_turns(fields: Fields, name: str, role: Role) -> list[Turn]:
    """A question or an answer may be a text, a message, or a list of messages."""
    value = fields.take(name)
    inner = Fields.of(value)
    try:
        if _is_turn_list(inner.get("messages")):  # OpenAI's preferences
            value = inner.take("messages")
            inner.refuse_rest()
        if isinstance(value, list) and (name in TURN_LISTS or not value or is_turn(value[0])):
            return list(map(turn_in, value))
        return [turn_in(value) if is_turn(value) else Turn(role, content_in(_first_span(value)))]
    except InputError as error:
        raise InputError(f"{error} See its `{name}`.") from None


def _first_span(value: object) -> object:
    """SQuAD lists each place where the context has the answer, and any one of them will do."""
    spans = Fields.of(value[0] if isinstance(value, list) else value)
    if "answer_start" not in spans:
        return value
    text = spans.get("text")
    return text[:1] if isinstance(text, list) else text


def _turn_list_of(fields: Fields) -> str | None:
    return fields.first(name for name in TURN_LISTS if isinstance(fields.get(name), list))


def _is_turn_list(value: object) -> bool:
    return isinstance(value, list) and bool(value) and is_turn(value[0])


def _last_words(answer: object) -> object:
    last = answer[-1] if isinstance(answer, list) and answer else answer
    fields = Fields.of(last)
    return fields.get("content") or fields.get("value") or last
