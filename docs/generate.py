"""Writes the pages that come from the code: `python docs/generate.py`. A test holds them up to date."""

import math
import textwrap
from collections import defaultdict
from pathlib import Path

from rankshift_assets.learners.boosters import BOOSTER_BINS, Booster
from rankshift_assets.learners.catalogue import BUILT_IN, OPTIONAL, VARIANTS
from rankshift_assets.learners.forest.splits import FOREST_BINS
from rankshift_assets.learners.neural import Network
from rankshift_assets.sources.mimic import codes, items, published
from rankshift_assets.sources.mimic.cohort import RULES
from rankshift_assets.sources.mimic.conditions import INCLUDE_COLUMNS
from rankshift_assets.sources.mimic.outcomes import LONG_STAY_DAYS, OUTCOMES
from rankshift_assets.sources.mimic.window import STATIC_PREDICTORS
from rankshift_assets.sources.summary import predictor_names
from rankshift_assets.training.tuning import describe

NOTE = "<!-- Written by docs/generate.py. -->"


def table(header, rows):
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def kept(item):
    return " or ".join(
        f"{scale.ends[0]}{scale.low:g}, {scale.high:g}{scale.ends[1]}{' converted' * (scale.factor != 1)}"
        for scale in item.scales
    )


def predictors():
    signals = defaultdict(list)
    for signal in items.SIGNALS:
        item = items.BY_NAME.get(signal.name)
        suffixes = ", ".join(filter(None, (*signal.statistics, signal.flag)))
        origin = [", ".join(map(str, item.itemids)), f"{kept(item)} {item.unit}"] if item else ["the three parts", ""]
        signals[suffixes + ("; hourly" if signal.hourly else "")].append([f"`{signal.name}`", *origin])
    by_statistics = "\n\n".join(
        f"### With {statistics}\n\n{table(['Signal', 'itemids', 'Kept'], rows)}" for statistics, rows in signals.items()
    )
    count = len(STATIC_PREDICTORS) + len(codes.CHARLSON) + sum(len(predictor_names(each)) for each in items.SIGNALS)
    rules = "\n".join(f"{at}. {rule.format(hours=30)}" for at, rule in enumerate(RULES.values(), 1))
    outcomes = [
        [f"`{name}`", *(text.format(days=LONG_STAY_DAYS) for text in (each.meaning, "; ".join(each.rules.values())))]
        for name, each in OUTCOMES.items()
    ]
    return f"""{NOTE}
# MIMIC-IV's cohort and predictors

## Cohort

The rules apply to all ICU stays in this order, and `attrition.csv` counts what each leaves. `exclusions.parquet` names
the first rule that each stay failed. The hours are the larger of `min_stay_hours` and `window_hours`.
`era_rule: interval` skips the rule on the anchor year.

{rules}

A record of death is a time of death or a death flag in any of the patient's admissions, or `dod`.

Then come the conditions of `include`. They see the predictors below, the scores `sofa`, `sofa_without_drugs` and
`saps_ii`, [your own columns](mimic-columns.md), and these columns:

{table(["Column", "Holds"], [(f"`{name}`", meaning) for name, meaning in INCLUDE_COLUMNS.items()])}

Last come the outcome's own rules:

{table(["Outcome", "Positive for", "Rules"], outcomes)}

## Predictors

There are {count}. The sequence models get the static ones and the comorbidities, and the signals marked hourly.

`rankshift init --replicate` [departs from this page](mimic-iv.md#repeating-the-published-study) in three ways. It adds
seven categorical predictors. Its sequence models get `anion_gap` in place of `gcs_total`, and no static predictor or
comorbidity. Its reference scores are a modified SOFA and SAPS-II, which count only some of their components.

{table(["Static predictor", "Meaning"], [(f"`{name}`", meaning) for name, meaning in STATIC_PREDICTORS.items()])}

A signal's predictors are named `<signal>_<statistic>`. Values outside the limits become missing, and are counted. Round
brackets exclude an end. `ordered` is 1 if the window has any row of the test, even one without a number.

A row without `valuenum` takes the number of a bound in its `value` or, for a lab, in its `comments`: `<0.01` is 0.01,
and `GREATER THAN 20 NG/ML.` is 20. The bound must be the whole first sentence. Such rows are counted, and no comment
is stored.

`gcs_verbal` is 0 while a patient is intubated, which MIMIC-IV charts as `{items.INTUBATED_VERBAL}`.
Its limits below are for all other readings.

{by_statistics}

## Comorbidities

They are the Charlson conditions, by the code prefixes of Quan et al. (2005).

{table(["Flag", "ICD-9", "ICD-10"], [(f"`{name}`", *lists) for name, lists in codes.CHARLSON.items()])}

## Inputs of the reference scores

SAPS-II's chronic diseases have lists of their own, and are no predictors.

{table(["Disease", "ICD-9", "ICD-10"], [(f"`{name}`", *lists) for name, lists in codes.SAPS_DISEASES.items()])}

SOFA converts drug rates to mcg/kg/min, with the row's weight if that is {items.LIGHTEST} to {items.HEAVIEST} kg.
A rate in mg/kg/min that would exceed the limit below is taken for mislabelled micrograms. Any other rate above it,
or in an unknown unit, scores the drug's fewest points.

{table(["Drug", "Highest rate"], items.HIGHEST_RATES.items())}
"""


