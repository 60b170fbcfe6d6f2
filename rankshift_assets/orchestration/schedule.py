"""The schedule that observes a study's source, and rebuilds the study when the source has changed."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import dagster as dg

from rankshift_assets.engine.records import LINEAGE, Lineage, read_record
from rankshift_assets.engine.results import digest
from rankshift_assets.errors import InputError, naming_the_variant
from rankshift_assets.orchestration import feed
from rankshift_assets.orchestration.failures import as_dagster_failures, failures_of
from rankshift_assets.orchestration.names import RELEASE_TAG, SOURCE, DagsterNames
from rankshift_assets.orchestration.runs import ATTEMPT_TAG, active_runs, all_seeds
from rankshift_assets.orchestration.source import record_observation
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.pruning import noting_as_scheduled, prune
from rankshift_assets.pipeline.publishing.results import damaged_files, results_in, variant_folder
from rankshift_assets.pipeline.steps.existing import ExistingRisksStep
from rankshift_assets.pipeline.steps.exported_risks import model_checksums
from rankshift_assets.sources.checksums import SourceFile, ends_in_mid_row
from rankshift_assets.sources.release import UNLABELLED, Release, ReleaseRecord

MOST_ATTEMPTS = 3
"""The number of failed attempts after which the schedule stops rebuilding from the same study and files."""
MOST_CAUSES = 3
"""The most failures of a run that the schedule quotes when it gives up."""
QUIET_SECONDS = 5
"""How long the source's files must have stayed unchanged before the schedule launches a run on them."""
BY_HAND = "run the study once by hand"
CRASHED = "The schedule's look at the source ended in an error. The schedule's page under Automation shows it."


@dataclass(frozen=True)
class Look:
    """What the schedule does after one look at the source, and what the look says about the feed."""

    decision: dg.RunRequest | dg.SkipReason
    feed_problems: feed.FeedProblems


def _refusal(reason: str) -> Look:
    return Look(dg.SkipReason(reason), {feed.ACCEPTED: [reason]})


def _wait_until_quiet(files: list[SourceFile]) -> None:
    """Sleep until `QUIET_SECONDS` have passed since the latest known change to any of the files."""
    last_change = max((file.stamp[2] for file in files), default=0) / 1e9
    seconds_left = last_change + QUIET_SECONDS - time.time()
    time.sleep(min(max(seconds_left, 0), QUIET_SECONDS))


def _require_complete(release: Release, published: ReleaseRecord | None) -> None:
    """Raise an `InputError` if the data release may still be arriving. `published` is that of the current results.

    Only the schedule makes this check, since a user who starts a run knows whether the copying has ended.
    """
    files = [file for file in [*release.files.values(), *release.queried_files.values()] if not file.query]
    _wait_until_quiet(files)
    if any(file.has_changed() for file in files):
        raise InputError("Its files are still being written.")
    for file in files:
        if ends_in_mid_row(file.path):
            raise InputError(f"{file.path} ends in the middle of a row. Copy it again or, if it is whole, {BY_HAND}.")
    was_unlabelled = published is not None and published.release == UNLABELLED
    if release.label == UNLABELLED and not was_unlabelled:
        raise InputError(
            f"The release has no label yet, which would say if it is synthetic. If none is to come, {BY_HAND}."
        )


