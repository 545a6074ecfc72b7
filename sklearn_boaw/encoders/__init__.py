"""Estimators that turn sequences of frames into a matrix with one row for each sample."""
