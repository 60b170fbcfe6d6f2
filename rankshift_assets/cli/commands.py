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
out_folder = click.option(
    "--out", type=PATH, default="results", show_default=True, help="The folder that holds the results of all studies."
)
repeated_rows = click.option(
    "--duplicates",
    type=click.Choice(["keep", "drop"]),
    help="What to do if many rows are repeated: keep them as different cases, or drop the copies.",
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
    help="How many days it takes until a case's outcome is known. Give 0 if all outcomes are already known.",
)
id_column = click.option("--id", metavar="COLUMN", help="The column that identifies each case.")
patient_column = click.option(
    "--patient", metavar="COLUMN", help="The column that identifies each patient, if a patient can have several cases."
)
encounter_column = click.option(
    "--encounter", metavar="COLUMN", help="The column that identifies each stay, if the model scores a stay many times."
)
event_time_column = click.option(
    "--event-time",
    metavar="COLUMN",
    help="Use in place of --outcome: the column with the time of the event, which is blank if there was no event.",
)
horizon_hours = click.option(
    "--horizon-hours",
    metavar="N",
    type=float,
    help="With --event-time: a prediction's outcome is positive if the event follows within N hours.",
)


trained_on = click.option(
    "--trained-on",
    metavar="RESULTS",
    help="The results folder of the study that trained the model, so that its training patients are left out. Give"
    " 'none' if the model learnt from none of these patients.",
)
accept_missing = click.option(
    "--accept-missing", is_flag=True, help="Continue even if another hospital's data lack some of the model's inputs."
)
missing_codes = click.option(
    "--missing",
    metavar="TEXT",
    multiple=True,
    help="A text that means 'unknown' in any column, such as 'clotted'. You can repeat this option.",
)
extra_columns_file = click.option(
    "--extra-columns",
    metavar="FILE",
    type=PATH,
    help="The file of extra columns for these stays, if the model's MIMIC-IV study used such a file.",
)
measurements_table = click.option(
    "--measurements",
    metavar="FILE",
    type=PATH,
    help="The table of measurements, if the model uses measurements. For MEDS, give the data set's root folder.",
)


def alert_option(chosen_on: str) -> Any:
    """Return the option `--alert`. `chosen_on` tells its help on which cases a threshold is chosen to meet an aim."""
    return click.option(
        "--alert",
        type=(click.Choice(["threshold", "sensitivity", "alerts_per_1000"]), float),
        callback=_alert_setting,
        help=f"The alert threshold, as in '--alert threshold 0.1'. With an aim such as '--alert sensitivity 0.8', the"
        f" threshold is chosen {chosen_on} to meet that aim.",
    )


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rankshift")
def commands() -> None:
    """Compare clinical prediction models on later patients, and check whether a model in use still works."""


@commands.command()
@out_folder
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="The random seed for the synthetic patients."
)
def demo(out: Path, seed: int) -> None:
    """Run an example study on synthetic patients.

    The data have MIMIC-IV's layout, and include a deliberate change over time for the study to find.
    """
    from rankshift_assets.cli.run import run_demo

    run_demo(out, seed)


@commands.command()
@study_file
@out_folder
@click.option(
    "--until",
    type=click.Choice(["cohort", "features"]),
    help="Stop once the cohort or the predictors are built, and write them to the study's folder 'preview'.",
)
def run(study: Path, out: Path, until: str | None) -> None:
    """Run a study and write its report.

    STUDY is a study file. The work of earlier runs is reused where the data and the settings have not changed.
    """
    from rankshift_assets.cli.run import run

    run(study, out, until)


@commands.command()
@click.argument("studies", metavar="STUDY...", type=PATH, nargs=-1, required=True)
@out_folder
@click.option(
    "--port", type=click.IntRange(1, 65535), default=3000, show_default=True, help="The port of the web interface."
)
@click.option(
    "--definitions",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A Python file that adds Dagster assets of your own.",
)
def ui(studies: tuple[Path, ...], out: Path, port: int, definitions: Path | None) -> None:
    """Open studies in Dagster's web interface.

    Each STUDY is a study file. The interface also shows each study's schedule, which looks for new data.
    """
    from rankshift_assets.orchestration.ui.server import serve

    serve(list(studies), out, port, lambda text: print(text, flush=True), definitions)


@commands.command()
@click.argument("path", type=PATH)
@click.option(
    "--replicate",
    is_flag=True,
    help="For MIMIC-IV: repeat the published study's protocol. Its predictors may leak information from later times.",
)
@click.option(
    "--published-params",
    is_flag=True,
    help="With --replicate: use the published hyperparameters, so that nothing is tuned.",
)
def init(path: Path, replicate: bool, published_params: bool) -> None:
    """Print a draft of a study file.

    PATH is a table of cases, a folder of MIMIC-IV or a MEDS data set. Save the output with '> study.yaml'.
    """
    from rankshift_assets.sources.kinds import replication, starter

    if published_params and not replicate:
        raise click.UsageError("--published-params needs --replicate.")
    print(replication(path, published_params=published_params) if replicate else starter(path), end="")