def _reason_to_give_up(project: Project, instance: dg.DagsterInstance, attempt_tags: dict[str, str]) -> str | None:
    """Return why the latest run with these tags failed, if `MOST_ATTEMPTS` such runs have failed. Else return None."""
    statuses = [dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
    job_name = DagsterNames(project.study).job
    runs = instance.get_runs(dg.RunsFilter(job_name=job_name, tags=attempt_tags, statuses=statuses))
    if len(runs) < MOST_ATTEMPTS:
        return None
    causes = [failure.text for failure in failures_of(instance, runs[0].run_id)[:MOST_CAUSES]]
    return " ".join(causes) or f"Run {runs[0].run_id} was cancelled or killed."


def _up_to_date(release: Release) -> dg.SkipReason:
    if release.notes:
        return dg.SkipReason("\n".join([f"The results are of release {release.label}.", *release.notes]))
    return dg.SkipReason(f"The results are up to date with release {release.label}.")


def _changed_variant_releases(project: Project, current: Path | None) -> list[tuple[Release, ReleaseRecord]]:
    """Return a pair for each sensitivity analysis whose data files have changed since its results were published.

    The pair holds the files as they are now, and the record of the files behind the results in the folder `current`. An
    analysis without results is left out, since adding one to a study is no change in the data.
    """
    changed = []
    for name, variant in project.variants.items():
        results = results_in(variant_folder(current, name), project.folder.store) if current else None
        with naming_the_variant(name):
            release = variant.find_release()
        if results and not results.source.is_of(release):
            changed.append((release, results.source))
    return changed


def _replaced_models(project: Project, current: Path | None) -> dict[str, dict[str, str]]:
    """Return the checksums of each exported model whose files are not those that the current results validated."""
    lineage = read_record(current / LINEAGE, Lineage) if current else None
    validated = {step.asset: step.settings.get("model") for step in lineage.steps} if lineage else {}
    replaced = {}
    for name, model in project.study.existing_models.items():
        checksums_then = validated.get(f"{ExistingRisksStep.key}/{name}")
        if model.path and checksums_then:
            checksums = model_checksums(model.path)
            if checksums != checksums_then:
                replaced[name] = checksums
    return replaced


def _observe_and_decide(project: Project, instance: dg.DagsterInstance) -> Look:
    release = project.find_release()
    record_observation(instance, project.study, release)
    current = project.folder.linked("current")
    results = results_in(current, project.folder.store) if current else None
    of_variants = _changed_variant_releases(project, current)
    replaced_models = _replaced_models(project, current)
    has_same_inputs = results is not None and results.source.is_of(release) and not replaced_models
    if current and has_same_inputs and not of_variants and not damaged_files(current):
        return Look(_up_to_date(release), feed.acceptance_of(release))

    project.require_as_loaded()
    # The count of failed attempts starts anew when the files, the study, the published results or the code change.
    attempt = [
        release.fingerprint,
        *(variant_release.fingerprint for variant_release, _ in of_variants),
        replaced_models,
        project.study.model_dump_json(),
        current.name if current else None,
        project.blueprint.report.identity,
    ]
    attempt_tags = {ATTEMPT_TAG: digest(attempt)}
    if reason := _reason_to_give_up(project, instance, attempt_tags):
        return _refusal(
            f"{MOST_ATTEMPTS} rebuilds for release {release.label} failed. {reason}\nFix the cause, and {BY_HAND}."
        )
    _require_complete(release, results.source if results else None)
    for variant_release, published in of_variants:
        _require_complete(variant_release, published)
    # A cohort whose rules need the large files takes too long for a tick. The run makes the same checks.
    if not any(analysis.data.cohort_as_read.extract for analysis in project.blueprint.analyses):
        # A project caches the cohort that it reads. Checking a copy keeps the cohort out of the server's memory.
        replace(project).preflight()
    request = dg.RunRequest(tags=all_seeds(project.study) | attempt_tags | {RELEASE_TAG: release.label})
    # The run may still refuse the data, so the feed counts as accepted only once the run has published its results.
    return Look(request, {})


def _look(project: Project, instance: dg.DagsterInstance) -> Look:
    """Observe the study's source, record the feed's checks, and return what the schedule should do."""
    try:
        look = _observe_and_decide(project.queried(), instance)
    except InputError as error:
        look = _refusal(f"Waiting. {error}")
    except Exception:
        feed.record_feed(instance, project, {feed.ACCEPTED: [CRASHED]})
        raise
    problems = look.feed_problems | feed.movement(instance, project.study)
    feed.record_feed(instance, project, problems)
    return Look(look.decision, problems)


def tick(project: Project, instance: dg.DagsterInstance) -> dg.RunRequest | dg.SkipReason:
    """Observe the study's source, and return a request to rebuild the study, or the reason why none is made.

    Duplicate runs are avoided by looking at earlier runs, because a schedule's run keys hold within one tick only.
    """
    if active_runs(instance, project.study):
        return dg.SkipReason("A run of this study is queued or under way.")
    project.folder.create()
    with noting_as_scheduled(project):
        look = _look(project, instance)
    # Failed runs and refused queries leave patient rows too, and no later run may come to prune those.
    prune(project)
    return look.decision


def feed_checks(project: Project) -> dg.AssetsDefinition:
    """Return the checks on the study's source. The schedule evaluates them at each look, and so can a person."""
    names = DagsterNames(project.study)
    descriptions = {feed.ACCEPTED: "The schedule can rebuild the study from the source's newest data."}
    if days := project.study.days_until_stale:
        descriptions[feed.MOVING] = f"The source has changed within the last {days:g} days."
    specs = [
        dg.AssetCheckSpec(name, asset=names.asset(SOURCE), description=text) for name, text in descriptions.items()
    ]

    @dg.multi_asset_check(name=f"{names.op(SOURCE)}__checks", specs=specs, can_subset=True)
    def check_feed(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        with as_dagster_failures():
            project.require_as_loaded()
            problems = _look(project, context.instance).feed_problems
        selected = {key.name for key in context.selected_asset_check_keys}
        yield from (outcome.as_result() for outcome in feed.outcomes_of(problems) if outcome.name in selected)

    return check_feed


def release_schedule(project: Project, job_name: str) -> dg.ScheduleDefinition:
    """Return the schedule that launches the study's job on a new data release. It is on by default."""
    try:
        return dg.ScheduleDefinition(
            name=DagsterNames(project.study).schedule,
            description="Looks at the source, and launches the study if its results are of other data or models.",
            cron_schedule=project.study.schedule,
            job_name=job_name,
            execution_fn=lambda context: tick(project, context.instance),
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError:
        raise InputError(f"schedule: '{project.study.schedule}' is no cron line, such as '0 3 * * *'.") from None
