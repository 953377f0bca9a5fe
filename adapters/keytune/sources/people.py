"""Who wrote in some files. Each person gets one name, and two people never share one."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from keytune.data.folding import folded, plain
from keytune.sources.formats import GENERAL_FORMATS
from keytune.sources.loading import LoadedFile

NO_NAME = "(no name)"


class Circle:
    """The people of the files that share their ids, as one app's do. A file without ids has its own."""

    def __init__(self, files: Sequence[LoadedFile], spellings: dict[str, str]) -> None:
        signatures = Counter((message.sender, message.account) for file in files for message in file.messages)
        by_account = {account: name for file in files for account, name in file.people.items()}
        for (sender, account), _ in signatures.most_common():
            if sender and account:
                by_account.setdefault(account, sender)
        names: dict[tuple[str, str], str] = {}
        accounts = defaultdict[str, set[str]](set)
        for (sender, account), _ in signatures.most_common():
            name = by_account.get(account) or sender or account
            names[sender, account] = name = spellings.setdefault(folded(name), plain(name))
            accounts[name].update([account] if account else [])

        self.names: dict[tuple[str, str], str] = {}
        """By a message's sender and account."""
        self.meanings = defaultdict[str, set[str]](set, {NO_NAME: {NO_NAME}})
        """The people that each folded name or id may stand for."""
        for (sender, account), name in names.items():
            person = f"{name} ({plain(account) or 'no id'})" if len(accounts[name]) > 1 else name
            self.names[sender, account] = person
            for form in filter(None, map(folded, (person, name, sender, account))):
                self.meanings[form].add(person)


@dataclass(frozen=True)
class Chat:
    """A file, with its people."""

    file: LoadedFile
    circle: Circle

    @cached_property
    def marks_sent(self) -> bool:
        return any(message.sent is not None for message in self.file.messages)

    @cached_property
    def names(self) -> list[str]:
        """That of each message, or "" where it has none."""
        if self.marks_sent:
            return [""] * len(self.file.messages)
        names = [self.circle.names[message.sender, message.account] for message in self.file.messages]
        nameless = names.count("")
        # Some apps leave the owner's own name blank. Among several people, a few blanks are just notices.
        if 0 < nameless < len(names) and (len(set(names)) == 2 or nameless >= len(names) / 3):
            return [name or NO_NAME for name in names]
        return names

    @cached_property
    def senders(self) -> Mapping[str, int]:
        return dict(Counter(filter(None, self.names)).most_common())

    @cached_property
    def path(self) -> list[str]:
        return re.split(r"[/\\]", self.file.name)

    @cached_property
    def other_party(self) -> str | None:
        """WhatsApp names an export after them, in any language: `WhatsApp Chat with Ben.zip/_chat.txt`."""
        title = next((part for part in map(folded, self.path[:-3:-1]) if "whatsapp" in part), "")
        if len(self.senders) > 2 or not (title.endswith(".zip") or title == folded(self.path[-1])):
            return None
        title = title.rpartition(".")[0].replace("whatsapp", " ").replace("_", " ")
        named = (name for name in self.senders if _has_word(title, folded(name)))
        return max(named, key=len, default=None)


def chats_of(files: Sequence[LoadedFile]) -> list[Chat]:
    keys = [file.format if _shares_ids(file) else index for index, file in enumerate(files)]
    groups = defaultdict[object, list[LoadedFile]](list)
    for key, file in zip(keys, files, strict=True):
        groups[key].append(file)
    spellings: dict[str, str] = {}
    circles = {key: Circle(group, spellings) for key, group in groups.items()}
    return [Chat(file, circles[key]) for key, file in zip(keys, files, strict=True)]


def _shares_ids(file: LoadedFile) -> bool:
    has_ids = bool(file.people) or any(message.account for message in file.messages)
    return has_ids and file.format not in GENERAL_FORMATS


def _has_word(text: str, word: str) -> bool:
    """Japanese and Korean join a particle to a name."""
    return bool(re.search(rf"(?<![a-z\d]){re.escape(word)}(?![a-z\d])", text))
