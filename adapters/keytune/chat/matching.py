"""How close a model's answer is to the wanted one."""

import json
import re
from collections.abc import Sequence

import numpy as np
from fastchrf import pairwise_chrf

from keytune.events import Metric
from keytune.training.scores import Scores

_NO_JSON = object()
_IN_A_CALL = re.compile(r"(?<=<tool_call>).*?(?=</tool_call>)", re.DOTALL)


def matching_scores(wanted: Sequence[str | None], given: Sequence[str]) -> Scores:
    """Of each example. One without a wanted answer counts for nothing, and reasoning is not compared."""
    scores = {metric: np.zeros((len(wanted), 2)) for metric in (Metric.EXACT, Metric.CHRF, Metric.VALID_JSON)}
    for number, (right, answer) in enumerate(zip(wanted, given, strict=True)):
        if right is None:
            continue
        scores[Metric.EXACT][number] = matches(right, answer), 1
        scores[Metric.CHRF][number] = pairwise_chrf([[_final(answer)]], [[_final(right)]])[0][0][0] / 100, 1
        if _parsed(right) is not _NO_JSON:
            scores[Metric.VALID_JSON][number] = _parsed(answer) is not _NO_JSON, 1
    return {metric: tally for metric, tally in scores.items() if tally[:, 1].any()}


def matches(wanted: str, answer: str) -> bool:
    """Ignoring case and spacing, and in JSON the order of keys."""
    return _bare(wanted) == _bare(answer)


def _bare(answer: str) -> str:
    text = _IN_A_CALL.sub(lambda call: _sorted(call[0]), _sorted(_final(answer)))
    return "".join(text.casefold().split())


def _sorted(text: str) -> str:
    value = _parsed(text)
    return text if value is _NO_JSON else json.dumps(value, sort_keys=True, ensure_ascii=False)


def _final(answer: str) -> str:
    return answer.rpartition("</think>")[2].strip()


def _parsed(answer: str) -> object:
    """An object or a list. A bare number or word is JSON only by chance."""
    try:
        value = json.loads(_final(answer))
    except (ValueError, RecursionError):
        return _NO_JSON
    return value if isinstance(value, dict | list) else _NO_JSON
