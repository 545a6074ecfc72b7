"""The generator that the Java API specifies as ``java.util.Random``."""

import math
from collections.abc import Iterator

_MULTIPLIER = 0x5DEECE66D
_MODULUS = 1 << 48


class JavaRandom:
    """The same draws as Java's, for the same seed."""

    def __init__(self, seed: int) -> None:
        self._state = (seed ^ _MULTIPLIER) % _MODULUS

    def _bits(self, count: int) -> int:
        self._state = (self._state * _MULTIPLIER + 11) % _MODULUS
        return self._state >> (48 - count)

    def integer(self, bound: int) -> int:
        """Draw from ``range(bound)``."""
        if bound & (bound - 1) == 0:
            return bound * self._bits(31) >> 31
        while True:
            draw = self._bits(31)
            if draw - draw % bound + bound <= 1 << 31:
                return draw % bound

    def real(self) -> float:
        """Draw from [0, 1)."""
        return ((self._bits(26) << 27) + self._bits(27)) / (1 << 53)

    def normals(self) -> Iterator[float]:
        """Draw from the standard normal distribution without end, by the polar method."""
        while True:
            a, b = 2 * self.real() - 1, 2 * self.real() - 1
            if 0 < (square := a * a + b * b) < 1:
                factor = math.sqrt(-2 * math.log(square) / square)
                yield from (a * factor, b * factor)
