"""The routes, put together."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer

from keytune_service.api import downloads, events, examples, forget, imports, models, predict, runs, sessions
from keytune_service.api.guard import Guard
from keytune_service.api.problems import MEDIA_TYPE, Problem, handle_errors
from keytune_service.store.store import Store
from keytune_service.worker import Worker

_public = APIRouter()


@_public.get("/health", tags=["service"])
async def health() -> dict[str, str]:
    return {"status": "ok"}


def create_app(store: Store, worker: Worker, owner_token: str) -> FastAPI:
    app = routes()
    app.state.store, app.state.worker = store, worker
    app.add_middleware(Guard, owner_token=owner_token, sessions=store.sessions)
    return app


def routes() -> FastAPI:
    """The API with nothing behind it, which is enough to describe it."""
    # The stock reference pages load their scripts from a CDN.
    app = FastAPI(
        title="keytune",
        version=version("keytune"),
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    handle_errors(app)
    app.include_router(_public)
    app.include_router(events.router)
    problems: dict[int | str, dict[str, Any]] = {
        "default": {
            "description": "What went wrong.",
            "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
        }
    }
    documented_token = Depends(HTTPBearer(auto_error=False))  # the guard is what checks it
    for module in (models, sessions, examples, imports, forget, runs, downloads, predict):
        app.include_router(module.router, dependencies=[documented_token], responses=problems)
    return app
