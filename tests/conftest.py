from functools import cache

import pytest

from browser import browser, page, playwright  # noqa: F401 (they are fixtures)
from factory import quantised, random_llama
from kernel_builds import built, kernels  # noqa: F401 (they are fixtures)
from keytune import STARTER
from keytune.engine import offloaded, remote
from live_server import serving
from simulated_time import simulate

# K-quants need rows of 256. The spare tokens and the key-value width fill no whole block.
WIDE = {"width": 256, "feed_forward": 512, "spare_tokens": 40}
SHAPES = {
    "plain": {},
    "grouped": {"kv_heads": 2},
    "tied": {"kv_heads": 1, "tied": True},
    "odd": {"width": 36, "heads": 3, "kv_heads": 3, "head_size": 10, "feed_forward": 45, "spare_tokens": 3},
    "wide": WIDE,
    "wide-grouped": WIDE | {"kv_heads": 2},
    "wide-odd": WIDE | {"spare_tokens": 43},
    "wide-tied": WIDE | {"kv_heads": 2, "tied": True},
    "narrow": {"width": 96, "heads": 3, "kv_heads": 1, "feed_forward": 288},
}


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """`models("grouped")`, `models("wide:Q6_K")` or `models("starter")`: a path, made on first use."""
    folder = tmp_path_factory.mktemp("models")

    @cache
    def make(name):
        shape, _, file_type = name.partition(":")
        if file_type:
            return quantised(make(shape), file_type)
        return STARTER if name == "starter" else random_llama(folder / f"{name}.gguf", **SHAPES[name])

    return make


@pytest.fixture(scope="session")
def reciting(tmp_path_factory):
    from reciting import reciting_model  # only its tests wait for PyTorch

    return reciting_model(tmp_path_factory.mktemp("reciting"))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("service") / "home") as running:
        yield running


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """`keytune tune` keeps its checkpoint under KEYTUNE_HOME."""
    monkeypatch.setenv("KEYTUNE_HOME", str(tmp_path / "own-home"))
    return tmp_path / "own-home"


@pytest.fixture
def out(tmp_path):
    """An output path in a folder of its own, where a stray file would show."""
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "tuned.gguf"


@pytest.fixture
def machine(monkeypatch):
    """Time passes only as graphs are computed."""
    return simulate(monkeypatch.setattr)


@pytest.fixture
def remotes(monkeypatch):
    """Each second process that is started."""
    made, start = [], remote.Remote
    monkeypatch.setattr(offloaded, "Remote", lambda: made.append(start()) or made[-1])
    yield made
    assert all(each.process.poll() is not None for each in made)
