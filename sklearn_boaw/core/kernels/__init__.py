"""Compiled inner loops. Importing any of them loads numba, so callers import them late."""
