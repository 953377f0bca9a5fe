"""The models that can be asked: the owner's chat models, and those that jobs have made."""

from fastapi import APIRouter

from keytune_service.api.dependencies import TheStore
from keytune_service.api.openai.errors import Refusal
from keytune_service.api.openai.names import OWNER, model_name
from keytune_service.api.openai.options import Json
from keytune_service.store.jobs import StoredJob
from keytune_service.store.store import Store
from keytune_service.wire import StoredModel

router = APIRouter(prefix="/models")


def chat_bases(store: Store) -> list[StoredModel]:
    return [each for each in store.models.all() if each.takes_chats and not each.session]


def model_named(store: Store, name: str) -> StoredModel | StoredJob:
    job = store.jobs.find(name.rpartition(":")[2])
    if job and job.version and name == model_name(job):
        return job
    for base in chat_bases(store):
        if base.id == name:
            return base
    raise Refusal("model", "There is no such model.", "model_not_found", 404)


@router.get("")
def list_chat_models(store: TheStore) -> Json:
    tuned = (job for job in store.jobs.all() if job.version)
    return {"object": "list", "data": [*map(_shown, chat_bases(store)), *map(_shown, tuned)]}


@router.get("/{name:path}")  # a suffix may hold a slash
def retrieve_chat_model(name: str, store: TheStore) -> Json:
    return _shown(model_named(store, name))


@router.delete("/{name:path}")
def delete_chat_model(name: str, store: TheStore) -> Json:
    store.make_room_to_delete()
    with store.transaction():
        job = model_named(store, name)
        if not isinstance(job, StoredJob):
            raise Refusal("model", "It is no tuned model. Delete a base through /v1/models.", status=403)
        files = store.versions.delete_runs(job.session, store.versions.runs())
    store.home.remove(*files)
    return {"id": name, "object": "model", "deleted": True}


def _shown(model: StoredModel | StoredJob) -> Json:
    created = int(model.created.timestamp()) if model.created else 0
    name = model_name(model) if isinstance(model, StoredJob) else model.id
    return {"id": name, "object": "model", "created": created, "owned_by": OWNER}
