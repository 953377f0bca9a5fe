"""The words that some letters could be taken for."""

from collections.abc import Sequence

import numpy as np

from keytune.keyboard.app.typist import LONGEST_WORD


class NearWords:
    def __init__(self, words: Sequence[str]) -> None:
        self._words = np.array(words, f"U{2 * LONGEST_WORD}")
        self._letters = self._words.view("U1").reshape(len(words), 2 * LONGEST_WORD)

    def to(self, typed: str, count: int) -> list[str]:
        """The likest first. The model goes by the first letters, and forgives a slip there."""
        own = np.array([*typed[: self._letters.shape[1]]])
        same = self._letters[:, : len(own)] == own
        is_late = (self._letters[:, 1:4] == [*typed[:3], "", ""][:3]).all(1)
        is_early = (self._letters[:, : len(own[1:3])] == own[1:3]).all(1)
        likeness = 2 * same[:, :3].sum(1) + same[:, 0] + same[:, 3:].sum(1) + 3 * (is_late | is_early)
        order = np.argsort(-likeness, kind="stable")
        return [word for word in self._words[order[: count + 1]].tolist() if word != typed][:count]
