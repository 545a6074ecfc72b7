"""The ``boaw`` command, confidence intervals, and saving models."""
