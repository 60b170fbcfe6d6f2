"""Writes the three pages of the manual whose tables come from rankshift's code. Run `python docs/generate.py`.

A test fails if a page in docs/ differs from the text that this script would write.
"""

import math
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

from rankshift_assets.learners.boosters import BOOSTER_BINS, Booster
from rankshift_assets.learners.catalogue import BUILT_IN, OPTIONAL, VARIANTS
from rankshift_assets.learners.forest.splits import FOREST_BINS
from rankshift_assets.learners.interface import Learner
from rankshift_assets.learners.neural import Network
from rankshift_assets.sources.interface import Signal
from rankshift_assets.sources.mimic import codes, items, published
from rankshift_assets.sources.mimic.cohort import RULES
from rankshift_assets.sources.mimic.conditions import INCLUDE_COLUMNS
from rankshift_assets.sources.mimic.outcomes import LONG_STAY_DAYS, OUTCOMES, in_words
from rankshift_assets.sources.mimic.window import STATIC_PREDICTORS
from rankshift_assets.sources.summary import predictor_names
from rankshift_assets.training.tuning import describe

NOTE = "<!-- Written by docs/generate.py. -->"
LINE_LENGTH = 125
DEFAULT_MIN_STAY_HOURS = 30


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a table in Markdown."""
    separator = ["---"] * len(header)
    lines = []
    for row in [header, separator, *rows]:
        cells = " | ".join(str(cell) for cell in row)
        lines.append(f"| {cells} |")
    return "\n".join(lines)


def bullets(paragraphs: Iterable[str]) -> str:
    """Return a bulleted list in Markdown, with its lines wrapped."""
    return "\n".join(textwrap.fill(f"- {text}", LINE_LENGTH, subsequent_indent="  ") for text in paragraphs)


# predictors.md

RULE_MEANINGS = {
    "is_first": "The stay is the patient's first ICU stay. If that stay fails a later rule, the patient is left out.",
    "is_recorded": "The patient is in `patients`, and the admission has a `hospital_expire_flag` of 0 or 1.",
    "has_times": "The start and end times of both the hospital admission and the ICU stay are recorded.",
    "times_in_order": "Neither the hospital admission nor the ICU stay ends before it starts.",
    "alive_on_arrival": "No time of death, death flag or `dod` says that the patient died before the ICU stay.",
    "is_adult": "The patient was at least 18 years old in the year of the stay.",
    "long_enough": "The ICU stay lasted at least `min_stay_hours` hours.",
    "still_there": "The patient had neither died nor left the hospital by hour `min_stay_hours` of the ICU stay.",
    "in_anchor_year": "The stay began in the patient's anchor year. `era_rule: interval` skips this rule.",
    "in_one_era": "All three calendar years in which the stay may lie belong to the same era of the study.",
}
"""An explanation of each built-in inclusion rule for ICU stays, by the rule's key in `RULES`."""

STATIC_PREDICTOR_MEANINGS = {
    "age": "`age` is the patient's age in years at the stay. MIMIC-IV records every age over 89 as 91.",
    "sex": "The value is 1 for a male patient and 0 for a female patient.",
    "weight": "`weight` is the admission weight in kilograms, or else the first daily weight in the window.",
    "planned_admission": "The value is 1 for an elective admission or a same-day surgical admission.",
    "through_emergency": "The value is 1 if the patient was registered in the emergency department.",
    "from_other_hospital": "The value is 1 if the patient was transferred from another hospital.",
    "surgical_service": "The value is 1 if the admission's first hospital service was surgical or orthopaedic.",
    "hours_before_icu": "`hours_before_icu` counts the hours from hospital admission to ICU admission.",
}
"""An explanation of each predictor that has one value for each ICU stay, by the predictor's name."""


def rules_table() -> str:
    rows = []
    for number, (key, label) in enumerate(RULES.items(), start=1):
        rows.append([number, label.format(hours=DEFAULT_MIN_STAY_HOURS), RULE_MEANINGS[key]])
    return table(["Order", "The rule's label in the results", "What a stay must meet"], rows)


