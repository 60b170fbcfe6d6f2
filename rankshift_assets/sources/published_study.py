"""The figures of a published study, in the form in which a source hands them to the report."""

from rankshift_assets.engine.results import Real, Result


class PublishedScores(Result):
    """The published scores of one algorithm, or of one clinical score, under one design. A score not given is NaN."""

    name: str
    design: str
    validation_auprc: Real
    auprc: Real
    seed_sd: Real
    """The SD of the seeds' test AUPRC, from a variance that divides by the number of seeds."""
    auroc: Real


class PublishedSplit(Result):
    """The published numbers of cases and of positives in one split (train, validation or test) of one design."""

    design: str
    split: str
    cases: int
    positives: int


class PublishedStudy(Result):
    """A published study that asked the same question of the same source. Its figures enter none of our results."""

    title: str
    repository: str
    algorithms: list[PublishedScores]
    reference_scores: list[PublishedScores]
    splits: list[PublishedSplit]
    findings: dict[str, str]
    """The published findings in words, by the keys of the report's table of findings."""
    corrections: list[str]
    """Sentences on where the study's abstract says something other than its own tables do."""
    differences: list[str]
    """Sentences on what differs from the published study even in a study file that follows its protocol."""
    inferences: list[str]
    """Sentences on the choices that the study does not state, and that its protocol here therefore guesses."""
    what_was_inferred: str = ""
    """A short form of `inferences` for the methods of a paper, as sentences in the past tense."""
    seeds: int = 0
    trials: int = 0
    """The number of tuning trials for each algorithm and design."""
    is_preview: bool
    """Whether the figures stand beside those of synthetic patients, so that the differences mean nothing."""
    departures: list[str] = []
    """The keys of the user's study file whose values are not those of the published protocol."""
