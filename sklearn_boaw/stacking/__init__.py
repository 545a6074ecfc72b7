"""Strength modelling: stacks, their views and their default members."""