def outcomes_table() -> str:
    rows = []
    for name in OUTCOMES:
        outcome = in_words(name, LONG_STAY_DAYS)
        labels = [f'"{label}"' for label in outcome.rules.values()]
        rows.append([f"`{name}`", f"The outcome is {outcome.meaning}.", ", ".join(labels) or "none"])
    return table(["`outcome`", "Definition", "Labels of the outcome's own rules"], rows)


def plausible_range(scale: items.Scale) -> str:
    """Return a range of plausible values in words, such as "1 to 15" or "above 0 and below 300"."""
    if scale.ends == "[]":
        return f"{scale.low:g} to {scale.high:g}"
    lower = "at least" if scale.ends.startswith("[") else "above"
    upper = "at most" if scale.ends.endswith("]") else "below"
    return f"{lower} {scale.low:g} and {upper} {scale.high:g}"


def signal_row(signal: Signal) -> list[str]:
    """Return a signal's name, item ids, unit and plausible values, and whether the sequence models read the signal."""
    is_hourly = "yes" if signal.hourly else "no"
    item = items.BY_NAME.get(signal.name)
    if item is None:
        return [f"`{signal.name}`", "computed from the three parts", "points", "", is_hourly]
    ranges = []
    for scale in item.scales:
        if scale.factor == 1:
            ranges.append(plausible_range(scale))
        else:
            # The temperature is the only signal that is charted in a second unit.
            ranges.append(f"{plausible_range(scale)} in Fahrenheit")
    itemids = ", ".join(str(itemid) for itemid in item.itemids)
    return [f"`{signal.name}`", itemids, item.unit, ", or ".join(ranges), is_hourly]


def signals_table(signals: list[Signal]) -> str:
    header = ["Signal", "Item ids", "Unit", "Plausible values", "Read by the sequence models"]
    return table(header, [signal_row(signal) for signal in signals])


def diagnosis_codes_table(heading: str, codes_by_name: dict[str, tuple[str, str]]) -> str:
    """Return a table of diseases with their ICD-9 and ICD-10 codes. `heading` is the title of the first column."""
    rows = [[f"`{name}`", icd_9, icd_10] for name, (icd_9, icd_10) in codes_by_name.items()]
    return table([heading, "ICD-9", "ICD-10"], rows)


