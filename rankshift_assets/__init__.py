"""rankshift: does the algorithm picked on a random split hold forward in time?

The names in `__all__` are the public Python interface. They are imported on first use, so that the command starts fast.
"""

import importlib
import os
from typing import Any

# Unless this is set before it is imported, ONNX Runtime sends reports of its use to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

_HOMES = {
    "load_results": "api",
    "compare": "api",
    "Results": "api",
    "run": "api",
    "validate": "api",
    "load_model": "deployed.model",
    "StudyComponent": "orchestration.component",
    "InputError": "errors",
    **dict.fromkeys(("Learner", "Inputs", "Labelled", "Diverged", "between", "one_of"), "learners.interface"),
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
