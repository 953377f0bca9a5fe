"""OpenAI's lists, whose next page starts after the id of the last item."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Query

from keytune_service.api.openai.errors import Refusal
from keytune_service.api.openai.options import Json

MAX_LIMIT = 10_000
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]


def unknown_cursor() -> Refusal:
    return Refusal("after", "It is not the id of an item of this list.")


def page(items: Sequence[Json], limit: int, after: str | None = None) -> Json:
    ids = [item["id"] for item in items]
    if after and after not in ids:
        raise unknown_cursor()
    start = ids.index(after) + 1 if after else 0
    data = items[start : start + limit]
    return {
        "object": "list",
        "data": data,
        "first_id": data[0]["id"] if data else "",
        "last_id": data[-1]["id"] if data else "",
        "has_more": len(items) > start + limit,
    }
