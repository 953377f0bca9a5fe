"""The age of text, where the machine's clock leaps between two starts of the server."""

import time

import pytest

from keytune.starter import STARTER_ID
from keytune_service.api.examples import receive
from keytune_service.environment import Limits
from keytune_service.home import Home
from keytune_service.store.store import open_store

DAY = 86_400


@pytest.fixture
def texts_on(tmp_path, monkeypatch):
    """What a store still has of a session that keeps text for 7 days, if opened so many days from now."""
    home, now = Home(tmp_path / "home"), time.time
    with open_store(home, Limits()) as store:
        session = store.sessions.create(STARTER_ID, 7).id
        receive(store, session, ["before"], keep_secrets=False)

    def texts_on(day, adding=()):
        monkeypatch.setattr(time, "time", lambda: now() + day * DAY)
        with open_store(home, Limits()) as store:
            store.delete.expired(lambda _: None)
            receive(store, session, list(adding), keep_secrets=False)
            return [example.text for _, example in store.examples.up_to(session, 2)]

    return texts_on


@pytest.mark.parametrize("leap", [365, -20, -20_000])
def test_a_clock_that_leaps_and_comes_back_neither_shortens_nor_lengthens_a_texts_days(texts_on, leap):
    assert texts_on(leap, adding=["during"]) == ["before", "during"]
    assert texts_on(6) == ["before", "during"]
    assert texts_on(8) == []


def test_a_long_absence_counts_once_the_clock_has_kept_to_it_for_a_day(texts_on):
    assert texts_on(100, adding=["after"]) == ["before", "after"]
    assert texts_on(101.1) == ["after"]
    assert texts_on(107.1) == []
