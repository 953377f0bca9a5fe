"""The form in which a file is uploaded."""

import logging
from typing import Annotated, Literal

from fastapi import Depends, HTTPException, Request
from pydantic import ConfigDict, Field, ValidationError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from keytune.sources import MAX_FILE_BYTES
from keytune_service.api.openai.errors import Refusal, refusal_of
from keytune_service.api.openai.options import Options
from keytune_service.store.clock import DAY

_MAX_FIELDS = 16
_MAX_NAME = 255

logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # its warnings quote the body


class _InMemory(MultiPartParser):
    spool_max_size = MAX_FILE_BYTES  # or a file would reach the disk before it is screened


class _Expiry(Options):
    model_config = ConfigDict(strict=False)  # a form has only strings

    anchor: Literal["created_at"]
    seconds: int = Field(ge=3600, le=2_592_000)


class Upload(Options):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    file: UploadFile
    purpose: Literal["fine-tune"]
    expires_after: _Expiry | None = None

    @property
    def name(self) -> str:
        return (self.file.filename or "")[-_MAX_NAME:]

    @property
    def keep_days(self) -> float | None:
        return self.expires_after.seconds / DAY if self.expires_after else None


async def _upload(request: Request) -> Upload:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise Refusal("file", "Send it as multipart/form-data.", "missing_required_parameter")
    try:
        form = await _InMemory(request.headers, request.stream(), max_files=1, max_fields=_MAX_FIELDS).parse()
    except MultiPartException as error:
        raise HTTPException(400, error.message) from None
    fields: dict[str, object] = dict(form)
    names = ("anchor", "seconds")
    expiry = {name: fields.pop(key) for name in names if (key := f"expires_after[{name}]") in fields}
    try:
        return Upload.model_validate({"expires_after": expiry or None} | fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise refusal_of(fault, fault["loc"]) from None


TheUpload = Annotated[Upload, Depends(_upload)]