def predictors() -> str:
    """Return the text of predictors.md, which lists the inclusion rules and the predictors of a MIMIC-IV study."""
    lab_names = {lab.name for lab in items.LABS}
    lab_signals = [signal for signal in items.SIGNALS if signal.name in lab_names]
    charted_signals = [signal for signal in items.SIGNALS if signal.name not in lab_names]
    n_static = len(STATIC_PREDICTORS)
    n_comorbidities = len(codes.CHARLSON)
    n_summaries = sum(len(predictor_names(signal)) for signal in items.SIGNALS)
    n_predictors = n_static + n_comorbidities + n_summaries
    n_hourly = len([signal for signal in items.SIGNALS if signal.hourly])
    column_rows = [[f"`{name}`", meaning] for name, meaning in INCLUDE_COLUMNS.items()]
    static_rows = [[f"`{name}`", STATIC_PREDICTOR_MEANINGS[name]] for name in STATIC_PREDICTORS]
    return f"""{NOTE}
# MIMIC-IV's cohort and predictors

This page lists the inclusion rules and the predictors of a [study of MIMIC-IV](mimic-iv.md). Use it when you describe
your study in a paper, or when you need a column's name for [a condition of your own](mimic-studies.md#conditions).

To see the cohort and the predictors of your own study without training any model, run:

```sh
rankshift run mimic.yaml --until features
```

The command prints how many stays are left after each rule, and how many predictors the study has.

## Cohort

rankshift starts from all ICU stays, and applies three groups of rules in turn. The common rules come first, then any
conditions that your study lists under `include`, and last the rules of the study's outcome.

In the results, `attrition.csv` counts the stays that are left after each rule. `exclusions.parquet` lists each excluded
stay with the first rule that the stay failed.

### The common rules

{rules_table()}

The {DEFAULT_MIN_STAY_HOURS} hours in these rules are the default of the key `min_stay_hours`.
If the observation window (`window_hours`) is longer than `min_stay_hours`, the rules use the window's length instead.

### How stays are dated

MIMIC-IV shifts all dates to protect its patients. Each patient has one shifted year, called the *anchor year*, for
which MIMIC-IV gives a true range of three years, such as 2011-2013. rankshift uses that range to place a stay in the
training, validation or test era.

By default (`era_rule: anchor-year`), only stays that began in the patient's anchor year are kept. With
`era_rule: interval`, a stay from another year is kept too, if its three possible years all belong to one era.

### Columns for your own conditions

A condition under `include` can use the columns in this table. A condition can also use the predictors below, the
scores `sofa`, `sofa_without_drugs` and `saps_ii`, and [your own columns](mimic-columns.md).

{table(["Column", "Meaning"], column_rows)}

### The outcomes' rules

Most outcomes exclude some further stays. [Outcomes](mimic-studies.md#outcomes) explains which stays, and why.

{outcomes_table()}

## Predictors

The default study has {n_predictors} predictors:

- {n_static} static predictors, such as age, which have one value for each stay.
- {n_comorbidities} [comorbidities](#comorbidities), each of which is 1 or 0.
- {n_summaries} summaries of signals. A *signal* is measured repeatedly, such as the heart rate or a laboratory test.

A summary covers the observation window, which is by default the first 24 hours of the ICU stay. A summary is named
`<signal>_<statistic>`. For example, `lactate_max` is the highest lactate in the window.

The sequence models (the LSTM, GRU-D and TFT) do not use the summaries. They read {n_hourly} of the signals
hour by hour, together with the static predictors and the comorbidities.

A study file from [`rankshift init --replicate`](mimic-iv.md#repeating-the-published-study) differs from this page:

- The study adds seven categorical predictors, such as race and the type of admission.
- The sequence models read `anion_gap` in place of `gcs_total`, and get no static predictors or comorbidities.
- The models are compared with a modified SOFA and SAPS-II, which count only some of the usual components.

### Static predictors

{table(["Predictor", "Meaning"], static_rows)}

### Charted signals

Each charted signal gives five predictors, with the statistics `first`, `last`, `min`, `max` and `mean`. A value outside
the plausible values is treated as missing, and rankshift counts such values.

{signals_table(charted_signals)}

A temperature's value decides its unit. For example, 98.6 is read as Fahrenheit, and is converted to 37 degrees Celsius.

The three `gcs_` parts are the eye, verbal and motor scores of the Glasgow Coma Scale. MIMIC-IV charts the verbal score
of an intubated patient as `{items.INTUBATED_VERBAL}`. rankshift sets `gcs_verbal` to 0 for such a reading, although 0
is outside the plausible values above.

### Laboratory tests

Each laboratory test gives four predictors with the statistics `first`, `last`, `min` and `max`. A fifth predictor, such
as `lactate_ordered`, is 1 if the observation window has any row for the test, even a row without a number. A value
outside the plausible values is treated as missing, and rankshift counts such values.

{signals_table(lab_signals)}

### Results that are recorded as a bound

Some rows have no number in `valuenum`, and give only a bound as text. rankshift then uses the bound as the value. For
example, `<0.01` is read as 0.01, and `GREATER THAN 20 NG/ML.` is read as 20.

rankshift looks for the bound in the column `value` and, for a laboratory test, also in the column `comments`. The bound
must be the text's whole first sentence, so advice such as `>60 suggests ...` is not mistaken for a result. rankshift
counts the rows that it reads in this way, and never stores the text of a comment.

## Comorbidities

The comorbidities are the conditions of the Charlson index, with the diagnosis codes of Quan et al. (2005). A patient
has a condition if one of the patient's diagnosis codes begins with a code in this table. By default, only the diagnoses
of [earlier admissions](mimic-iv.md#what-the-predictors-may-know) are used.

{diagnosis_codes_table("Predictor", codes.CHARLSON)}

## Inputs of the reference scores

The report compares the models with two existing severity scores, SOFA and SAPS-II, which it calls reference scores.
The inputs in this section are used only for those scores, and are not predictors.

SAPS-II gives points for three chronic diseases, which rankshift finds by these diagnosis codes:

{diagnosis_codes_table("Disease", codes.SAPS_DISEASES)}

SOFA gives points for the infusion rates of four vasoactive drugs. rankshift converts each rate to mcg/kg/min. If a rate
was not recorded per kilogram, the conversion uses the patient's weight from the same row of `inputevents`, provided
that the weight is {items.LIGHTEST} to {items.HEAVIEST} kg.

{table(["Drug", "Highest plausible rate (mcg/kg/min)"], items.HIGHEST_RATES.items())}

A rate that is labelled mg/kg/min, and is plausible only as mcg/kg/min, is read as mcg/kg/min. Any other infusion whose
rate is implausibly high or cannot be converted gets the fewest SOFA points that the drug can score.

[Running on MIMIC-IV](mimic-iv.md#sofa-and-saps-ii-beside-mimic-codes) lists how rankshift's two scores differ from the
widely used scores of mimic-code.
"""


