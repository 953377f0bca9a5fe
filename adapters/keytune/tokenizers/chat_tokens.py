"""Documents and conversations as tokens, in the form that a model's chat template gives them."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from gguf import TokenType

from keytune.data.batch import Window
from keytune.data.documents import UNWANTED, Conversation, Document, Unwanted
from keytune.data.tools import ToolCall
from keytune.data.turns import Turn
from keytune.errors import ChatRefused
from keytune.files.token_list import ChatKeys, TokenList
from keytune.settings import MAX_CONTEXT
from keytune.tokenizers.chat_format import ChatFormat
from keytune.tokenizers.chat_template import ChatTemplate
from keytune.tokenizers.llama_tokens import LlamaTokenizer
from keytune.tokenizers.plain_form import TOOL_TAGS, with_plain_reasoning
from keytune.tokenizers.tool_calls import CALL_MARKS

_MARK = "\ufdd0"  # Unicode keeps it for a program's own use
_MAX_CHARACTERS = 64 * MAX_CONTEXT  # of one message. That is far past what fits in a row
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_NO_TEMPLATE = (
    "This model has no chat template, so it takes only a prompt with its completion. "
    "For conversations, take the model's Instruct version."
)


class ChatTokenizer(LlamaTokenizer):
    """Only the template can write a special token: in what is said, a mark breaks each one up.

    A tag is a token such as `<think>` or `<table>`, which has not been declared special. An answer may use
    any, and others' text those that the template does not.
    """

    def __init__(self, tokens: TokenList, keys: ChatKeys) -> None:
        super().__init__(tokens)
        self._adds_bos = keys.adds_bos
        self._eos = tokens.roles.get("eos", self.bos)
        self._names = {token: tokens.texts[token].decode(errors="replace") for token in self._spelled_out}
        self._specials = {name: token for token, name in self._names.items() if len(name) > 1}
        self._tags = {token for token in self._names if tokens.types[token] == TokenType.USER_DEFINED}
        self._tags -= set(tokens.roles.values())
        names = {f"{role}_token": self._names.get(tokens.roles.get(role, -1), "") for role in ("bos", "eos")}
        self._template = ChatTemplate(keys.template, names) if keys.template else None
        self._format = ChatFormat(self._template) if self._template else None
        self._shown = self._tags | {self._specials[mark] for mark in CALL_MARKS if mark in self._specials}

    def close(self) -> None:
        if self._template:
            self._template.close()

    def encode_whole(self, document: Document) -> list[Window]:
        if isinstance(document, Unwanted):
            raise ChatRefused(UNWANTED)
        if isinstance(document, Conversation):
            return list(self._answer_windows(document))
        if not document.text.strip():
            return []
        start, *tokens = *self.prompt(document.text), self._eos
        return [Window(np.array(tokens, np.int32), start=start)]

    def has_special(self, text: str) -> bool:
        return any(self._specials[name] not in self._tags for name in self._special.findall(text))

    def prompt(self, text: str) -> list[int]:
        tokens = self._parsed(self._marked(text, self._free_tags))
        return [self.bos, *tokens] if self._adds_bos or not tokens else tokens

    def chat_prompt(self, conversation: Conversation) -> list[int]:
        """All of its turns and its tools, up to where the assistant's next answer starts."""
        if not self._format:
            raise ChatRefused(_NO_TEMPLATE)
        return self._chat_tokens(self._format.prompt(*self._marked_chat(conversation)))

    @property
    def stops(self) -> set[int]:
        return {self._eos, self.bos}

    @cached_property
    def answer_end(self) -> int:
        """The first special token that the template puts after an answer."""
        found = self._format and self._special.search(self._format.after_an_answer())
        return self._specials[found[0]] if found else self._eos

    def written(self, tokens: list[int]) -> str:
        """With its tags, and the tokens that mark a tool's call."""
        pieces = (
            self._names[token].encode() if token in self._shown else self._bytes[token] for token in tokens
        )
        return b"".join(pieces).decode(errors="replace")

    def _answer_windows(self, conversation: Conversation) -> Iterator[Window]:
        """Each answer after just the prompt that the model will get for it.

        As a rule, each prompt goes on from the last answer, and one window holds them all. But Qwen 3's
        template drops an answer's reasoning once another follows.
        """
        turns, tools = self._marked_chat(conversation)
        tokens: list[int] = []
        scored: list[bool] = []
        for number in conversation.answers:
            whole, start = self._answer(turns[: number + 1], tools)
            if whole[: len(tokens)] != tokens:
                yield _window(tokens, scored)
                scored = []
            tokens = whole
            scored += [place >= start for place in range(len(scored), len(tokens))]
            if len(tokens) > MAX_CONTEXT:  # no later answer can fit
                break
        if tokens:
            yield _window(tokens, scored)

    def _answer(self, turns: Sequence[Turn], tools: Sequence[str]) -> tuple[list[int], int]:
        """The tokens up to the last turn's end token, and where its answer starts among them."""
        prompt, whole = map(self._chat_tokens, self._texts(turns, tools))
        differs = (place for place, (a, b) in enumerate(zip(prompt, whole, strict=False)) if a != b)
        start = next(differs, min(len(prompt), len(whole)))
        whole.append(self.answer_end)
        return whole[: whole.index(self.answer_end, start) + 1], start

    def _texts(self, turns: Sequence[Turn], tools: Sequence[str]) -> tuple[str, str]:
        """The prompt for the last turn, and the same with that answer."""
        if not self._format:
            if [turn.role for turn in turns] != ["user", "assistant"] or tools or turns[1].tool_calls:
                raise ChatRefused(_NO_TEMPLATE)
            return turns[0].content, turns[0].content + with_plain_reasoning(turns[1]).content
        prompt = self._format.prompt(turns[:-1], tools)
        answer = self._format.answer(turns, tools, prompt)
        opening = self._special.match(answer)
        if opening and prompt.rstrip().endswith(opening[0]):  # the prompt has opened the reasoning already
            answer = answer[opening.end() :].lstrip()
        return prompt, prompt + answer

    def _chat_tokens(self, text: str) -> list[int]:
        """A template writes any BOS itself."""
        tokens = self._parsed(text)
        return [self.bos, *tokens] if not tokens or (self._adds_bos and not self._template) else tokens

    def _marked_chat(self, conversation: Conversation) -> tuple[list[Turn], list[str]]:
        return list(map(self._marked_turn, conversation.turns)), list(
            map(self._marked_json, conversation.tools)
        )

    def _marked_turn(self, turn: Turn) -> Turn:
        tags = self._tags - {self.answer_end} if turn.role == "assistant" else self._free_tags
        calls = (
            ToolCall(self._marked(name, self._free_tags), self._marked_json(arguments), call_id)
            for name, arguments, call_id in turn.tool_calls
        )
        return turn._replace(
            content=self._marked(turn.content[:_MAX_CHARACTERS], tags),
            reasoning=self._marked(turn.reasoning[:_MAX_CHARACTERS], self._free_tags),
            tool_calls=tuple(calls),
        )

    def _marked_json(self, text: str) -> str:
        """Only in the strings that spell a special token, since a template looks the keys up."""

        def marked(string: re.Match[str]) -> str:
            said = json.loads(string[0]).replace(_MARK, "")
            safe = self._marked(said, self._free_tags) if self._special.search(said) else said
            return json.dumps(safe, ensure_ascii=False)

        return _JSON_STRING.sub(marked, text)

    def _marked(self, text: str, allowed: set[int]) -> str:
        """After each character that a special token starts with, since the next turn may have the rest."""

        def marked(opener: re.Match[str]) -> str:
            special = self._special.match(opener.string, opener.start())
            return opener[0] if special and self._specials[special[0]] in allowed else opener[0] + _MARK

        return self._opener.sub(marked, text.replace(_MARK, ""))

    def _parsed(self, text: str) -> list[int]:
        """As in llama.cpp, a model that puts a space before a text puts one after each special token too."""
        tokens = []
        for number, part in enumerate(self._special.split(text)):
            if number % 2:
                tokens.append(self._specials[part])
            else:
                tokens += self._text_tokens(part.replace(_MARK, ""), starts_line=True)
        return tokens

    @cached_property
    def _free_tags(self) -> set[int]:
        template = self._template.source if self._template else ""
        return {
            tag
            for tag in self._tags
            if self._names[tag] not in template and self._names[tag] not in TOOL_TAGS
        }

    @cached_property
    def _special(self) -> re.Pattern[str]:
        return _any_of(self._specials)

    @cached_property
    def _opener(self) -> re.Pattern[str]:
        return _any_of({name[0] for name in self._specials})


def _any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """The longest that matches."""
    choices = "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))
    return re.compile(f"({choices or '(?!)'})")


def _window(tokens: list[int], scored: list[bool]) -> Window:
    return Window(np.array(tokens[1:], np.int32), start=tokens[0], answers=np.array(scored[1:]))
