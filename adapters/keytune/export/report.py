"""A job's report, with what only its written model can tell."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from keytune.engine.learner import Learner
from keytune.events import Report
from keytune.export.compatibility import keyboard_problems
from keytune.ggml.kernels import kernels_name
from keytune.model import open_model

_NOTHING_DONE: dict[str, Any] = {
    **dict.fromkeys(("held_out", "examples", "skipped", "new_words", "tokens", "steps"), 0),
    "finetuning_count": 0,
    **dict.fromkeys(("first_loss", "last_loss", "tokens_per_s", "history_line")),
    **{name: {} for name in ("figures", "left_out", "settings")},
    "keyboard_problems": [],
}


def training_fields(learner: Learner, losses: Sequence[float], tokens: int, seconds: float) -> dict[str, Any]:
    """Those of a report that tell of the steps."""
    notes = [str(learner.fallback)] if learner.fallback else []
    fields: dict[str, Any] = {"device": learner.made_by, "notes": notes, "steps": len(losses)}
    if losses:
        last_tenth = losses[-max(1, len(losses) // 10) :]
        fields.update(first_loss=losses[0], last_loss=fmean(last_tenth), tokens_per_s=tokens / seconds)
    return fields


def report_on(written: Path | None, **fields: Any) -> Report:
    if written:
        with open_model(written) as model:
            lineage = model.keyboard.lineage
            fields["finetuning_count"] = lineage.count
            fields["history_line"] = lineage.history.split("\n")[-1]
            fields["keyboard_problems"] = keyboard_problems(model)
    return Report(**_NOTHING_DONE | fields, accepted=written is not None, kernels=kernels_name())
