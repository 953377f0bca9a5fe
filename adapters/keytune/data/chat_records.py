"""The layouts of a data set's records: OpenAI's, ShareGPT's, Alpaca's, TRL's and their kin."""

from collections.abc import Mapping
from itertools import takewhile

from keytune.data.documents import Conversation, Preference, Unwanted
from keytune.data.fields import IS_WANTED, VERDICTS, Fields, is_blank, key_of
from keytune.data.pairs import NO_QUESTION, shared_turns, split_texts
from keytune.data.tools import tools_in
from keytune.data.turns import REASONING, Role, Turn, content_in, is_turn, turn_in
from keytune.errors import InputError

# In each of these, the surest name comes first.
TURN_LISTS = "messages", "conversations", "conversation"
SYSTEM = "system", "system_prompt", "system_message"
QUESTIONS = (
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
ANSWERS = *_CHOSEN, *_PLAIN_ANSWERS
_OF_A_CHAT = frozenset((*TURN_LISTS, *ANSWERS, *_REJECTED))
_OF_A_PREFERENCE = tuple(
    name
    for side in ("chosen", "rejected")
    for fact in ("score", "rating", "reward", "model")
    for name in (f"{side}_{fact}", f"{fact}_{side}")
)
TOOLS = "tools", "functions"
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
    answers = [name for name in (*ANSWERS, *_REJECTED) if name in fields]
    if not answers:
        return False
    if fields.first(_CHOSEN) and fields.first(_REJECTED):
        return True
    # In an app's export, these say that a message is a reply or a bot's.
    flags = [
        name for name in ("reply", "bot") if fields.first(_SENDERS) or isinstance(fields.get(name), bool)
    ]
    return bool(fields.first(QUESTIONS)) and any(name not in flags for name in answers)


def conversation_in(record: object, locale: str | None = None, time: float | None = None) -> Conversation:
    """It is `Unwanted` if it is marked so, and a `Preference` if it has a rejected answer too.

    A field that would be lost is refused by its name.
    """
    if isinstance(record, list):
        return Conversation(record, locale, time)
    fields = Fields.of(_unwrapped(record))
    if not is_pair(fields) and not _turn_list_of(fields):
        raise InputError("A chat needs `messages`, `prompt` and `completion`, or `instruction` and `output`.")
    if not _take_verdict(fields):
        return Unwanted()
    for name in (*_OF_A_PREFERENCE, "is_impossible", "tool_choice"):  # SQuAD then has no answer
        fields.take(name)
    if all(name in fields for name in ("instruction", "input", "output")):
        fields.take("text")  # Alpaca's own file has those three again, written out
    tools = tools_in(fields.take_first(TOOLS))
    system = fields.first(SYSTEM)
    opening = _take_turns(fields, system, "system") if system and not is_blank(fields.get(system)) else []
    history = _take_history(fields)
    turns, rejected = (_following(opening, history, own) for own in _take_dialogues(fields))
    if not rejected:
        turns = _with_reasoning(fields, turns)
    asked = [turn.content for turn in takewhile(lambda turn: turn.role != "assistant", turns)]
    fields.refuse_rest([text for turn in turns for text in turn.texts], asked)
    chosen = Conversation(turns, locale, time, tools=tools)
    if not (chosen.answers and rejected and rejected[-1].is_answer):
        return chosen
    other = Conversation(rejected)
    if other.turns == chosen.turns:
        return Unwanted()
    shared = shared_turns(chosen.turns, other.turns)
    if not (chosen.answers[-1] >= shared and other.answers and other.answers[-1] >= shared):
        return chosen
    return Preference(turns[:shared], turns[shared:], rejected[shared:], locale, time, tools=tools)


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


def _unwrapped(record: object) -> object:
    """OpenAI's preferences have the messages and the tools inside an `input`."""
    if not isinstance(record, Mapping):
        return record
    inner = record.get("input")
    if not (isinstance(inner, Mapping) and "messages" in inner and record.keys().isdisjoint(inner)):
        return record
    return {name: value for name, value in record.items() if name != "input"} | dict(inner)


def _take_history(fields: Fields) -> list[Turn]:
    """Alpaca's earlier questions and answers, in pairs. Its authors learn those answers too."""
    history = fields.get("history")
    if _is_turn_list(history):
        return _take_turns(fields, "history", "user")
    if not (isinstance(history, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in history)):
        return []  # it is left, to be refused
    fields.take("history")
    return [turn_in(said) for pair in history for said in zip(("user", "assistant"), pair, strict=True)]


def _following(opening: list[Turn], history: list[Turn], turns: list[Turn]) -> list[Turn]:
    """The system message comes first, and once."""
    if not turns:
        return []
    own = list(takewhile(lambda turn: turn.role == "system", turns))
    return ([] if own[: len(opening)] == opening else opening) + own + history + turns[len(own) :]


def _with_reasoning(fields: Fields, turns: list[Turn]) -> list[Turn]:
    """A field of its own is that of the last answer. One word, such as `on`, is only a setting."""
    name = fields.first(REASONING) or "reasoning"
    reasoning = fields.get(name)
    if not (isinstance(reasoning, str) and len(reasoning.split(maxsplit=1)) > 1):
        return turns
    last = turns[-1]
    if last.role != "assistant" or last.reasoning or reasoning.strip() in last.content:
        return turns
    return [*turns[:-1], last._replace(reasoning=content_in(fields.take(name)))]


def _take_dialogues(fields: Fields) -> tuple[list[Turn], list[Turn]]:
    """With the answer, and with the rejected one if there is one."""
    listed = _turn_list_of(fields)
    turns = _take_turns(fields, listed, "user") if listed else []
    answer, rejected = fields.first(ANSWERS), fields.first(_REJECTED)
    if turns and not (answer in _CHOSEN or turns[-1].role in ("user", "tool")):
        answer = None
    answers = _take_turns(fields, answer, "assistant") if answer else []
    others = _take_turns(fields, rejected, "assistant") if rejected else []
    turns = turns or _take_question(fields)
    if not turns and len(answers) == len(others) == 1:
        return split_texts(answers[0].content, others[0].content)
    if listed and turns and turns[-1].role == "assistant":  # it ends with either of the two answers
        if not (answers or others):
            return turns, []
        turns, answers = turns[:-1], answers or turns[-1:]
    return _answered(turns, answers, answer), _answered(turns, others, rejected) if others else []


def _answered(turns: list[Turn], answers: list[Turn], name: str | None) -> list[Turn]:
    if answers and answers[0].role != "assistant":  # it starts from the question again
        asked = [turn for turn in turns if turn.role != "system"]
        if asked == [turn for turn in answers if turn.role != "system"][: len(asked)]:
            return [turn for turn in turns if turn not in answers] + answers
        raise InputError(f"Its `{name}` starts with a question that is not the record's own.")
    if not turns:
        raise InputError(NO_QUESTION)
    return turns + answers


def _take_question(fields: Fields) -> list[Turn]:
    name = fields.first(QUESTIONS)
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
