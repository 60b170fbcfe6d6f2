"""rankshift: does the algorithm selected on a random split hold forward in time?

`plan` and `run` a study, `export` its model, `validate` and `recalibrate` the model, and score cases with `load_model`.
The names in `__all__` are the public Python interface. They are imported on first use, so that the command starts fast.

Example:
    >>> import rankshift_assets as rankshift
    >>> results = rankshift.run("study.yaml")
    >>> model = rankshift.export(results, "model")
"""

import importlib
import os
from typing import TYPE_CHECKING

# Unless this is set before it is imported, ONNX Runtime sends reports of its use to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = [
    "Diverged",
    "ExportedModel",
    "InputError",
    "Inputs",
    "Labelled",
    "Learner",
    "Results",
    "RunFailed",
    "StudyComponent",
    "StudyPlan",
    "WrittenModel",
    "between",
    "compare",
    "export",
    "load_model",
    "load_results",
    "one_of",
    "plan",
    "recalibrate",
    "run",
    "validate",
]
_NAMES_BY_MODULE = {
    "api.results": ("Results", "load_results"),
    "api.studies": ("compare", "run", "validate"),
    "deployed.model": ("ExportedModel", "load_model"),
    "errors": ("InputError", "RunFailed"),
    "learners.interface": ("Diverged", "Inputs", "Labelled", "Learner", "between", "one_of"),
    "operations.planning": ("StudyPlan",),
    "operations.python": ("export", "plan", "recalibrate"),
    "operations.written_model": ("WrittenModel",),
    "orchestration.component": ("StudyComponent",),
}

if TYPE_CHECKING:
    from rankshift_assets.api.results import Results, load_results
    from rankshift_assets.api.studies import compare, run, validate
    from rankshift_assets.deployed.model import ExportedModel, load_model
    from rankshift_assets.errors import InputError, RunFailed
    from rankshift_assets.learners.interface import Diverged, Inputs, Labelled, Learner, between, one_of
    from rankshift_assets.operations.planning import StudyPlan
    from rankshift_assets.operations.python import export, plan, recalibrate
    from rankshift_assets.operations.written_model import WrittenModel
    from rankshift_assets.orchestration.component import StudyComponent
else:
    # A type checker that saw this function would accept any name, however misspelt.
    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *(name for name in globals() if name.startswith("__"))]
