"""Letting a phone or the page in without the owner's token, and shutting it out again."""

from fastapi import APIRouter, Depends
from pydantic import Field

from keytune import InputError
from keytune_service.api.dependencies import Body, OwnSession, TheService, owner_only
from keytune_service.api.description import OWNER_ONLY, refusals
from keytune_service.api.sessions import SessionRequest
from keytune_service.wire import Invitation, NewSession, Session

router = APIRouter(prefix="/v1", tags=["pairing"], dependencies=[Depends(owner_only)], responses=OWNER_ONLY)
public_router = APIRouter(prefix="/v1", tags=["pairing"])


class InvitationRequest(SessionRequest):
    session: str | None = Field(None, max_length=64, description="Pair with this session, not a new one.")
    page: bool = Field(False, description="Pair with the page's session: open `/#code=CODE` in a browser.")


class PairRequest(Body):
    code: str = Field(max_length=64, examples=["7M2K-Q0VD-X4HB-9RTC"])


@router.post("/invitations", status_code=201)
def invite(service: TheService, body: InvitationRequest | None = None) -> Invitation:
    """A single-use code, with all else that a phone needs to reach the server."""
    body = body or InvitationRequest()
    if body.session is not None and body.model_fields_set != {"session"}:
        raise InputError("session: It has its model and keep_days already. PATCH changes them.")
    if body.page and body.model_fields_set != {"page"}:
        raise InputError("page: It has a session of its own, so leave out the other fields.")
    if body.page:
        code, expires = service.pairing.invite_to_page()
    else:
        code, expires = service.pairing.invite(body.session, body.model, body.keep_days)
    return Invitation(code=code, expires=expires, **dict(service.address()))


@public_router.post(
    "/pair", status_code=201, responses=refusals(denied="The code is wrong, used or too old.")
)
def pair(body: PairRequest, service: TheService) -> NewSession:
    """Exchange a code for a session and its token."""
    session = service.pairing.redeem(body.code)
    service.janitor.wake()
    return session


@router.post("/sessions/{session_id}/revoke")
def revoke(session: OwnSession, service: TheService) -> Session:
    """End the session's token, links and websockets. Its text and versions stay, for pairing again."""
    service.pairing.revoke(session)
    return service.store.sessions.get(session)
