"""What a checkpoint knows its job by: a digest of all that the weights depend on.

The text behind the digest is a stored format. If it is spelled otherwise, every paused run starts again.
"""

import hashlib
from collections.abc import Mapping

from keytune.corpus.corpus import Corpus
from keytune.task.job import Job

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


def identity_of(job: Job, task_facts: Mapping[str, object], valid: Corpus) -> str:
    """How fast the job may go is no part of it."""
    facts = {**_UNLESS_GIVEN, **vars(job.recipe), **_ANY_SPEED, **task_facts}
    recipe = ", ".join(f"{name}={facts.pop(name)!a}" for name in _ORDER.split())
    recipe = recipe.replace("max_steps=", "most_steps=")
    examples = job.corpus.digest.hexdigest()
    text = f"({job.model.file.sha256!a}, {job.previous.identity!a}, Recipe({recipe}), {examples!a})"
    if job.recipe.gate and any(entry.copy_of is not None for entry in job.entries):
        text += " copies"
    prompts = facts.pop("app_prompts"), facts.pop("max_general_loss"), facts.pop("dictionary")
    if prompts[0] or job.recipe.gate:
        text += ascii(prompts)
    if facts.pop("exact"):
        text += " exact"
    text += "".join(ascii(fact) for fact in facts.values() if fact)  # so that no new one can be left out
    if valid.given:
        text += valid.digest.hexdigest()
    return hashlib.sha256(text.encode()).hexdigest()
