"""What a researcher would write for `small_study`: two algorithms, two designs, two trials, two seeds."""

import sys

import optuna
import pandas as pd
from lightgbm import LGBMClassifier, early_stopping
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def logistic(trial, seed, train, validation):
    model = LogisticRegression(C=trial.suggest_float("C", 1e-3, 10, log=True), random_state=seed)
    return make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), model).fit(*train)


def lightgbm(trial, seed, train, validation):
    model = LGBMClassifier(
        n_estimators=600,
        learning_rate=trial.suggest_float("learning_rate", 0.03, 0.2, log=True),
        num_leaves=trial.suggest_int("num_leaves", 4, 48, log=True),
        colsample_bytree=trial.suggest_float("colsample_bytree", 0.2, 1),
        random_state=seed,
        verbosity=-1,
    )
    return model.fit(*train, eval_set=[validation], callbacks=[early_stopping(30, verbose=False)])


def score(model, part):
    return average_precision_score(part[1], model.predict_proba(part[0])[:, 1])


def tune_and_fit(fit, train, validation, test):
    search = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    search.optimize(lambda trial: score(fit(trial, 1000, train, validation), validation), n_trials=2)
    return [score(fit(search.best_trial, seed, train, validation), test) for seed in range(2)]


def main(path):
    cases = pd.read_csv(path)
    early, held_out = train_test_split(cases, test_size=0.3, random_state=0)
    designs = {
        "random": (early, *train_test_split(held_out, test_size=2 / 3, random_state=0)),
        "temporal": [cases[cases["year"].between(*years)] for years in ((2011, 2016), (2017, 2018), (2019, 2020))],
    }
    for design, splits in designs.items():
        parts = [(split.filter(like="x_"), split["died"]) for split in splits]
        for fit in (logistic, lightgbm):
            print(design, fit.__name__, tune_and_fit(fit, *parts))


if __name__ == "__main__":
    main(sys.argv[1])
