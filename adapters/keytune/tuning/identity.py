"""What a checkpoint knows its job by: a digest of all that the weights depend on.

The text behind the digest is a stored format. If it is spelled otherwise, every paused run starts again.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from keytune.corpus.corpus import Corpus
from keytune.data.split import hold_out
from keytune.task.job import Job
from keytune.task.task import Task
from keytune.training.checkpoint import job_in

_ORDER = """
    preset epochs batch context accumulate rank head_rank alpha targets optimiser lr warmup weight_decay clip
    scale gate replay anchor method schedule beta1 beta2 epsilon half_state l1 l2 target_loss patience
    output_type layout seed threads device steps time_budget cpu_share max_memory recompute fixed_scale
    questions teaches_words max_steps repeat_to stretch_to random_offsets rate_steps decay_steps floor
"""
_ANY_SPEED = {"threads": 1, "device": "", "cpu_share": None, "max_memory": None, "recompute": False}
_UNLESS_GIVEN: dict[str, object] = {
    **dict.fromkeys(("teaches_words", "random_offsets", "app_prompts", "words"), False),
    "fixed_scale": True,
    "questions": 0.0,
    "dictionary": [],
}


def job_name(checkpoint: Path, job: Job, task: Task, valid: Corpus) -> str:
    """The base's digest and the job's. A checkpoint of the same job from a release keeps its name."""
    stored = job_in(checkpoint)
    if stored and not valid.given and stored == _name_in_0_1_0(job, task) and _can_still_be_judged(job):
        return stored
    if stored and stored == _name(job, task.facts | task.recipe_in("0.1.1"), valid):
        return stored
    return _name(job, task.facts, valid)


def _name(job: Job, facts: Mapping[str, object], valid: Corpus) -> str:
    text, later = _spelled(job, facts)
    if job.recipe.gate and any(entry.copy_of is not None for entry in job.entries):
        text += " copies"
    prompts = later.pop("app_prompts"), later.pop("max_general_loss"), later.pop("dictionary")
    if prompts[0] or job.recipe.gate:
        text += ascii(prompts)
    if later.pop("exact"):
        text += " exact"
    text += "".join(ascii(fact) for fact in later.values() if fact)  # so that no new one can be left out
    if valid.given:
        text += valid.digest.hexdigest()
    return f"{job.model.file.sha256} {_digest(text)}"


def _name_in_0_1_0(job: Job, task: Task) -> str | None:
    """None if the job has an option that 0.1.0 lacked."""
    text, later = _spelled(job, task.facts | task.recipe_in("0.1.0"))
    del later["app_prompts"]  # no option: the steps that are left are made on today's rows
    return None if any(later.values()) else _digest(text)


def _can_still_be_judged(job: Job) -> bool:
    """0.1.0 counted copies among the examples that it held out. If many were, it has trained on the test."""
    held_out = hold_out([entry._replace(copy_of=None) for entry in job.entries]).held_out
    test = hold_out(job.entries).test if job.recipe.gate else []
    return {entry.place for entry in test} <= {entry.place for entry in held_out}


def _spelled(job: Job, task_facts: Mapping[str, object]) -> tuple[str, dict[str, object]]:
    """What 0.1.0 knew of a job, as text, and the facts that came later. Its speed is no part of it."""
    facts = {**_UNLESS_GIVEN, **vars(job.recipe), **_ANY_SPEED, **task_facts}
    recipe = ", ".join(f"{name}={facts.pop(name)!a}" for name in _ORDER.split())
    recipe = recipe.replace("max_steps=", "most_steps=")
    examples = job.corpus.digest.hexdigest()
    return f"({job.model.file.sha256!a}, {job.previous.identity!a}, Recipe({recipe}), {examples!a})", facts


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