# search-spaces.md

HYPERPARAMETER_MEANINGS = {
    "C": "A smaller value gives a stronger penalty on the coefficients.",
    "l1_ratio": "The value 0 gives a ridge penalty, 1 gives a lasso penalty, and a value in between mixes the two.",
    "n_estimators": "`n_estimators` is the number of trees.",
    "min_samples_leaf": "A leaf must hold at least this many distinct training cases.",
    "max_features": "Each split is chosen from this share of the columns.",
    "max_samples": "Each tree's bootstrap sample is this share of the size of the training set.",
    "learning_rate": "`learning_rate` is the size of each training step.",
    "rounds": "A model has at most this many trees.",
    "patience": "Training stops after this many rounds or epochs without a better score on held-out cases.",
    "max_depth": "A tree has at most this depth.",
    "min_child_weight": "A leaf needs at least this sum of the loss's second derivatives.",
    "subsample": "Each tree sees this share of the training cases.",
    "colsample_bytree": "Each tree sees this share of the columns.",
    "reg_lambda": "`reg_lambda` is the L2 penalty on the values of the leaves.",
    "num_leaves": "A tree has at most this many leaves.",
    "min_data_in_leaf": "A leaf must hold at least this many training cases.",
    "bagging_fraction": "Each tree sees this share of the training cases.",
    "feature_fraction": "Each tree sees this share of the columns.",
    "lambda_l2": "`lambda_l2` is the L2 penalty on the values of the leaves.",
    "depth": "`depth` is the depth of each tree.",
    "l2_leaf_reg": "`l2_leaf_reg` is the L2 penalty on the values of the leaves.",
    "random_strength": "A larger value adds more random noise to the scores by which splits are chosen.",
    "rsm": "Each split is chosen from this share of the columns.",
    "weight_decay": "A larger value shrinks the network's weights more strongly.",
    "dropout": "This share of the units is dropped at random during training.",
    "batch_size": "A training step uses at most this many cases.",
    "epochs": "Training makes at most this many passes over the training cases.",
    "n_layers": "`n_layers` is the number of hidden layers.",
    "d_hidden": "`d_hidden` is the width of a hidden layer or hidden state.",
    "n_blocks": "`n_blocks` is the number of blocks, which sets the network's depth.",
    "d_token": "`d_token` is the width of each predictor's token.",
    "n_heads": "`n_heads` is the number of attention heads.",
    "attention_dropout": "This share of the attention weights is dropped at random during training.",
    "compressed_keys": "Compressed attention uses this many keys and values. The value 0 turns compression off.",
    "k": "`k` is the number of perceptrons in the ensemble.",
    "d_block": "`d_block` is the width of each block.",
    "hidden_layers": "`hidden_layers` gives the widths of the layers. For example, `128x64` means two layers.",
    "alpha": "`alpha` is the L2 penalty on the weights.",
}
"""An explanation of each hyperparameter that is in a default search space, by the hyperparameter's name."""

