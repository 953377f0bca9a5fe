"""The page's static files, and the policy under which a browser runs them."""

from pathlib import Path

from fastapi import APIRouter, Response

from keytune_service.errors import NotFound

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {path.name: path for path in (Path(__file__).parents[1] / "page").iterdir() if path.suffix in _TYPES}
_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    *(f"{directive} 'none'" for directive in ("base-uri", "form-action", "frame-ancestors", "trusted-types")),
    "require-trusted-types-for 'script'",  # with no types allowed, no string can become markup
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # or an upgrade could mix old modules with new
}

router = APIRouter(include_in_schema=False)


@router.api_route("/", methods=["GET", "HEAD"])
def page() -> Response:
    return page_file("index.html")


@router.api_route("/docs", methods=["GET", "HEAD"])
def reference() -> Response:
    return page_file("reference.html")


@router.api_route("/page/{name}", methods=["GET", "HEAD"])
def page_file(name: str) -> Response:
    path = _FILES.get(name)
    if not path:
        raise NotFound("The page has no such file.")
    return Response(path.read_bytes(), headers=_HEADERS, media_type=_TYPES[path.suffix])
