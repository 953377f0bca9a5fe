"""Which of each chat's people is the owner, going by the names that they chose.

A choice is a name or an id, as `Sam`, or that for one file, as `Sam in result.json`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from keytune.data.folding import folded
from keytune.sources.people import Chat

NOBODY = "(nobody)"
EVERYONE = "(all)"
"""For a file whose column of senders is a guess."""
_IN = " in "


class Owner(NamedTuple):
    """Who that is in one chat."""

    names: frozenset[str] = frozenset()
    doubt: str | None = None
    """Why the owner must say more. There are then no names."""


class Choice:
    def __init__(self, names: Sequence[str], chats: Sequence[Chat]) -> None:
        self._names = {folded(name): name for name in names}
        self._chats = chats
        self._by_file = defaultdict[str, dict[str, str]](dict)
        for name in self._names:
            parts = name.split(_IN)
            for cut in range(1, len(parts)):
                self._by_file[_IN.join(parts[cut:]).replace("\\", "/")][_IN.join(parts[:cut])] = name
        self._file_names = Counter(chat.path[-1] for chat in chats)

    def owners(self) -> list[Owner]:
        """One for each chat."""
        if not self._names:
            return self._sole_sender()
        owners = [self._owner_by_name(chat) for chat in self._chats]
        # One entry for all of an app's files that have the same names, so that comparing them is quick.
        seen = defaultdict[frozenset[str], set[int]](set)
        unnamed = set[str]()
        for chat, owner in zip(self._chats, owners, strict=True):
            seen[owner.names].add(id(chat.circle))
            unnamed |= owner.names - {chat.other_party}
        for index, (chat, (names, _)) in enumerate(zip(self._chats, owners, strict=True)):
            if self._given_for(chat) or chat.file.sender_column:
                continue
            if chat.other_party in names and (len(names) > 1 or chat.other_party in unnamed):
                doubt = f"it is named after {chat.other_party!r}, who may be someone else of that name."
                owners[index] = self._in_doubt(chat, doubt)
            elif len(names) > 1 and any(
                other != names and other & names and circles != {id(chat.circle)}
                for other, circles in seen.items()
            ):
                both = " and ".join(map(repr, sorted(names)))
                owners[index] = self._in_doubt(chat, f"{both} write in it, and one may be someone else.")
        return owners

    def missing(self) -> list[str]:
        """The choices that stand for nobody in any chat."""
        found = {NOBODY}
        for chat in self._chats:
            forms = {name: name for name in self._names if _IN not in name or name in chat.circle.meanings}
            for who, choice in (forms | self._given_for(chat)).items():
                found.update([choice] if who == NOBODY or _meant(chat, who) & chat.senders.keys() else [])
        return [name for choice, name in self._names.items() if choice not in found]

    def _sole_sender(self) -> list[Owner]:
        """With no choice, one person's files are taken, unless that may be the other side of a chat."""
        everyone = {name for chat in self._chats for name in chat.senders}
        has_own = any(chat.marks_sent for chat in self._chats)
        if len(everyone) == 1 and not has_own and not any(chat.other_party for chat in self._chats):
            return [Owner(frozenset(chat.senders)) for chat in self._chats]
        return [Owner(doubt="no sender is chosen." if chat.senders else None) for chat in self._chats]

    def _owner_by_name(self, chat: Chat) -> Owner:
        given = self._given_for(chat)
        meanings = {who: _meant(chat, who) for who in given or self._names}
        if given:
            meanings = {who: people & chat.senders.keys() for who, people in meanings.items()}
        sure = set[str]().union(*(p for who, p in meanings.items() if len(p) == 1 or who == EVERYONE))
        for people in meanings.values():
            if people.isdisjoint(sure) and not people.isdisjoint(chat.senders):
                which = " or ".join(map(repr, sorted(people)))
                return Owner(doubt=f"several people have that name. Choose {which}.")
        return Owner(frozenset(sure & chat.senders.keys()))

    def _given_for(self, chat: Chat) -> dict[str, str]:
        """The names that were chosen for this file alone, each with its whole choice."""
        given = (self._by_file.get(folded(tail), {}) for tail in _tails(chat) if self._by_file)
        return {who: choice for each in given for who, choice in each.items()}

    def _in_doubt(self, chat: Chat, doubt: str) -> Owner:
        file = chat.path[-1] if self._file_names[chat.path[-1]] == 1 else chat.file.name
        options = [f"{name}{_IN}{file}" for name in (*list(chat.senders)[:5], NOBODY)]
        return Owner(doubt=f"{doubt} Choose for that file too: {' or '.join(map(repr, options))}.")


def _meant(chat: Chat, who: str) -> set[str]:
    if who == EVERYONE and chat.file.sender_column:
        return set(chat.senders)
    return chat.circle.meanings.get(who, set())


def _tails(chat: Chat) -> Iterator[str]:
    return ("/".join(chat.path[start:]) for start in range(len(chat.path)))
