"""Who wrote in some files. Each person gets one name, and two people never share one."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from keytune.sources.formats import GENERAL_FORMATS
from keytune.sources.loading import LoadedFile
from keytune.text.folding import folded, plain

NO_NAME = "(no name)"

_Signature = tuple[str, str]
"""A message's sender and account."""


class Circle:
    """The people of the files that share their ids, as one app's do. A file without ids has its own."""

    def __init__(self, files: Sequence[LoadedFile], spellings: dict[str, str]) -> None:
        usual = _usual_names(files, spellings)
        accounts = Counter(
            name for name, _ in {(name, account) for (_, account), name in usual.items() if account}
        )
        self.names: dict[_Signature, str] = {}
        """Two accounts that are both called Anna are `Anna (user1)` and `Anna (user2)`."""
        self.meanings = defaultdict[str, set[str]](set, {NO_NAME: {NO_NAME}})
        """Whom a choice may stand for: `user1` for the first of those, and `anna` for both."""
        for (sender, account), name in usual.items():
            person = f"{name} ({plain(account) or 'no id'})" if accounts[name] > 1 else name
            self.names[sender, account] = person
            for form in filter(None, map(folded, (person, name, sender, account))):
                self.meanings[form].add(person)


def _usual_names(files: Sequence[LoadedFile], spellings: dict[str, str]) -> dict[_Signature, str]:
    """An account goes by its commonest name, and a name by the first of its `spellings`."""
    counted = Counter((message.sender, message.account) for file in files for message in file.messages)
    signatures = [signature for signature, _ in counted.most_common()]
    by_account = {account: sender for sender, account in reversed(signatures) if sender and account}
    by_account |= {account: name for file in files for account, name in file.people.items()}
    names = (
        (sender, account, by_account.get(account) or sender or account) for sender, account in signatures
    )
    return {
        (sender, account): spellings.setdefault(folded(name), plain(name)) for sender, account, name in names
    }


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
        """The sender whom a chat of two is named after."""
        title = folded(self.file.title) or self._whatsapp_title()
        named = (name for name in self.senders if len(self.senders) <= 2 and _has_word(title, folded(name)))
        return max(named, key=len, default=None)

    def _whatsapp_title(self) -> str:
        """It is in the name of the text file or of the zip file: `WhatsApp Chat with Ben.zip/_chat.txt`."""
        *folders, name = map(folded, self.path)
        names = [name, *(folder for folder in folders[-1:] if folder.endswith(".zip"))]
        title = next((name.rpartition(".")[0] for name in names if "whatsapp" in name), "")
        return title.replace("whatsapp", " ").replace("_", " ")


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
