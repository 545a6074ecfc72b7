import os
import signal
from pathlib import Path

import numpy as np
import pytest

# torch's idle threads would spin, which slows parallel test workers many times over.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# A background job starts with Ctrl-C ignored, and would pass that on to its subprocesses.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def corpus():
    """Find a real corpus's folder under BOAW_DATA, or skip the test."""

    def find(name):
        root = os.environ.get("BOAW_DATA")
        if not root or not Path(root, name, "labels.csv").exists():
            pytest.skip(f"set BOAW_DATA to a folder that holds {name}")
        return Path(root, name)

    return find


@pytest.fixture
def clips():
    """Twelve synthetic clips of unequal length, with six columns on different scales."""
    rng = np.random.default_rng(0)
    scales = np.array([1, 10, 0.1, 100, 1, 1])
    return [
        ((rng.normal(size=(length, 6)) + rng.normal(size=6)) * scales).astype(np.float32)
        for length in rng.integers(20, 90, size=12)
    ]


@pytest.fixture(params=["numpy", "kernel"])
def route(request, monkeypatch):
    """Run a test once as a small job and once as a large one."""
    spent = -np.inf if request.param == "numpy" else np.inf
    monkeypatch.setattr("sklearn_boaw.core.kernels._numpy_seconds", spent)


@pytest.fixture
def tiny_batches(monkeypatch):
    """Make small inputs cross the edges of many batches."""
    monkeypatch.setattr("sklearn_boaw.core.pooling._FRAME_VALUES", 1)
    monkeypatch.setattr("sklearn_boaw.core.pooling._LONGEST_PIECE", 23)
    monkeypatch.setattr("sklearn_boaw.core.sampling._BATCH_VALUES", 100)
