"""Limits the threads of the numerical libraries that are loaded."""

import functools
import sys
from contextlib import AbstractContextManager
from typing import Any

from threadpoolctl import ThreadpoolController


@functools.lru_cache(1)
def _pools(_modules_imported: int) -> ThreadpoolController:
    """Finding them takes longer than a small model's prediction, so it is redone only after an import."""
    return ThreadpoolController()


def limit_threads(threads: int) -> AbstractContextManager[Any]:
    """The limit holds at once. Used in `with`, it is lifted at the end."""
    return _pools(len(sys.modules)).limit(limits=threads)
