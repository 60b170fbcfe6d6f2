"""The assets that a run makes although they were not selected.

Dagster never takes a partitioned asset for outdated, and after new files it marks only the next asset in line. So
"Materialize unsynced" selects a tuning and the predictions, and leaves out the fits between them.
"""

from collections.abc import Set

from rankshift_assets.orchestration.recorded import upstream
from rankshift_assets.pipeline.assets.models import TuningStep
from rankshift_assets.pipeline.graph import Graph, with_ancestors


def gaps_before(graph: Graph, asset: str, selected: Set[str]) -> list[str]:
    """Those upstream of `asset` that are partitioned, or follow from such an asset or a selected one. Inputs first."""
    reached: dict[str, None] = {}
    for step in with_ancestors(graph.assets[asset]):
        follows = any(each.asset in reached and each.asset != step.asset for each in step.inputs.values())
        if follows or step.asset in selected or step.partition is not None:
            reached[step.asset] = None
    return [each for each in reached if each not in selected]


def gaps_after(graph: Graph, asset: str, selected: Set[str]) -> list[str]:
    """A tuning goes on to its fits. They would otherwise all be made in turn, by the one step that gathers them."""
    if not isinstance(graph.assets[asset][-1], TuningStep) or graph.predictions.asset not in selected:
        return []
    fits = dict.fromkeys(fit.asset for fit in graph.fits)
    return [each for each in fits if each not in selected and asset in upstream(graph.assets[each])]
