import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpus():
    """Find a real corpus's folder under BOAW_DATA, or skip the test."""

    def find(name):
        root = os.environ.get("BOAW_DATA")
        if not root or not Path(root, name, "labels.csv").exists():
            pytest.skip(f"set BOAW_DATA to a folder that holds {name}")
        return Path(root, name)

    return find
