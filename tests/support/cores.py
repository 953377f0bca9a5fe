"""A pytest plugin that gives each parallel worker cores of its own, before any library counts them.

The threads of ggml, PyTorch and NumPy all crawl when they share one.
"""

import os
from contextlib import ExitStack

import pytest

CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []

if CORES and (worker := os.environ.get("PYTEST_XDIST_WORKER")):
    number, count = int(worker.removeprefix("gw")), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    os.sched_setaffinity(0, CORES[number::count] or CORES)


@pytest.fixture
def every_core():
    """For a test of several threads."""
    with ExitStack() as stack:
        if CORES:
            stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
            os.sched_setaffinity(0, CORES)
        yield