@commands.command()
@study_file
@out_folder
def plan(study: Path, out: Path) -> None:
    """Check a study's data, and estimate the time of a run."""
    from rankshift_assets.cli.plan import plan

    plan(study, out)


@commands.command()
@study_file
@click.argument("asset")
@out_folder
@click.option("--short", is_flag=True, help="Print only one line for each stage of the study.")
@click.option(
    "--results",
    metavar="NAME",
    help="Trace earlier results in place of the current results. Give the start of a name from `rankshift history`.",
)
def lineage(study: Path, asset: str, out: Path, short: bool, results: str | None) -> None:
    """Print the data and steps that a result was made from.

    ASSET names one result of the study, such as ranking or fit/xgboost/temporal. To name the model of a single seed,
    add the seed, as in fit/xgboost/temporal/0.
    """
    from rankshift_assets.cli.stored import lineage

    lineage(study, asset, out, results, short=short)


@commands.command()
@study_file
@out_folder
def history(study: Path, out: Path) -> None:
    """List a study's current and earlier results.

    Each line has the date of the run, the release of the data and the conclusion.
    """
    from rankshift_assets.cli.stored import history

    history(study, out)


@commands.command()
@study_file
@out_folder
@click.option(
    "--delete",
    is_flag=True,
    help="Delete the files. Without this option, the command only shows how much space it would free.",
)
@click.option(
    "--keep",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="The number of earlier results to keep with all their files.",
)
def clean(study: Path, out: Path, delete: bool, keep: int) -> None:
    """Show or free the disk space of earlier results.

    The reports and summary figures of earlier results are kept, and so is the study's history.
    """
    from rankshift_assets.cli.stored import clean

    clean(study, out, keep, delete=delete)


@commands.command()
@click.argument("predictions", type=PATH)
@click.option(
    "--name",
    default="comparison",
    show_default=True,
    help="The name of the folder for these results, inside the folder --out.",
)
@out_folder
@click.option(
    "--metric",
    help=f"The metric for ranking: one of {', '.join(sorted(STUDY_METRICS))}. The default is {DEFAULT_METRIC}.",
)
@click.option(
    "--margin",
    type=float,
    help=f"The largest loss in the metric that you consider unimportant. The default is {_default_margins()}.",
)
@click.option(
    "--reference-prevalence",
    type=float,
    help="The prevalence to which AUPRC is adjusted for comparisons. The default is the prevalence in the file.",
)
@alert_option("on the validation rows")
def compare(predictions: Path, name: str, out: Path, **analysis: Any) -> None:
    """Compare models that were trained outside rankshift.

    PREDICTIONS is a table of the models' predicted risks, on a random split and on a split by time.
    """
    from rankshift_assets.cli.console import show_results
    from rankshift_assets.pipeline.comparison import compare_into

    show_results(compare_into(predictions, out, name, **analysis))


@commands.command()
@study_file
@click.option(
    "--to", metavar="DIR", type=PATH, required=True, help="The folder to write to, which must be new or empty."
)
@click.option("--algorithm", metavar="NAME", help="The algorithm to export. The default is the recommended algorithm.")
@click.option(
    "--tested",
    is_flag=True,
    help="Export the exact model that was tested. By default, the model is trained again on the cases of all eras.",
)
@out_folder
def export(study: Path, to: Path, algorithm: str | None, tested: bool, out: Path) -> None:
    """Export a study's model, so that it can score new cases.

    The folder --to gets the model and a model card that describes it.
    """
    from rankshift_assets.cli.deploying import export

    export(study, out, to, algorithm, tested=tested)


@commands.command()
@click.argument("model", type=PATH)
@click.argument("cases", type=PATH)
@click.option("--to", metavar="FILE", type=PATH, required=True, help="The .csv or .parquet file to write the risks to.")
@measurements_table
@extra_columns_file
@click.option("--overwrite", is_flag=True, help="Replace the file --to if it already exists.")
@click.option("--explain", is_flag=True, help="Add each predictor's contribution to the log odds.")
@click.option(
    "--accept-drift", is_flag=True, help="Score the cases even if they clearly differ from the model's training data."
)
@accept_missing
@missing_codes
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
    missing: tuple[str, ...],
) -> None:
    """Predict risks with an exported model.

    MODEL is the folder of an exported model, and CASES is a table with the model's inputs. For a model of MIMIC-IV,
    CASES can also be the folder of a release.
    """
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
        missing=missing,
    )