OPTIONAL_HYPERPARAMETERS = [
    ("`random_forest`", "`max_depth`", "`null`", "A tree has at most this depth. The value `null` sets no limit."),
    ("`random_forest`", "`criterion`", "`log_loss`", "Trees split by entropy (`log_loss`) or Gini impurity (`gini`)."),
    ("`xgboost`", "`reg_alpha`", "0", "`reg_alpha` is the L1 penalty on the values of the leaves."),
    ("All networks", "`stop_on`", "`log_loss`", "The best epoch is chosen by the validation `log_loss` or `auprc`."),
    (
        "All networks",
        "`decay_on`",
        "`matrices`",
        "With `matrices`, weight decay applies only to the layers' weight matrices. With `all`, weight decay also"
        " applies to biases, normalisation layers and tokens.",
    ),
    ("All networks", "`clip_gradients`", "`true`", "With `true`, each gradient is scaled down to a norm of at most 1."),
    ("`ft_transformer`", "`feed_forward_factor`", "4/3", "The feed-forward width is `d_token` times this factor."),
    (
        "`ft_transformer`",
        "`one_hot_tokens`",
        "`false`",
        "With `false`, a categorical predictor has one token. With `true`, each of its categories has a token.",
    ),
    ("`lstm`, reduced `tft`", "`mask`", "`true`", "With `false`, the network is not told which values were measured."),
    (
        "`lstm`, `gru_d`, reduced `tft`",
        "`head`",
        "`hidden`",
        "With `hidden`, the output network has one hidden layer. With `linear`, the output network is a linear map.",
    ),
]
"""The algorithms, name, default and meaning of each hyperparameter that is in no default search space."""


def search_ranges(learner: type[Learner]) -> dict[str, tuple[str, str]]:
    """Return each hyperparameter's values in words: first under the `paper` budget, then under the `quick` budget."""
    paper = describe(learner.space(quick=False))
    quick = describe(learner.space(quick=True))
    return {name: (paper[name], quick[name]) for name in paper}


def space_table(learner: type[Learner]) -> str:
    """Return the table of an algorithm's search space.

    The table leaves out the rows that the algorithm shares with all boosted trees or with all networks.
    """
    shared_ranges = {}
    for family in (Booster, Network):
        if issubclass(learner, family) and learner is not family:
            shared_ranges = search_ranges(family)
    rows = []
    for name, (paper, quick) in search_ranges(learner).items():
        if (paper, quick) != shared_ranges.get(name):
            rows.append([f"`{name}`", paper, quick, HYPERPARAMETER_MEANINGS[name]])
    return table(["Hyperparameter", "Values under `paper`", "Values under `quick`", "Meaning"], rows)


