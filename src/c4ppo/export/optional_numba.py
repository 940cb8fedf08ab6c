"""Stands in for `c4ppo.kernels` in the Kaggle file."""

from typing import Any


def inlined(function: Any) -> Any:
    return function