@commands.command()
@click.argument("cases", type=PATH)
@click.option(
    "--model",
    metavar="DIR",
    type=PATH,
    help="The folder of an exported model. CASES is read with the settings of the study that trained the model.",
)
@click.option("--risk", metavar="COLUMN", help="Use in place of --model: the column of predicted risks, from 0 to 1.")
@click.option(
    "--score",
    metavar="COLUMN",
    help="Use in place of --risk: the column of points, or of another score that is not a probability.",
)
@click.option(
    "--version",
    metavar="COLUMN",
    help="The column that names the model's version. The conclusion is only about the version now in use.",
)
@click.option(
    "--outcome", metavar="COLUMN", help="The column of the yes-or-no outcome. A blank means that it is not yet known."
)
@event_time_column
@horizon_hours
@click.option(
    "--time",
    metavar="COLUMN",
    help="The column with the time of each prediction. It is needed to follow performance over time.",
)
@click.option(
    "--time-zone",
    metavar="ZONE",
    help="The hospital's time zone, such as America/New_York. It is needed to read abbreviations such as EST.",
)
@id_column
@patient_column
@encounter_column
@click.option(
    "--site",
    metavar="COLUMN",
    help="The column that names the hospital or unit. Each site is also evaluated separately.",
)
@click.option(
    "--subgroup",
    metavar="COLUMN",
    multiple=True,
    help="A column that defines subgroups to evaluate separately. You can repeat this option.",
)
@alert_option("on these cases")
@outcome_delay
@measurements_table
@extra_columns_file
@trained_on
@accept_missing
@missing_codes
@repeated_rows
@click.option(
    "--by",
    type=click.Choice(["week", "month", "quarter", "year"], case_sensitive=False),
    help="The length of the periods to report on. The default depends on the number of outcomes.",
)
@click.option(
    "--title",
    type=(click.Choice(["outcome", "population"], case_sensitive=False), str),
    multiple=True,
    metavar="PART WORDS",
    help="Words for the report's title, as in: --title outcome 'sepsis within 12 hours' --title population 'ICU stays'",
)
@click.option(
    "--name",
    default="validation",
    show_default=True,
    help="The name of the folder for these results, inside the folder --out.",
)
@out_folder
def validate(cases: Path, out: Path, name: str, **options: Any) -> None:
    """Check whether an existing model still performs well.

    CASES is a table of cases with their outcomes. Name the model with --model, --risk or --score. The exit code is 3
    if the model no longer performs as it should.
    """
    from rankshift_assets.cli.validating import validate

    validate(cases, out, name, **options)


@commands.command()
@click.argument("model", type=PATH)
@click.argument("cases", type=PATH)
@click.option(
    "--to", metavar="DIR", type=PATH, required=True, help="The folder to write to, which must be new or empty."
)
@measurements_table
@extra_columns_file
@trained_on
@accept_missing
@click.option(
    "--outcome",
    metavar="COLUMN",
    help="The column of the yes-or-no outcome. The default is the column that the model card names.",
)
@click.option(
    "--time",
    metavar="COLUMN",
    help="The column with the time of each prediction. It lets later validations leave out these cases.",
)
@id_column
@patient_column
@outcome_delay
@encounter_column
@event_time_column
@horizon_hours
@missing_codes
@repeated_rows
@alert_option("on these cases")
@click.option(
    "--accept-drift",
    is_flag=True,
    help="Continue even if an input seems to have another unit, or clearly differs from the training data.",
)
@click.option(
    "--out",
    type=PATH,
    default="results",
    show_default=True,
    help="The folder of results whose Dagster web interface will show the recalibrated model.",
)
def recalibrate(model: Path, cases: Path, to: Path, **options: Any) -> None:
    """Recalibrate an exported model on newer cases.

    MODEL is the folder of an exported model, and CASES is a table of cases with their outcomes. The recalibrated model
    is written to the folder --to, and MODEL is not changed.
    """
    from rankshift_assets.cli.validating import recalibrate

    recalibrate(model, cases, to, **options)


@commands.command()
@click.argument("results", type=PATH)
@click.option(
    "--to", metavar="DIR", type=PATH, required=True, help="The folder to write to, which must be new or empty."
)
def meds_predictions(results: Path, to: Path) -> None:
    """Write a MEDS study's predictions for meds-evaluation.

    RESULTS is the study's folder of results. The command writes one file of test predictions for each trained model.
    """
    from rankshift_assets.cli.meds import predictions

    predictions(results, to)


@commands.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option(
    "--patients", type=click.IntRange(1, 1_000_000), default=4000, show_default=True, help="The number of patients."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="The random seed.")
@click.option(
    "--release", "label", default="synthetic", show_default=True, help="The version to give the data, such as 3.2."
)
@click.option(
    "--shift",
    type=click.Choice(["none", "prevalence", "concept", "reversal"]),
    default="concept",
    show_default=True,
    help="How later patients differ from earlier patients: not at all, in the outcome's prevalence, in the predictors'"
    " effects (concept), or by a reversal of the effect of sodium.",
)
@click.option(
    "--full-density",
    is_flag=True,
    help="For timing tests: add rows that no study uses, until a stay has as many rows as in MIMIC-IV.",
)
def synth(folder: Path, patients: int, **options: Any) -> None:
    """Write synthetic patients in MIMIC-IV's file layout."""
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
