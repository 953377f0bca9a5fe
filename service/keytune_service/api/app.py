"""The routes, put together."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer
from starlette.types import Lifespan

from keytune_service.access.hosts import Hosts
from keytune_service.api import (
    backup,
    downloads,
    events,
    examples,
    forget,
    generate,
    imports,
    models,
    page,
    pairing,
    predict,
    runs,
    sessions,
    suggest,
    versions,
    words,
)
from keytune_service.api.dependencies import announce_change
from keytune_service.api.description import OVERVIEW, add_errors
from keytune_service.api.guard import Guard
from keytune_service.api.openai import routes as openai
from keytune_service.api.problems import handle_errors
from keytune_service.api.service import Service

_health = APIRouter()


@_health.get("/health", tags=["service"])
async def health() -> dict[str, str]:
    return {"status": "ok"}


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if not self.openapi_schema:
            add_errors(super().openapi())
        return super().openapi()


def create_app(service: Service, owner_token: str, hosts: Hosts, lifespan: Lifespan[FastAPI]) -> FastAPI:
    app = routes(lifespan)
    app.state.service = service
    app.add_middleware(Guard, owner_token, service.store.sessions, hosts, service.store.limits.stall_s)
    return app


def routes(lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    """The API with nothing behind it, which is enough to describe it."""
    # The stock reference pages load their scripts from a CDN, so /docs is a page of our own.
    app = _Api(
        title="keytune",
        description=OVERVIEW,
        version=version("keytune"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    handle_errors(app)
    app.include_router(page.router)
    for router in (_health, pairing.public_router, downloads.public_router, events.socket_router):
        app.include_router(router)
    documented_token = Depends(HTTPBearer(auto_error=False))  # the guard is what checks it
    for module in (models, sessions, pairing, examples, imports, forget, words, backup, versions):
        app.include_router(module.router, dependencies=[documented_token, Depends(announce_change)])
    for module in (runs, events, downloads, predict, suggest, generate):
        app.include_router(module.router, dependencies=[documented_token])
    app.include_router(openai.router)
    return app
