"""The ``boaw`` command."""
