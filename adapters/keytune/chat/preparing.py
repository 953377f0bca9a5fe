"""What a run on chats needs before it trains: the base's general answers, and a plan."""

import math
from dataclasses import dataclass
from itertools import islice

from keytune.chat.answering import Ask, Work
from keytune.chat.figures import Loader
from keytune.chat.general import GeneralPrompts, answered
from keytune.data.batch import Window
from keytune.data.split import Split
from keytune.events import Phase
from keytune.task.job import Job
from keytune.tokenizers.chat_tokens import ChatTokenizer
from keytune.training.plan import Plan
from keytune.training.stored import Count

_MIN_REPLAYED = 32  # prompts
_REPLAY_SHARE = 0.1  # of a time budget, for answering them
_GENERAL_PASSES = 4  # over the general answers, to judge one file: writing its own, and three losses
_SLACK = 1.3


class ChatPlan(Plan):
    replayed: Count = 0
    """How many of the general prompts."""


@dataclass(frozen=True)
class GeneralAnswers:
    measured: list[Window]
    replayed: list[Window]
    seconds: float
    """That the measured ones took."""

    @classmethod
    def of(cls, job: Job, tokenizer: ChatTokenizer, split: Split, plan: ChatPlan | None) -> "GeneralAnswers":
        """The base's. Without a plan, as many are replayed as the run has use and time for."""
        recipe = job.recipe
        prompts = GeneralPrompts.of(tokenizer, recipe.context)
        tick = job.clock.tick
        on_share = job.shares_of(Phase.PREPARING)
        with Loader(recipe.threads, recipe.exact).network(job.model.file.path) as base:
            asks = prompts.measured if recipe.gate else []
            measured, seconds = job.clock.timed(lambda: list(answered(asks, base, tokenizer, tick)))
            count = plan.replayed if plan else _wanted(job, split, prompts.replayed)
            until = math.inf if plan else job.clock.seconds + _REPLAY_SHARE * job.clock.left
            replayed = []
            for window in islice(answered(prompts.replayed, base, tokenizer, tick), count):
                replayed.append(window)
                on_share(len(replayed) / count)
                if job.clock.seconds > until and len(replayed) >= _MIN_REPLAYED // 2:
                    break
        return cls(measured, replayed, seconds)

    def judging_seconds(self, asks: list[Ask]) -> float:
        """For two models to answer and be scored on those, and for one's general figures."""
        if not self.measured:
            return 0
        timed = Work.of(list(map(Ask.of, self.measured)))
        return _SLACK * self.seconds * (_GENERAL_PASSES + 2 * Work.of(asks).times(timed))


def _wanted(job: Job, split: Split, asks: list[Ask]) -> int:
    """Enough for an epoch."""
    if not (job.recipe.replay and asks):
        return 0
    places = job.recipe.replay * sum(line.size for entry in split.train for line in entry.lines)
    each = sum(len(ask.prompt) + ask.most for ask in asks) / len(asks)
    return min(len(asks), max(_MIN_REPLAYED, math.ceil(places / each)))
