"""Whose messages are the owner's."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from keytune.data.folding import folded, plain
from keytune.errors import SenderError
from keytune.sources.loading import LoadedFile
from keytune.sources.message import Message

NO_NAME = "(no name)"
_LISTED = 50


class Senders:
    """Everyone who wrote in some files, each under one spelling of their name."""

    def __init__(self, files: Sequence[LoadedFile]) -> None:
        signatures = Counter[tuple[str, str]]()
        by_account: dict[str, str] = {}
        for file in files:
            signatures.update((message.sender, message.account) for message in file.messages)
            by_account.update(file.people)
        spellings: dict[str, str] = {}
        for (sender, account), _ in signatures.most_common():
            if sender and account:
                by_account.setdefault(account, sender)
        self._names: dict[tuple[str, str], str] = {}
        for (sender, account), _ in signatures.most_common():
            name = by_account.get(account) or sender or account
            self._names[sender, account] = spellings.setdefault(folded(name), plain(name))

    def of(self, messages: Sequence[Message]) -> list[str]:
        """The name for each message of one file, or "" where it has none."""
        if any(message.sent is not None for message in messages):
            return [""] * len(messages)
        names = [self._names[message.sender, message.account] for message in messages]
        nameless = names.count("")
        # Some apps leave the owner's own name blank. Among several people, a few blanks are just notices.
        if 0 < nameless < len(names) and (len(set(names)) == 2 or nameless >= len(names) / 3):
            return [name or NO_NAME for name in names]
        return names

    def matching(self, choices: Iterable[str]) -> set[str]:
        """The names that these choices stand for, by name or by account."""
        wanted = set(map(folded, choices)) - {""}
        spelled = [(name, (name, *signature)) for signature, name in self._names.items()]
        names = {name for name, forms in spelled if not wanted.isdisjoint(map(folded, forms))}
        return names | (wanted & {NO_NAME})


def sender_error(senders: Mapping[str, int], choices: Sequence[str], where: str) -> SenderError:
    ranked = Counter(senders).most_common()
    listed = ", ".join(f"{person!r} ({count:,})" for person, count in ranked[:_LISTED])
    more = f" and {len(ranked) - _LISTED:,} more" if len(ranked) > _LISTED else ""
    problem = "There are several senders"
    if choices:
        problem = f"There is no sender {' or '.join(map(repr, choices))}"
    return SenderError(f"{problem} in {where}. Choose the sender from: {listed}{more}.", dict(ranked))
