"""The step that divides the cohort into training, validation and test cases under one design."""

from typing import ClassVar

import pandas as pd

from rankshift_assets.designs.checks import patients_in_two_splits, splits_out_of_order, tested_sites_seen
from rankshift_assets.designs.interface import Design
from rankshift_assets.designs.sizes import SplitSize, require_both_classes, require_new_patients, split_sizes
from rankshift_assets.engine.files import file_digest
from rankshift_assets.engine.results import Result
from rankshift_assets.engine.step import Check, Workspace
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.source import CohortStep
from rankshift_assets.pipeline.steps.weighted_cohort import TrainingCohortStep
from rankshift_assets.schemas import SPLITS


class Sizes(Result):
    sizes: list[SplitSize]


class SplitsStep(StudyStep[Sizes]):
    version = 3
    key = "splits"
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

    def _with_training_weights(self, work: Workspace, splits: pd.DataFrame) -> pd.DataFrame:
        """Return the splits with censoring weights for training and validation that use no test case's outcome.

        Censoring weights rest on a model of risk, which is fitted again here without this design's test cases. The
        test cases keep the cohort's weights, so that designs which test on the same cases weight them alike.
        """
        if not isinstance(self.cohort, TrainingCohortStep):
            return splits
        is_validation_later = ("train", "validation") in self.design.order
        may_be_learnt_from = splits["split"].isin(["train"] if is_validation_later else ["train", "validation"])
        reweighted = self.design.split(self.cohort.reweighted(work, splits["case_id"][may_be_learnt_from]))
        return splits.assign(weight=splits["weight"].where(splits["split"] == "test", reweighted["weight"]))

    def make(self, work: Workspace) -> Sizes:
        cohort = self.cohort.cases(work)
        splits = self._with_training_weights(work, self.design.split(cohort))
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
        checks = [apart]
        if self.design.order:
            checks.append(in_order)
        if self.design.holds_out_sites:
            checks.append(unseen)
        return tuple(checks)

    def content(self, work: Workspace, result: Sizes) -> str:
        return file_digest(work.folder / "splits.parquet")


class PlaceboSplitsStep(SplitsStep):
    version = 2
    key = "placebo_splits"
    about = "The temporal design with eras shuffled among patients of equal outcome."
