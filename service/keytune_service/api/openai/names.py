"""OpenAI's ids. Each ends with that of the session behind it, which the other routes take."""

from keytune_service.store.jobs import StoredJob

OWNER = "keytune"
"""What OpenAI calls the organisation."""
FILE = "file-"
JOB = "ftjob-"


def session_in(name: str, prefix: str) -> str:
    """Empty, which is no session's id, for a name of another kind."""
    return name.removeprefix(prefix) if name.startswith(prefix) else ""


def model_name(job: StoredJob) -> str:
    return f"ft:{job.base}:{OWNER}:{job.order.suffix or ''}:{job.session}"
