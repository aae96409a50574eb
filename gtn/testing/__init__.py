"""Checks for users' own transformers and backends. Each raises an AssertionError that says what is wrong."""

from gtn.testing.backend import check_backend
from gtn.testing.transformer import check_transformer

__all__ = ["check_backend", "check_transformer"]


def __dir__() -> list[str]:
    return __all__
