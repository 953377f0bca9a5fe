"""OpenAI's routes, put together. Only the owner's token opens them."""

from fastapi import APIRouter, Depends

from keytune_service.api.dependencies import owner_only
from keytune_service.api.openai import chat, events, files, jobs, models
from keytune_service.api.openai.errors import PREFIX

router = APIRouter(prefix=PREFIX, dependencies=[Depends(owner_only)], include_in_schema=False)
for _module in (files, jobs, events, models, chat):
    router.include_router(_module.router)
