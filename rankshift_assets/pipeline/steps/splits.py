"""Each design's splits."""

from collections.abc import Sequence
from typing import ClassVar, Self

import pandas as pd

from rankshift_assets.designs.checks import patients_in_two_splits, splits_out_of_order, tested_sites_seen
from rankshift_assets.designs.interface import Design
from rankshift_assets.designs.sizes import SplitSize, require_both_classes, require_new_patients, split_sizes
from rankshift_assets.engine.files import file_digest
from rankshift_assets.engine.results import Json, Result, to_json
from rankshift_assets.engine.step import Check, Workspace
from rankshift_assets.engine.store import Store
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.source import CohortStep
from rankshift_assets.pipeline.steps.weighted_cohort import TrainingCohortStep
from rankshift_assets.schemas import SPLITS


class Sizes(Result):
    sizes: list[SplitSize]


class SplitsStep(StudyStep[Sizes]):
    version = 3
    key = "splits"
    group = "data"
    kind = "pandas"
    about = "Each design's training, validation and test cases."
    result_type = Sizes
    table = "splits"
    schema = SPLITS
    facts: ClassVar[tuple[str, ...]] = ("sizes",)

    cohort: CohortStep
    design: Design

    @property
    def part(self) -> str:
        return self.design.name

    def _out_of_reach_of_tests(self, work: Workspace, splits: pd.DataFrame) -> pd.DataFrame:
        """Weight the cases that a learner sees by a shared risk that has learnt from no test case of this design.

        Test cases keep the cohort's shared risk, so that designs which test on the same cases weight them alike.
        """
        if not isinstance(self.cohort, TrainingCohortStep):
            return splits
        is_validation_later = ("train", "validation") in self.design.order
        learns = splits["split"].isin(["train"] if is_validation_later else ["train", "validation"])
        again = self.design.split(self.cohort.learnt_from(work, splits["case_id"][learns]))
        return splits.assign(weight=splits["weight"].where(splits["split"] == "test", again["weight"]))

    def make(self, work: Workspace) -> Sizes:
        cohort = self.cohort.cases(work)
        splits = self._out_of_reach_of_tests(work, self.design.split(cohort))
        sizes = split_sizes(splits, cohort, self.design.name)
        require_both_classes(sizes)
        require_new_patients(splits, cohort, self.design.name)
        work.save("splits", splits)
        return Sizes(sizes=sizes)

    def checks(self) -> tuple[Check, ...]:
        apart = Check(
            "no_patient_in_two_splits",
            "Within a design, a patient's cases are in one split, or return in a later one after the outcome's delay.",
            lambda work: patients_in_two_splits(work.saved("splits"), self.cohort.cases(work), self.design),
            blocking=True,
        )
        in_order = Check(
            "forward_in_time",
            "In a forward design, each split ends before the next begins.",
            lambda work: splits_out_of_order(work.saved("splits"), self.cohort.cases(work), self.design.order),
            blocking=True,
        )
        unseen = Check(
            "tested_sites_are_unseen",
            "In a site design, no site that is tested on has a case in training or validation.",
            lambda work: tested_sites_seen(work.saved("splits"), self.cohort.cases(work)),
            blocking=True,
        )
        applies = {apart: True, in_order: bool(self.design.order), unseen: self.design.holds_out_sites}
        return tuple(check for check in applies if applies[check])

    def content(self, work: Workspace, result: Sizes) -> str:
        return file_digest(work.folder / "splits.parquet")

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        return {"sizes": to_json([size for step in steps for size in store.get(step).result.sizes])}


class PlaceboSplitsStep(SplitsStep):
    version = 2
    key = "placebo_splits"
    about = "The temporal design with eras shuffled among patients of equal outcome."