def search_spaces() -> str:
    """Return the text of search-spaces.md, which gives each algorithm's implementation and search space."""
    tables = {name: space_table(learner) for name, learner in (BUILT_IN | OPTIONAL).items()}
    page = f"""{NOTE}
# Algorithms and search spaces

This page says how rankshift implements each algorithm, where the implementation departs from the usual library or the
original paper, and which hyperparameters are tuned. Use it when you write a paper's methods, or when you want to change
a search. An algorithm's *search space* is the set of hyperparameter values that the search may try.

## Changing a search space

To change a row of any table on this page, add `space` to the algorithm's entry in the
[study file](study-file.md#algorithms). This example searches a narrower range for LightGBM's number of leaves, and
fixes its learning rate:

```yaml
algorithms:
  - logistic_regression
  - name: lightgbm
    space:
      num_leaves: {{low: 8, high: 64, log: true}}
      learning_rate: 0.05
```

LightGBM's other hyperparameters keep the ranges on this page. To skip the search altogether,
[give the hyperparameters under `params`](study-file.md#given-hyperparameters).

## How to read the tables

A *trial* trains one model with one set of hyperparameters, and scores the model on the validation cases. The first
trial uses rankshift's default values. Optuna draws the next nine trials at random. Optuna's TPE sampler chooses any
further trials from the scores of the earlier trials.

The study's [budget](study-file.md#budget) sets the number of trials, and chooses between two search spaces. The `paper`
budget is for results that you will publish. The `quick` budget is for a first look, and has smaller models.

| A table entry such as | Means |
| --- | --- |
| 256 | The hyperparameter is fixed at this value. |
| 64, 32, 128 | The search chooses among these values, and the first trial uses the first value. |
| 0.5 to 1 | The search chooses a value in this range. |
| 0.001 to 10 (log) | The search chooses a value in this range, on a logarithmic scale. |

All algorithms get their inputs from [the same preprocessing](methods.md#training). [Performance](performance.md) gives
the measured training times.

## Logistic regression

`logistic_regression` is a logistic regression with an elastic-net penalty. rankshift fits the model with its own
proximal Newton solver, which minimises the same objective as scikit-learn's `LogisticRegression`. The hyperparameters
mean what they mean in scikit-learn.

The solver always runs to convergence, and uses no random numbers. All seeds therefore give the same risks on the same
split. rankshift's tests check that the risks are within 0.000001 of the risks of a fully converged scikit-learn model.

{tables["logistic_regression"]}

## Tree models

The random forest and the three boosted-tree algorithms have two things in common:

- **Rare values are pooled before the trees are grown.** A value that fewer than 10 patients have is replaced by a value
  that stands for a group of at least 10 patients. No tree then stores a single patient's value.
- **Each predictor's values are grouped into bins.** A tree can split only between two bins, which makes training
  faster. The bins are narrowest at the predictor's extremes, and a bin is cut in two wherever the risk of the training
  cases changes sharply within it. A rare, extreme lactate that nearly always ends in death therefore gets a bin of its
  own. So does a very common value, such as the median that replaces missing values. Neighbouring values can still share
  a bin, so declare numeric codes, such as the numbers of wards, as categorical.

### Random forest

`random_forest` is rankshift's own implementation of scikit-learn's `RandomForestClassifier`, written in NumPy. Each
tree grows on a bootstrap sample, which is drawn in proportion to the cases' weights. Each split is the best split among
a random subset of the columns. A leaf predicts the share of its sampled cases that had the outcome.

The forest departs from scikit-learn's forest in three ways:

- A predictor is grouped into at most {FOREST_BINS} bins, whereas scikit-learn can split between any two values. A
  predictor with {FOREST_BINS} or fewer distinct values loses nothing.
- If all the columns that were drawn for a split are constant, rankshift draws the same number of columns again.
  scikit-learn draws further columns one at a time.
- The same seed gives different random draws in rankshift and in scikit-learn.

rankshift's tests check that both implementations grow the same tree when these three differences are removed.

{tables["random_forest"]}

### Boosted trees

`xgboost`, `lightgbm` and `catboost` are trained by the XGBoost, LightGBM and CatBoost libraries. rankshift departs from
the libraries' defaults in these ways:

- A predictor is grouped into at most {BOOSTER_BINS} bins, whereas the libraries' default is about 255 bins. No setting
  changes the number of bins, even in a study from `init --replicate`.
- The libraries' own handling of missing values and categories is not used. The boosted trees get the same imputed and
  one-hot encoded columns as the other algorithms.
- Training stops early when the log loss on the validation cases stops falling. To turn early stopping off, set
  `patience: 0`. The model then has exactly `rounds` trees.

The three algorithms share these hyperparameters:

{space_table(Booster)}

`xgboost` also has these hyperparameters:

{tables["xgboost"]}

`lightgbm` also has these hyperparameters:

{tables["lightgbm"]}

`catboost` also has these hyperparameters:

{tables["catboost"]}

## Neural networks

The networks are written in PyTorch, and share one training loop. The loop minimises the log loss with the AdamW
optimiser. Training stops early when the log loss on the validation cases stops falling, and the network keeps the
weights of its best epoch. A small training set gets smaller batches than `batch_size`, so that each epoch has enough
training steps.

All networks have these hyperparameters. If a network's own table below repeats a hyperparameter, that table applies.

{space_table(Network)}

### MLP

`mlp` is the multilayer perceptron of Gorishniy et al. (2021). Each hidden layer is a linear map followed by ReLU and
dropout. The paper embeds categorical predictors, whereas rankshift one-hot encodes them.

{tables["mlp"]}

### FT-Transformer

`ft_transformer` is the FT-Transformer of Gorishniy et al. (2021). The network turns each predictor into a vector,
called a token, and applies self-attention to the tokens. rankshift departs from the paper in these ways, mostly to make
training on a CPU faster:

- The models are much smaller than the paper's default of 3 blocks, 8 heads and tokens of width 192.
- Attention dropout is off by default.
- With many predictors, every block except the last compresses its attention's keys and values. With the default
  `compressed_keys`, the compression starts at 63 predictors. The paper compresses only for its widest data sets.
- The cases that pass through the network together share one dropout mask for the predictors' tokens.
- If a number is missing, a learnt vector is added to the number's token. The missing-value indicators therefore need no
  tokens of their own.

{tables["ft_transformer"]}

### LSTM

`lstm` is a standard LSTM (Hochreiter and Schmidhuber 1997). At each hour, the network reads each signal's latest value,
and whether the signal was measured in that hour. The last hidden state and the static predictors, such as age, then
pass through a small output network.

{tables["lstm"]}

### GRU-D

`gru_d` is the GRU-D of Che et al. (2018). It is a recurrent network whose inputs and hidden state decay with the time
since each signal was last measured. rankshift departs from the paper in these ways:

- The last hidden state and the static predictors pass through a small output network.
- The network has no batch normalisation and no recurrent dropout.
- The time since a measurement is expressed as a fraction of the observation window.

{tables["gru_d"]}

### TFT

`tft` is the Temporal Fusion Transformer of Lim et al. (2021). The paper's model forecasts a time series, and rankshift
adapts the model to predict one outcome. rankshift departs from the paper in these ways:

- The network has no decoder, no inputs from the future and no quantile outputs.
- Only the last hour is a query in the attention layer, and it attends to all the hours. A linear layer turns the result
  into the prediction.
- Each signal is embedded from its latest value and from whether it was measured in that hour.
- The small networks that transform each single variable have no dropout, which saves time.
- If a study has no static predictors, the network learns one static context vector for all cases.
- On a CPU, the dropout rate is rounded down to a multiple of 1/65,536.

{tables["tft"]}

### TabM

`tabm` is the TabM of Gorishniy, Kotelnikov and Babenko (2025), which is an ensemble of perceptrons that share most of
their weights. TabM runs only if a study [names it under `algorithms`](study-file.md#two-more-algorithms).

rankshift uses the plain model from the authors' `tabm` package, without embeddings of numeric predictors. All the
perceptrons train on the same batches. To save time, the models are smaller than the package's default of three blocks
of width 512.

{tables["tabm"]}

### Numerical precision

Some processors have fast instructions for the 16-bit number format bfloat16. Examples are AMD Zen 4 and later, and
recent Intel Xeons. On such a processor, rankshift automatically uses bfloat16 for the forward and backward passes of
training:

| Network | Use of bfloat16 |
| --- | --- |
| LSTM, GRU-D and reduced TFT | These networks always use bfloat16, although a narrow GRU-D uses it only in part. |
| FT-Transformer | The network uses bfloat16 only if it is large enough to become faster. |
| Full TFT | A large enough TFT uses bfloat16 for its matrix products and its LSTM. |
| MLP and TabM | These networks never use bfloat16. |

The weights, the optimiser, the loss, validation, prediction and exported models always use 32-bit numbers. On other
processors and on a GPU, all of the training uses 32-bit numbers. No setting changes the precision.

On one machine, the same seed always gives the same network. A machine with bfloat16 instructions and a machine without
them give different networks for the same seed.

## Optional hyperparameters

These hyperparameters are not in any default search space. You can fix or search them under `space`, or give them under
`params`. "All networks" means the PyTorch networks, and excludes scikit-learn's MLP.

{table(["Algorithm", "Hyperparameter", "Default", "Meaning"], OPTIONAL_HYPERPARAMETERS)}

## Variants

Two algorithms have a second form, which [the published study](published-study.md) used. Choose that form with the key
`variant`, as in `{{name: mlp, variant: scikit-learn}}`. A variant has its own search space.

### scikit-learn's MLP

`mlp` with `variant: scikit-learn` is scikit-learn's `MLPClassifier`, with that library's own early stopping. The model
holds out a tenth of its training cases, and stops when its accuracy on those cases has not risen for `patience` epochs.
For speed, rankshift trains the model with 32-bit numbers instead of the usual 64-bit numbers.

{space_table(VARIANTS["mlp"]["scikit-learn"])}

### The reduced TFT

`tft` with `variant: reduced` is much simpler than the full TFT, and has no variable selection networks or static
contexts. The hourly inputs pass through a sigmoid gate, a linear map and an LSTM. One self-attention layer follows,
with a residual connection and layer normalisation. The prediction is made from the last hour's output.

The reduced TFT has the hyperparameters of [all networks](#neural-networks), and these:

{space_table(VARIANTS["tft"]["reduced"])}

To add an algorithm that is not on this page, see [Your own models](own-models.md).
"""
    for name in tables:
        assert f"`{name}`" in page, f"search-spaces.md needs a section on {name}"
    return page


