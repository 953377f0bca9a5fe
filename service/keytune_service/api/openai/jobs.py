"""Making, listing, pausing and cancelling fine-tuning jobs."""

import time

from fastapi import APIRouter, Request

from keytune import Metric, Preference, RunStatus
from keytune_service.api.dependencies import TheStore, TheWorker
from keytune_service.api.openai.errors import Refusal
from keytune_service.api.openai.job_request import JobRequest
from keytune_service.api.openai.models import chat_bases
from keytune_service.api.openai.names import FILE, JOB, OWNER, model_name, session_in
from keytune_service.api.openai.options import Json
from keytune_service.api.openai.paging import Limit, page
from keytune_service.errors import Conflict
from keytune_service.store.jobs import Order, StoredJob
from keytune_service.store.store import Store
from keytune_service.wire import Run
from keytune_service.worker import Worker

router = APIRouter(prefix="/fine_tuning/jobs")


def job_with(store: Store, job_id: str) -> StoredJob:
    return store.jobs.get(session_in(job_id, JOB))


@router.post("")
def create_job(body: JobRequest, store: TheStore, worker: TheWorker) -> Json:
    if body.model not in (base.id for base in chat_bases(store)):
        advice = "Give the id of a chat model that the owner has uploaded to /v1/models."
        raise Refusal("model", f"A job cannot start from it. {advice}", "model_not_available")
    training = _file(store, "training_file", body.training_file)
    validation = body.validation_file and _file(store, "validation_file", body.validation_file)
    if validation == training:
        raise Refusal("validation_file", "It must not be the training file.")
    kind = body.method.type
    if kind == "dpo":
        _require_pairs(store, "training_file", training)
        if validation:
            _require_pairs(store, "validation_file", validation)
    method = {"type": kind, kind: {"hyperparameters": body.chosen().shown()}}
    order = Order(training, validation or None, body.suffix, method, body.metadata)
    return _shown(worker.submit_job(body.model, order, body.run_settings()))


@router.get("")
def list_jobs(request: Request, store: TheStore, after: str | None = None, limit: Limit = 20) -> Json:
    query = request.query_params
    wanted = {
        name[9:-1]: query[name] for name in query if name.startswith("metadata[") and name.endswith("]")
    }
    jobs = (job for job in store.jobs.all() if wanted.items() <= (job.order.metadata or {}).items())
    if query.get("metadata") == "null":
        jobs = (job for job in jobs if not job.order.metadata)
    return page(list(map(_shown, jobs)), limit, after)


@router.get("/{job_id}")
def retrieve_job(job_id: str, store: TheStore) -> Json:
    return _shown(job_with(store, job_id))


@router.post("/{job_id}/pause")
def pause_job(job_id: str, store: TheStore, worker: TheWorker) -> Json:
    return _move(store, worker, job_id, RunStatus.PAUSED)


@router.post("/{job_id}/resume")
def resume_job(job_id: str, store: TheStore, worker: TheWorker) -> Json:
    return _move(store, worker, job_id, RunStatus.QUEUED)


@router.post("/{job_id}/cancel")
def cancel_job(job_id: str, store: TheStore, worker: TheWorker) -> Json:
    return _move(store, worker, job_id, RunStatus.CANCELLED)


@router.get("/{job_id}/checkpoints")
def list_checkpoints(job_id: str, store: TheStore, after: str | None = None, limit: Limit = 10) -> Json:
    """To OpenAI, a checkpoint is a model that can be asked. A run keeps one of those: its result."""
    job = job_with(store, job_id)
    report = job.run.report
    if not (job.version and report and report.accepted):
        return page([], limit, after)
    loss = report.figures.get(Metric.LOSS)
    metrics = {"step": report.steps, "train_loss": report.last_loss, "full_valid_loss": loss and loss.after}
    checkpoint = {
        "id": f"ftckpt_{job.run.id}",
        "object": "fine_tuning.job.checkpoint",
        "created_at": job.ended,
        "fine_tuning_job_id": job_id,
        "fine_tuned_model_checkpoint": model_name(job),
        "step_number": report.steps,
        "metrics": {name: value for name, value in metrics.items() if value is not None},
    }
    return page([checkpoint], limit, after)


def _file(store: Store, param: str, file_id: str) -> str:
    file = store.files.find(session_in(file_id, FILE))
    if not (file and file.examples):
        raise Refusal(param, "The file has no examples." if file else "There is no such file.")
    return file.session


def _require_pairs(store: Store, param: str, file: str) -> None:
    examples = store.examples.up_to(file, store.examples.last_arrival(file))
    if not all(isinstance(example, Preference) for _, example in examples):
        raise Refusal(param, "For DPO, each example needs a `preferred_output` and a `non_preferred_output`.")


def _move(store: Store, worker: Worker, job_id: str, status: RunStatus) -> Json:
    run = job_with(store, job_id).run
    if not run.phase and run.status != status:
        raise Conflict("The job has ended.")
    worker.move(run.id, status)
    return _shown(job_with(store, job_id))


def _shown(job: StoredJob) -> Json:
    run = job.run
    order = job.order
    has_succeeded = run.status == RunStatus.SUCCEEDED
    return {
        "id": JOB + job.session,
        "object": "fine_tuning.job",
        "organization_id": OWNER,
        "created_at": int(job.created.timestamp()),
        "finished_at": job.ended,
        "estimated_finish": None if run.eta_s is None else round(time.time() + run.eta_s),
        "status": RunStatus.FAILED if run.status == RunStatus.REJECTED else run.status,
        "error": _error(run),
        "model": job.base,
        "fine_tuned_model": model_name(job) if has_succeeded else None,
        "training_file": FILE + order.training_file,
        "validation_file": order.validation_file and FILE + order.validation_file,
        "result_files": [],
        "method": order.method,
        "hyperparameters": order.method.get("supervised", {}).get("hyperparameters", {}),
        "seed": run.settings.seed,
        "trained_tokens": job.tokens if job.ended else None,
        "integrations": [],
        "metadata": order.metadata,
    }


def _error(run: Run) -> Json | None:
    if run.status == RunStatus.REJECTED:  # forgetting deletes such a run's report
        return {"code": "rejected", "message": run.report.reason if run.report else "", "param": None}
    if run.status == RunStatus.FAILED:
        return {"code": "training_failed", "message": run.error, "param": None}
    return None
