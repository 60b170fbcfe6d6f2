"""The subcommands and options of `rankshift`. Each imports its code only when it runs, so that `--help` is quick."""

import atexit
import gc
import io
import os
import sys
from pathlib import Path
from typing import Any

import click

from rankshift_assets.errors import InputError, ModelDoesNotHold, RunFailed
from rankshift_assets.metrics import DEFAULT_METRIC, STUDY_METRICS

PATH = click.Path(path_type=Path)
study_file = click.argument("study", type=PATH)
out_folder = click.option("--out", type=PATH, default="results", show_default=True, help="The folder for all results.")
repeated_rows = click.option(
    "--duplicates",
    type=click.Choice(["keep", "drop"]),
    help="For rows that repeat far beyond chance: keep them as different cases, or drop the copies.",
)


def _default_margins() -> str:
    return ", ".join(f"{metric.margin:g} for {name}" for name, metric in sorted(STUDY_METRICS.items()))


def _alert_setting(_context: click.Context, _option: click.Parameter, alert: tuple[str, float] | None) -> Any:
    """Convert the two words of `--alert` into the mapping that a study file has under `alert`."""
    if alert is None:
        return None
    aim, target = alert
    return {aim: target}


outcome_delay = click.option(
    "--outcome-delay",
    metavar="DAYS",
    type=float,
    help="How many days it takes until every outcome is known. 0 says that the outcomes are complete.",
)
id_column = click.option("--id", metavar="COLUMN", help="The case's identifier.")
patient_column = click.option(
    "--patient", metavar="COLUMN", help="The patient's identifier, where one can have several cases."
)
encounter_column = click.option(
    "--encounter", metavar="COLUMN", help="The encounter's identifier, where each is scored many times."
)
event_time_column = click.option(
    "--event-time", metavar="COLUMN", help="In place of the outcome: when the event happened, and blank if it did not."
)
horizon_hours = click.option(
    "--horizon-hours", metavar="N", type=float, help="A score is positive if the event follows within so many hours."
)


trained_on = click.option(
    "--trained-on",
    metavar="RESULTS",
    help="The folder of the model's study, whose patients are left out; or none, if it learnt from none of these.",
)
accept_missing = click.option(
    "--accept-missing", is_flag=True, help="Go on even if another hospital's data lack some of the model's inputs."
)
extra_columns_file = click.option(
    "--extra-columns", metavar="FILE", type=PATH, help="If a MIMIC-IV study joined a file of its own."
)
measurements_table = click.option(
    "--measurements", metavar="FILE", type=PATH, help="If the model reads them. For MEDS, the data set's root."
)


def alert_option(chosen_on: str) -> Any:
    """Return the option `--alert`. `chosen_on` tells its help on which cases a threshold is chosen to meet an aim."""
    return click.option(
        "--alert",
        type=(click.Choice(["threshold", "sensitivity", "alerts_per_1000"]), float),
        callback=_alert_setting,
        help=f"A threshold, or the aim for which to choose one {chosen_on}, such as: --alert sensitivity 0.8",
    )


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rankshift")
def commands() -> None:
    """Does the algorithm picked on a random split hold forward in time?"""


@commands.command()
@out_folder
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Of the synthetic patients.")
def demo(out: Path, seed: int) -> None:
    """Run the whole study on a small synthetic release with a planted truth."""
    from rankshift_assets.cli.run import run_demo

    run_demo(out, seed)


@commands.command()
@study_file
@out_folder
@click.option("--until", type=click.Choice(["cohort", "features"]), help="Stop early, and publish a preview.")
def run(study: Path, out: Path, until: str | None) -> None:
    """Run a study, reusing all that is stored."""
    from rankshift_assets.cli.run import run

    run(study, out, until)


@commands.command()
@click.argument("studies", metavar="STUDY...", type=PATH, nargs=-1, required=True)
@out_folder
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@click.option(
    "--definitions",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A Python file that adds Dagster assets of your own.",
)
def ui(studies: tuple[Path, ...], out: Path, port: int, definitions: Path | None) -> None:
    """Open studies in Dagster's web UI, with their schedules."""
    from rankshift_assets.orchestration.ui.server import serve

    serve(list(studies), out, port, lambda text: print(text, flush=True), definitions)


