"""Which of each chat's people is the owner, going by the names that they chose.

A choice is a name or an id, as `Sam`, or that for one file, as `Sam in result.json`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from keytune.sources.people import Chat, Circle
from keytune.text.folding import folded

NOBODY = "(nobody)"
EVERYONE = "(all)"
"""For a file whose column of senders is a guess."""
_IN = " in "
_LISTED = 5


class Owner(NamedTuple):
    """Who that is in one chat."""

    names: frozenset[str] = frozenset()
    doubt: str | None = None
    """Why the owner must say more. There are then no names."""


class Choice:
    def __init__(self, names: Sequence[str], chats: Sequence[Chat]) -> None:
        self._names = {folded(name): name for name in names}
        self._chats = chats
        self._file_names = Counter(chat.path[-1] for chat in chats)
        # Both a name and a file's may hold " in ", so each way to split a choice counts.
        self._by_file = defaultdict[str, dict[str, str]](dict)
        for choice in self._names:
            parts = choice.split(_IN)
            for cut in range(1, len(parts)):
                who, file = _IN.join(parts[:cut]), _IN.join(parts[cut:])
                self._by_file[file.replace("\\", "/")][who] = choice

    def owners(self) -> list[Owner]:
        """One for each chat."""
        if not self._names:
            return self._sole_sender()
        found = [(chat, self._owner_by_name(chat)) for chat in self._chats]
        uses = _Uses(found)
        return [self._checked(chat, owner, uses) for chat, owner in found]

    def missing(self) -> list[str]:
        """The choices that stand for nobody in any chat."""
        found = {NOBODY}
        anywhere = {choice: choice for choice in self._names}
        for chat in self._chats:
            for who, choice in (*anywhere.items(), *self._given_for(chat).items()):
                if who == NOBODY or not _meant(chat, who).isdisjoint(chat.senders):
                    found.add(choice)
        return [name for choice, name in self._names.items() if choice not in found]

    def _sole_sender(self) -> list[Owner]:
        """With no choice, one person's files are taken, unless that may be the other side of a chat."""
        everyone = {name for chat in self._chats for name in chat.senders}
        if len(everyone) == 1 and not any(chat.marks_sent or chat.other_party for chat in self._chats):
            return [Owner(frozenset(chat.senders)) for chat in self._chats]
        return [Owner(doubt="no sender is chosen." if chat.senders else None) for chat in self._chats]

    def _owner_by_name(self, chat: Chat) -> Owner:
        given = self._given_for(chat)
        meanings = {who: _meant(chat, who) for who in given or self._names}
        if given:
            meanings = {who: people & chat.senders.keys() for who, people in meanings.items()}
        sure = set[str]()
        for who, people in meanings.items():
            if len(people) == 1 or who == EVERYONE:
                sure |= people
        for people in meanings.values():
            if people.isdisjoint(sure) and not people.isdisjoint(chat.senders):
                return Owner(doubt=f"several people have that name. Choose {_either(sorted(people))}.")
        return Owner(frozenset(sure & chat.senders.keys()))

    def _checked(self, chat: Chat, owner: Owner, uses: "_Uses") -> Owner:
        """A name that was chosen for the sake of one chat may be a friend's in another."""
        doubt = None if self._given_for(chat) or chat.file.sender_column else uses.doubt(chat, owner.names)
        if not doubt:
            return owner
        file = chat.path[-1] if self._file_names[chat.path[-1]] == 1 else chat.file.name
        options = (f"{name}{_IN}{file}" for name in (*islice(chat.senders, _LISTED), NOBODY))
        return Owner(doubt=f"{doubt} Choose for that file too: {_either(options)}.")

    def _given_for(self, chat: Chat) -> dict[str, str]:
        """The names that were chosen for this file alone, each with its whole choice."""
        given: dict[str, str] = {}
        for start in range(len(chat.path) if self._by_file else 0):
            given |= self._by_file.get(folded("/".join(chat.path[start:])), {})
        return given


class _Uses:
    """Where the chosen names write."""

    def __init__(self, found: Sequence[tuple[Chat, Owner]]) -> None:
        self._circles = defaultdict[frozenset[str], set[Circle]](set)
        self._not_in_titles = set[str]()
        for chat, owner in found:
            self._circles[owner.names].add(chat.circle)
            self._not_in_titles |= owner.names - {chat.other_party}

    def doubt(self, chat: Chat, names: frozenset[str]) -> str | None:
        """Sam writes in one chat, and Sam and Samantha in another: there, Sam may be a friend."""
        if chat.other_party in names and (len(names) > 1 or chat.other_party in self._not_in_titles):
            return f"it is named after {chat.other_party!r}, who may be someone else of that name."
        elsewhere = (other for other, circles in self._circles.items() if circles != {chat.circle})
        if len(names) > 1 and any(other != names and other & names for other in elsewhere):
            return f"{' and '.join(map(repr, sorted(names)))} write in it, and one may be someone else."
        return None


def _meant(chat: Chat, who: str) -> set[str]:
    if who == EVERYONE and chat.file.sender_column:
        return set(chat.senders)
    return chat.circle.meanings.get(who, set())


def _either(choices: Iterable[str]) -> str:
    return " or ".join(map(repr, choices))