OPTIONAL_HYPERPARAMETERS = [
    ("`random_forest`", "`max_depth`", "null", "The greatest depth of a tree. null sets no limit"),
    ("", "`criterion`", "`log_loss`", "Or `gini`: the impurity that a split lowers"),
    ("`xgboost`", "`reg_alpha`", "0", "The L1 penalty on the leaves"),
    ("All networks", "`stop_on`", "`log_loss`", "Or `auprc`: the validation measure that chooses the best epoch"),
    ("", "`decay_on`", "`matrices`", "With `all`, weight decay also applies to biases, norms and tokens"),
    ("", "`clip_gradients`", "true", "Whether a gradient is scaled down to a norm of at most 1"),
    ("`ft_transformer`", "`feed_forward_factor`", "4/3", "The feed-forward width, as a multiple of `d_token`"),
    ("", "`one_hot_tokens`", "false", "With true, each category has a token, in place of one for its predictor"),
    ("`lstm`, reduced `tft`", "`mask`", "true", "With false, the network is not told which values were measured"),
    ("`lstm`, `gru_d`, reduced `tft`", "`head`", "`hidden`", "Or `linear`: whether the output has a hidden layer"),
]


def dimensions(learner):
    """Return each hyperparameter's range under `paper` and, where that differs, under `quick`."""
    paper, quick = (describe(learner.space(small)) for small in (False, True))
    return {key: (paper[key], quick[key] if quick[key] != paper[key] else "") for key in paper}


def variant_rows():
    rows = []
    for name, variants in VARIANTS.items():
        for variant, learner in variants.items():
            shared = dimensions(Network) if issubclass(learner, Network) else {}
            label = f"`{name}`, `{variant}`"
            for key, ranges in dimensions(learner).items():
                if ranges != shared.get(key):
                    rows.append((label, f"`{key}`", *ranges))
                    label = ""
    return rows


