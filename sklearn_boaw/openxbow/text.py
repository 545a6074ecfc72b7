"""Cutting text into terms, and learning a dictionary of them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from sklearn_boaw.core.bags import count_words
from sklearn_boaw.core.spans import span_rows
from sklearn_boaw.openxbow.messages import Refusal
from sklearn_boaw.openxbow.model import Dictionary

Texts = Sequence[tuple[str, ...]]  # the text cells of each row


def terms_of(text: str, dictionary: Dictionary) -> Iterator[str]:
    """Cut text into terms. Empty tokens, as between two spaces, take part in word n-grams."""
    text = text.translate(dict.fromkeys(map(ord, dictionary.stop_characters))).rstrip(" ").upper()
    if size := 2 * dictionary.character_order:
        units = _utf16(text.replace(" ", ""))
        for start in range(0, len(units) - size + 1, 2):
            yield units[start : start + size].decode("utf-16-le", "surrogatepass")
        return
    tokens = text.split(" ")
    yield from filter(None, tokens)
    for order in range(2, min(dictionary.word_order, len(tokens)) + 1):
        yield from (" ".join(tokens[i : i + order]) for i in range(len(tokens) - order + 1))


def learn_dictionary(texts: Texts, settings: Dictionary, least: int, most: int) -> Dictionary:
    """Keep the terms that occur from `least` to `most` times, in the order of a Java hash map."""
    counts = Counter(term for row in texts for cell in row for term in terms_of(cell, settings))
    n_slots = 16
    while 0.75 * n_slots < len(counts):
        n_slots *= 2
    terms = [term for term, count in counts.items() if least <= count <= (most or count)]
    if not terms:
        raise Refusal(
            f"None of the {len(counts):,} terms in the text is left for the dictionary. "
            "See -minTermFreq, -maxTermFreq and -attributes."
        )
    return replace(settings, terms=sorted(terms, key=lambda term: _java_hash(term) % n_slots))


def term_counter(
    texts: Texts, dictionary: Dictionary
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """Return a function that counts the dictionary's terms in pieces of rows."""
    numbers = {term: i for i, term in enumerate(dictionary.terms)}
    found = [
        [numbers[term] for term in terms_of(" ".join(row), dictionary) if term in numbers]
        for row in texts
    ]
    terms = np.array([number for row in found for number in row], np.int64)
    sizes = np.array([len(row) for row in found])
    stops = sizes.cumsum()

    def count(rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        held = terms[span_rows(stops[rows] - sizes[rows], stops[rows])]
        per_piece = np.add.reduceat(sizes[rows], lengths.cumsum() - lengths)
        return count_words(held[:, None], per_piece, len(dictionary.terms))

    return count


def _utf16(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")


def _java_hash(term: str) -> int:
    code = 0
    for unit in np.frombuffer(_utf16(term), "<u2").tolist():
        code = (31 * code + unit) % 2**32
    return code ^ code >> 16