# published-study.md


def published_scores_table(design: str) -> str:
    """Return the table of the published study's scores under one design. A score that it does not give is blank."""
    rows = []
    for name, scores_by_design in (published.ALGORITHMS | published.REFERENCE_SCORES).items():
        cells = ["" if math.isnan(score) else f"{score:.4f}" for score in scores_by_design[design]]
        rows.append([f"`{name}`", *cells])
    header = ["Algorithm or score", "Validation AUPRC", "Test AUPRC", "SD of test AUPRC between seeds", "Test AUROC"]
    return table(header, rows)


def published_study() -> str:
    """Return the text of published-study.md, which gives the published results and how rankshift's protocol differs."""
    split_rows = [[row.design, row.split, f"{row.cases:,}", f"{row.positives:,}"] for row in published.SPLITS]
    citation = textwrap.fill(f'rankshift implements the study "{published.TITLE}".', LINE_LENGTH)
    return f"""{NOTE}
# The published study

{citation}
The author's notebook and result tables are at
<https://{published.REPOSITORY}>.

This page gives that study's results, and lists how rankshift's version of the protocol differs from the original. You
need the page when you [repeat the study](mimic-iv.md#repeating-the-published-study) and your figures differ from the
published figures.

**All figures on this page are the published study's own.** rankshift has not been run on the credentialed MIMIC-IV
database, and has not reproduced these figures.

## What it did

The study predicted death in hospital from the first 24 hours of an ICU stay, in MIMIC-IV {published.RELEASE}.
Its cohort had {published.STAYS:,} stays and {published.DEATHS:,} deaths.
The study ranked ten algorithms under two designs, and asked whether the two rankings agree:

- The *random design* splits the stays at random into training, validation and test sets.
- The *temporal design* trains on 2008-2016, validates on 2017-2019 and tests on 2020-2022.

{table(["Design", "Split", "Stays", "Deaths"], split_rows)}

## What it found

XGBoost had the best test AUPRC under the random design. LightGBM had the best test AUPRC under the temporal design.

In practice, however, an algorithm must be selected before it is tested, so the selection uses the validation set.
**LightGBM had the best validation AUPRC under both designs.** Both designs would therefore have selected LightGBM.

In the tables, each algorithm's scores are those of the average risk from five models with different random seeds. The
last two rows of each table are the severity scores SOFA and SAPS-II, each computed from only some of its components.

### Under the random design

{published_scores_table("random")}

### Under the temporal design

{published_scores_table("temporal")}

### Four statements that need care

rankshift's report takes the published figures from the study's result tables. The report corrects or qualifies four of
the study's statements:

{bullets(published.CORRECTIONS)}

## What still differs

`rankshift init --replicate` writes a study file that follows the published protocol as closely as rankshift can. Even
with that study file, these differences remain:

{bullets(published.DIFFERENCES)}

[Algorithms and search spaces](search-spaces.md) describes rankshift's implementation of each algorithm.

## What we inferred

The published study does not state the following choices. Each item is our guess at what the study did, and describes
what rankshift does under `--replicate`.

{bullets(published.INFERENCES)}

To run the protocol, with or without access to MIMIC-IV, follow [Running on MIMIC-IV](mimic-iv.md).
"""


PAGES = {"predictors.md": predictors, "published-study.md": published_study, "search-spaces.md": search_spaces}
"""The function that returns each generated page's text, by the page's file name."""

if __name__ == "__main__":
    for file_name, page_text in PAGES.items():
        Path(__file__).with_name(file_name).write_text(page_text())
