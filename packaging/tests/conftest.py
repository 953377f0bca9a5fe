"""pytest packaging/tests --package=FILE, where each file is a wheel, an archive, an sdist or a git URL."""

from pathlib import Path

import pytest

from installing import installed


def pytest_addoption(parser):
    parser.addoption("--package", action="append", default=[], help="What to install and try. Repeatable.")


def pytest_generate_tests(metafunc):
    given = metafunc.config.getoption("package")
    if not given:
        raise pytest.UsageError("Name what to try, with --package=FILE.")
    packages = [name if "://" in name else str(Path(name).resolve()) for name in given]
    metafunc.parametrize("package", packages, ids=[Path(name).name for name in given], scope="session")


@pytest.fixture(scope="session")
def keytune(package, tmp_path_factory):
    with installed(package, tmp_path_factory.mktemp("installed")) as installation:
        yield installation


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    """The tests name their files relatively, as every system understands that."""
    monkeypatch.chdir(tmp_path)
