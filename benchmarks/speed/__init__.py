"""Each module's ``rows()`` times one area of the package beside its best peer."""

import importlib


def measure(area):
    return list(importlib.import_module(f"{__name__}.{area}").rows())