@commands.command()
@click.argument("path", type=PATH)
@click.option(
    "--replicate", is_flag=True, help="For MIMIC-IV: the published study as it was run. Its predictors may leak."
)
@click.option("--published-params", is_flag=True, help="With --replicate: its hyperparameters, so nothing is tuned.")
def init(path: Path, replicate: bool, published_params: bool) -> None:
    """Print a study file for a MIMIC-IV folder, a MEDS data set or a table."""
    from rankshift_assets.sources.kinds import replication, starter

    if published_params and not replicate:
        raise click.UsageError("--published-params needs --replicate.")
    print(replication(path, published_params=published_params) if replicate else starter(path), end="")


@commands.command()
@study_file
@out_folder
def plan(study: Path, out: Path) -> None:
    """Check the input, and estimate what a run would take."""
    from rankshift_assets.cli.plan import plan

    plan(study, out)


@commands.command()
@study_file
@click.argument("asset")
@out_folder
@click.option("--short", is_flag=True, help="Print one line for each stage.")
@click.option("--results", metavar="NAME", help="Earlier results, by the start of their name in `rankshift history`.")
def lineage(study: Path, asset: str, out: Path, short: bool, results: str | None) -> None:
    """Print what ASSET was made from.

    ASSET is a key such as ranking, fit/xgboost/temporal or, for one seed, fit/xgboost/temporal/0.
    """
    from rankshift_assets.cli.stored import lineage

    lineage(study, asset, out, results, short=short)


@commands.command()
@study_file
@out_folder
def history(study: Path, out: Path) -> None:
    """List a study's published results, with date, release and verdict."""
    from rankshift_assets.cli.stored import history

    history(study, out)


@commands.command()
@study_file
@out_folder
@click.option("--delete", is_flag=True, help="Delete what is superseded. Without this it is only counted.")
@click.option("--keep", type=click.IntRange(0), default=0, show_default=True, help="Earlier results to keep whole.")
def clean(study: Path, out: Path, delete: bool, keep: int) -> None:
    """Show or free the disk space of superseded results. Their aggregates and the history stay."""
    from rankshift_assets.cli.stored import clean

    clean(study, out, keep, delete=delete)


@commands.command()
@click.argument("predictions", type=PATH)
@click.option("--name", default="comparison", show_default=True, help="The folder's name within --out.")
@out_folder
@click.option("--metric", help=f"One of {', '.join(sorted(STUDY_METRICS))}. By default {DEFAULT_METRIC}.")
@click.option(
    "--margin",
    type=float,
    help=f"The largest regret that is good enough. By default {_default_margins()}.",
)
@click.option("--reference-prevalence", type=float, help="By default, that of the cases in the file.")
@alert_option("on the validation rows")
def compare(predictions: Path, name: str, out: Path, **analysis: Any) -> None:
    """Rank and judge predictions that were made elsewhere."""
    from rankshift_assets.cli.console import show_results
    from rankshift_assets.pipeline.comparison import compare_into

    show_results(compare_into(predictions, out, name, **analysis))


@commands.command()
@study_file
@click.option("--to", metavar="DIR", type=PATH, required=True, help="A new or empty folder.")
@click.option("--algorithm", metavar="NAME", help="By default, the recommended one.")
@click.option("--tested", is_flag=True, help="The very model that was tested, and not one refitted with all eras.")
@out_folder
def export(study: Path, to: Path, algorithm: str | None, tested: bool, out: Path) -> None:
    """Write a model that can score new cases, with its model card."""
    from rankshift_assets.cli.deploying import export

    export(study, out, to, algorithm, tested=tested)


@commands.command()
@click.argument("model", type=PATH)
@click.argument("cases", type=PATH)
@click.option("--to", metavar="FILE", type=PATH, required=True, help="A .csv or .parquet file.")
@measurements_table
@extra_columns_file
@click.option("--overwrite", is_flag=True, help="Replace --to if it exists.")
@click.option("--explain", is_flag=True, help="Add each predictor's contribution to the log odds.")
@click.option("--accept-drift", is_flag=True, help="Score a batch even if it is clearly unlike training.")
@accept_missing
def predict(
    model: Path,
    cases: Path,
    to: Path,
    measurements: Path | None,
    extra_columns: Path | None,
    overwrite: bool,
    explain: bool,
    accept_drift: bool,
    accept_missing: bool,
) -> None:
    """Score cases with an exported model. For a MIMIC-IV model, CASES is a release or a table of its inputs."""
    from rankshift_assets.cli.deploying import predict

    predict(
        model,
        cases,
        measurements,
        to,
        extra_columns=extra_columns,
        overwrite=overwrite,
        explain=explain,
        accept_drift=accept_drift,
        accept_missing=accept_missing,
    )


