"""The two things that the command says to its user: a refusal, and advice."""

import warnings


class Refusal(ValueError):
    """A request or a file that cannot be handled, with a message that names the cause."""


class Advice(UserWarning):
    """Something that openXBOW accepts too, but that its user probably did not mean."""


def advise(message: str) -> None:
    """Give advice, and carry on."""
    warnings.warn(message, Advice, stacklevel=2)


def shown(text: str) -> str:
    """Quote a user's text for a message, cut to a readable length."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
