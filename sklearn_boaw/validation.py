"""Checks of estimator parameters that scikit-learn's public interface lacks."""

from collections.abc import Collection
from numbers import Integral

from sklearn.utils import check_scalar


def check_choice(value: object, name: str, choices: Collection[object]) -> None:
    """Raise a ValueError that lists `choices` unless `value` is one of them."""
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_count(value: object, name: str, *, least: int = 1, most: int | None = None) -> None:
    """Raise unless `value` is an integer from `least` to `most`."""
    check_scalar(value, name, Integral, min_val=least, max_val=most)
