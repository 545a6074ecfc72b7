"""Scores on real corpora, with three seeds each."""