@commands.command()
@click.argument("cases", type=PATH)
@click.option("--model", metavar="DIR", type=PATH, help="An exported model. Its study says how CASES is read.")
@click.option("--risk", metavar="COLUMN", help="In place of --model: a column of risks, from 0 to 1.")
@click.option("--score", metavar="COLUMN", help="In place of --risk: points, or any score that is no probability.")
@click.option("--version", metavar="COLUMN", help="The model's version. Only the live one is judged.")
@click.option("--outcome", metavar="COLUMN", help="Yes or no, and blank while it is not known.")
@event_time_column
@horizon_hours
@click.option("--time", metavar="COLUMN", help="When each score was given. Periods and changes need it.")
@click.option("--time-zone", metavar="ZONE", help="The hospital's, such as America/New_York. It says what EST means.")
@id_column
@patient_column
@encounter_column
@click.option("--site", metavar="COLUMN", help="The hospital or unit. Each is scored by itself too.")
@click.option("--subgroup", metavar="COLUMN", multiple=True, help="A column to report results by. It can be repeated.")
@alert_option("on these cases")
@outcome_delay
@measurements_table
@extra_columns_file
@trained_on
@accept_missing
@repeated_rows
@click.option("--by", type=click.Choice(["week", "month", "quarter", "year"], case_sensitive=False))
@click.option("--name", default="validation", show_default=True, help="The folder's name within --out.")
@out_folder
def validate(cases: Path, out: Path, name: str, **options: Any) -> None:
    """Judge an existing model on cases whose outcomes have arrived. Exit with 3 if it does not hold."""
    from rankshift_assets.cli.validating import validate

    validate(cases, out, name, **options)


@commands.command()
@click.argument("model", type=PATH)
@click.argument("cases", type=PATH)
@click.option("--to", metavar="DIR", type=PATH, required=True, help="A new or empty folder.")
@measurements_table
@extra_columns_file
@trained_on
@accept_missing
@click.option("--outcome", metavar="COLUMN", help="Yes or no. By default, the column that the model's card names.")
@click.option("--time", metavar="COLUMN", help="When each case was scored, so that later validations leave it out.")
@id_column
@patient_column
@outcome_delay
@encounter_column
@event_time_column
@horizon_hours
@repeated_rows
@click.option(
    "--accept-drift", is_flag=True, help="Go on even if an input seems to have another unit, or is unlike training."
)
@click.option("--out", type=PATH, default="results", show_default=True, help="The results whose UI shows the model.")
def recalibrate(model: Path, cases: Path, to: Path, **options: Any) -> None:
    """Write an exported model anew, with its risks fitted to later cases' outcomes."""
    from rankshift_assets.cli.validating import recalibrate

    recalibrate(model, cases, to, **options)


@commands.command()
@click.argument("results", type=PATH)
@click.option("--to", metavar="DIR", type=PATH, required=True, help="A new or empty folder.")
def meds_predictions(results: Path, to: Path) -> None:
    """Write a MEDS study's test predictions for meds-evaluation."""
    from rankshift_assets.cli.meds import predictions

    predictions(results, to)


@commands.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--patients", type=click.IntRange(1, 1_000_000), default=4000, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--release", "label", default="synthetic", show_default=True, help="The release's name, such as 3.2.")
@click.option(
    "--shift", type=click.Choice(["none", "prevalence", "concept", "reversal"]), default="concept", show_default=True
)
@click.option("--full-density", is_flag=True, help="Add unused rows until a stay has as many rows as in MIMIC-IV.")
def synth(folder: Path, patients: int, **options: Any) -> None:
    """Write a synthetic release in MIMIC-IV's layout."""
    from rankshift_assets.sources.synthetic.release import write_release

    with click.progressbar(length=patients, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        write_release(folder, patients, progress=bar.update, **options)
    print(f"Wrote {patients:,} synthetic patients to {folder}.")


def _skip_last_collection() -> None:
    """Spare Python its last garbage collection at exit, which takes about a second."""
    # If the collection is skipped, Triton, which PyTorch's build for CUDA loads, reports all its objects as leaked.
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    """Run the command. Exit with 0 on success, 2 for refused input, 3 if a model does not hold, and else 1."""
    # Numerical libraries would start one thread for each core in every process. Each fit sets its own number.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The imports create a million long-lived objects, which frequent garbage collections would scan again and again.
    gc.set_threshold(50_000, 100)
    atexit.register(_skip_last_collection)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        commands()
    except ModelDoesNotHold as finding:
        print(f"rankshift: {finding}", file=sys.stderr)
        sys.exit(3)
    except (InputError, RunFailed, OSError) as error:
        print(f"rankshift: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
