"""Numba's `njit`, with a cache that heals. All our compiled functions take it from here."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache

__all__ = ["njit"]


class _Cache(FunctionCache):
    """Numba's own fails on every later run once one of its files is empty or cut short."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function)
        self._options = [(k, sorted(v) if isinstance(v, set) else v) for k, v in options.items()]

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        # On a full disk the function still runs, and is compiled again next time.
        with suppress(OSError):
            super().save_overload(signature, result)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # Constants and options are compiled in, and numba would miss a change to an imported one.
        constants = [
            (name, int(value) if isinstance(value, int) else value)
            for name, value in self._py_func.__globals__.items()
            if name.isupper() and isinstance(value, int | float)
        ]
        return *super()._index_key(signature, codegen), repr((constants, self._options))


def njit(*, cache: bool = False, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator that takes numba's options, as in `@njit(cache=True, fastmath=True)`."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(**options)(function)
        if cache:
            dispatcher._cache = _Cache(function, options)
        return dispatcher

    return compiled
