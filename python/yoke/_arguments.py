"""Checks that name the argument, where the extension could only list its signatures."""

import operator
import sys
from typing import Any, Callable, TypeVar

T = TypeVar("T")


def count(name: str, value: Any, least: int = 0) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if not least <= number <= sys.maxsize:
        raise ValueError(f"{name} must be from {least} to {sys.maxsize}, not {number}")
    return number


def instance(name: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be of type {kind.__name__}, not {type(value).__name__}")
    return value


def function(name: str, value: object) -> Callable[..., object]:
    if not callable(value):
        raise TypeError(f"{name} must be callable, not {type(value).__name__}")
    return value
