"""The exception that the benchmark reports without a traceback."""


class BenchError(Exception):
    """A failure whose message states the cause and, if known, the remedy."""
