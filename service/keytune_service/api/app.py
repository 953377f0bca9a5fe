"""The routes, put together."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer

from keytune_service.access.hosts import Hosts
from keytune_service.api import (
    downloads,
    events,
    examples,
    forget,
    imports,
    models,
    page,
    pairing,
    predict,
    runs,
    sessions,
    versions,
)
from keytune_service.api.guard import Guard
from keytune_service.api.problems import MEDIA_TYPE, handle_errors
from keytune_service.api.service import Service
from keytune_service.wire import Problem

_health = APIRouter()


@_health.get("/health", tags=["service"])
async def health() -> dict[str, str]:
    return {"status": "ok"}


def create_app(service: Service, owner_token: str, hosts: Hosts) -> FastAPI:
    app = routes()
    app.state.service = service
    app.add_middleware(Guard, owner_token, service.store.sessions, hosts, service.store.limits.stall_s)
    return app


def routes() -> FastAPI:
    """The API with nothing behind it, which is enough to describe it."""
    # The stock reference pages load their scripts from a CDN, so /docs is a page of our own.
    app = FastAPI(
        title="keytune",
        version=version("keytune"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    handle_errors(app)
    app.include_router(page.router)
    problems: dict[int | str, dict[str, Any]] = {
        "default": {
            "description": "What went wrong.",
            "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
        }
    }
    for router in (_health, pairing.public_router, downloads.public_router, events.socket_router):
        app.include_router(router, responses=problems)
    documented_token = Depends(HTTPBearer(auto_error=False))  # the guard is what checks it
    for module in (
        models,
        sessions,
        pairing,
        examples,
        imports,
        forget,
        runs,
        events,
        versions,
        downloads,
        predict,
    ):
        app.include_router(module.router, dependencies=[documented_token], responses=problems)
    return app