def search_spaces():
    rows = []
    families = {"All boosters": Booster, "All networks": Network}
    for name, learner in (families | {f"`{key}`": each for key, each in (BUILT_IN | OPTIONAL).items()}).items():
        shared = next((dimensions(base) for base in families.values() if base in learner.__mro__[1:]), {})
        own = {key: ranges for key, ranges in dimensions(learner).items() if ranges != shared.get(key)}
        rows += [(name * (not at), f"`{key}`", *own[key]) for at, key in enumerate(own)]
    return f"""{NOTE}
# Search spaces

A single value is fixed. The first trial takes sensible defaults; Optuna draws the next nine at random, and its TPE
sampler the rest. An entry of `algorithms` in the [study file](study-file.md) can change any row. Where a network
departs from its paper, the top of its file in `rankshift_assets/learners/networks/` says how. `tabm` runs only
where a study names it.

For speed, a predictor is cut into at most {FOREST_BINS} bins for the random forest, and {BOOSTER_BINS} for the
boosters. From 63 predictors on, the
FT-Transformer mixes its keys and values into `compressed_keys` of each, as its paper does on wide data; 0 turns that
off. Cases that pass through it together share a dropout mask.

{table(["Algorithm", "Hyperparameter", "`paper`", "`quick`, if different"], rows)}

A booster with `patience: 0` does not stop early, and grows exactly `rounds` trees.

## Optional hyperparameters

These are in no default space. A study can fix or search them under `space`, or give them under `params`.

{table(["Algorithm", "Hyperparameter", "Default", "Meaning"], OPTIONAL_HYPERPARAMETERS)}

## Variants

`variant` chooses another form of an algorithm, with a search space of its own.

- `mlp` with `variant: scikit-learn` is that library's `MLPClassifier`. It holds out a tenth of its training cases, and
  stops when its accuracy on them has not risen for `patience` epochs. `hidden_layers` gives the layers' widths, and
  `alpha` is the L2 penalty.
- `tft` with `variant: reduced` passes its inputs through a sigmoid gate, a linear map, an LSTM, and one self-attention
  with a residual connection and a layer norm. It predicts from the last hour. It also has the hyperparameters of all
  networks.

{table(["Algorithm and variant", "Hyperparameter", "`paper`", "`quick`, if different"], variant_rows())}
"""


def bullets(sentences):
    return "\n".join(textwrap.fill(f"- {sentence}", 125, subsequent_indent="  ") for sentence in sentences)


def published_scores(design):
    rows = []
    for name, by_design in (published.ALGORITHMS | published.REFERENCE_SCORES).items():
        rows.append([f"`{name}`", *("" if math.isnan(score) else f"{score:.4f}" for score in by_design[design])])
    return table(["Algorithm", "Validation AUPRC", "Test AUPRC", "SD of its seeds", "Test AUROC"], rows)


def published_study():
    splits = [(row.design, row.split, f"{row.cases:,}", f"{row.positives:,}") for row in published.SPLITS]
    return f"""{NOTE}
# The published study

rankshift implements "{published.TITLE}".
Its author's notebook and result tables are at <https://{published.REPOSITORY}>.
The figures on this page are the study's own. rankshift has not been run on its data, and has not reproduced them.
[Running on MIMIC-IV](mimic-iv.md#repeating-the-published-study) says how to set your figures beside them.

## What it found

The best test AUPRC is XGBoost's under the random design, and LightGBM's under the temporal design. An algorithm has
to be picked before it is tested, however, and **on validation data LightGBM is first under both designs**.

Under the random design:

{published_scores("random")}

Under the temporal design:

{published_scores("temporal")}

The cohort has {published.STAYS:,} stays and {published.DEATHS:,} deaths. The temporal splits are the three eras.

{table(["Design", "Split", "Stays", "Deaths"], splits)}

The report follows the study's tables, and so corrects or qualifies four of its statements:

{bullets(published.CORRECTIONS)}

## What still differs

These hold even for a study file as `rankshift init --replicate` writes it.

{bullets(published.DIFFERENCES)}

## What we inferred

The study does not state these choices, so they are our guesses.

{bullets(published.INFERENCES)}
"""


PAGES = {"predictors.md": predictors, "published-study.md": published_study, "search-spaces.md": search_spaces}

if __name__ == "__main__":
    for page, write in PAGES.items():
        Path(__file__).with_name(page).write_text(write())
