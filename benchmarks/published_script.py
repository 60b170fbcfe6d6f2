"""The published protocol as a researcher would write it, on stock libraries and with the published hyperparameters.

It uses nothing of rankshift. The study's extraction queries are not published, so the script starts from a folder for
each design, which holds `cases.parquet` (split and outcome), `summary.parquet` and `hourly.npz`. Each fit has one
thread and the fits run side by side, which is the best use that the script could make of the cores.

    python benchmarks/published_script.py FOLDER --seeds 5
"""

import argparse
import copy
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import torch
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from scipy.stats import kendalltau
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits
from torch import nn
from xgboost import XGBClassifier

DESIGNS = ("random", "temporal")
SPLITS = ("train", "validation", "test")

# Each hyperparameter has its value under the random design, and then under the temporal design.
PUBLISHED = {
    "ft_transformer": {"width": (128, 32), "blocks": (1, 1), "dropout": (0.085, 0.332), "rate": (0.000833, 0.00369)},
    "random_forest": {
        "n_estimators": (300, 800),
        "max_depth": (18, 11),
        "min_samples_leaf": (13, 25),
        "max_features": (0.516, 0.101),
    },
    "logistic_regression": {"C": (3.74, 0.014), "l1_ratio": (0.392, 0.262)},
    "catboost": {
        "iterations": (400, 800),
        "depth": (7, 9),
        "learning_rate": (0.0435, 0.0673),
        "l2_leaf_reg": (2.69, 5.56),
    },
    "tft": {"width": (64, 64), "heads": (2, 2), "dropout": (0.26, 0.062), "rate": (0.000146, 0.000126)},
    "gru_d": {"width": (64, 128), "dropout": (0.425, 0.031), "rate": (0.00182, 0.00134)},
    "lstm": {"width": (128, 128), "dropout": (0.241, 0.343), "rate": (0.000349, 0.00167)},
    "lightgbm": {
        "n_estimators": (350, 700),
        "num_leaves": (104, 106),
        "learning_rate": (0.184, 0.0142),
        "min_child_samples": (86, 85),
        "colsample_bytree": (0.583, 0.778),
        "reg_lambda": (0.0081, 0.875),
    },
    "xgboost": {
        "n_estimators": (650, 550),
        "max_depth": (5, 9),
        "learning_rate": (0.0301, 0.0465),
        "subsample": (0.62, 0.674),
        "colsample_bytree": (0.569, 0.487),
        "min_child_weight": (12, 19),
        "reg_lambda": (0.126, 0.0504),
        "reg_alpha": (0.879, 2.24),
    },
    "mlp": {
        "hidden_layer_sizes": ((256,), (256, 128)),
        "alpha": (0.00234, 0.0129),
        "learning_rate_init": (0.000124, 0.000574),
    },
}


class FTTransformer(nn.Module):
    def __init__(self, n_columns, width, blocks, dropout):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(n_columns, width) * 0.02)
        self.bias = nn.Parameter(torch.zeros(n_columns, width))
        self.class_token = nn.Parameter(torch.zeros(1, 1, width))
        block = nn.TransformerEncoderLayer(width, 8, 2 * width, dropout, batch_first=True)
        self.encoder = nn.TransformerEncoder(block, blocks)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 1))

    def forward(self, columns):
        tokens = columns[..., None] * self.weight + self.bias
        tokens = torch.cat([self.class_token.expand(len(columns), -1, -1), tokens], 1)
        return self.head(self.encoder(tokens)[:, 0])


class LSTM(nn.Module):
    def __init__(self, n_signals, width, dropout):
        super().__init__()
        self.lstm = nn.LSTM(n_signals, width, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, 1))

    def forward(self, values):
        states, _ = self.lstm(values)
        return self.head(states[:, -1])


class GRUD(nn.Module):
    def __init__(self, n_signals, width, dropout):
        super().__init__()
        self.input_decay = nn.Linear(n_signals, n_signals)
        self.state_decay = nn.Linear(n_signals, width)
        self.cell = nn.GRUCell(2 * n_signals, width)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, 1))

    def forward(self, values, mask, gaps):
        state = values.new_zeros(len(values), self.cell.hidden_size)
        for hour in range(values.shape[1]):
            # The values are standardised, so a stale one decays towards 0, which is the training mean.
            decayed = torch.exp(-self.input_decay(gaps[:, hour]).relu()) * values[:, hour]
            imputed = mask[:, hour] * values[:, hour] + (1 - mask[:, hour]) * decayed
            state = torch.exp(-self.state_decay(gaps[:, hour]).relu()) * state
            state = self.cell(torch.cat([imputed, mask[:, hour]], 1), state)
        return self.head(state)


class ReducedTFT(nn.Module):
    def __init__(self, n_signals, width, heads, dropout):
        super().__init__()
        self.gate = nn.Linear(n_signals, n_signals)
        self.projection = nn.Linear(n_signals, width)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.attention = nn.MultiheadAttention(width, heads, dropout, batch_first=True)
        self.norm = nn.LayerNorm(width)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, 1))

    def forward(self, values):
        states, _ = self.lstm(self.projection(values * self.gate(values).sigmoid()))
        attended, _ = self.attention(states, states, states, need_weights=False)
        return self.head(self.norm(states + attended)[:, -1])


NETWORKS = {
    "ft_transformer": (FTTransformer, ["columns"]),
    "lstm": (LSTM, ["values"]),
    "gru_d": (GRUD, ["values", "mask", "gaps"]),
    "tft": (ReducedTFT, ["values"]),
}


def read_design(folder):
    """Return the arrays of each split, preprocessed with what the training cases show."""
    cases = pd.read_parquet(folder / "cases.parquet")
    table = pd.read_parquet(folder / "summary.parquet")
    is_training = (cases["split"] == "train").to_numpy()
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    transformer = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=categories, sparse_threshold=0
    )
    columns = transformer.fit(table[is_training]).transform(table)

    hourly = np.load(folder / "hourly.npz")["hourly"]
    values = (hourly - np.nanmean(hourly[is_training], (0, 1))) / np.nanstd(hourly[is_training], (0, 1))
    mask = ~np.isnan(values)
    gaps = np.zeros_like(values)
    for hour in range(1, values.shape[1]):
        values[:, hour] = np.where(mask[:, hour], values[:, hour], values[:, hour - 1])
        gaps[:, hour] = 1 + np.where(mask[:, hour - 1], 0, gaps[:, hour - 1])
    arrays = {
        "columns": columns,
        "values": np.nan_to_num(values),
        "mask": mask,
        "gaps": gaps / values.shape[1],
        "outcome": cases["outcome"].to_numpy(),
    }
    return {
        split: {name: array[(cases["split"] == split).to_numpy()].astype(np.float32) for name, array in arrays.items()}
        for split in SPLITS
    }


def classifier(algorithm, params, seed, positive_weight):
    if algorithm == "logistic_regression":
        # The study does not give its tolerance. This one is ten times as loose as the default, and so the faster.
        return LogisticRegression(
            **params, solver="saga", tol=1e-3, max_iter=2000, class_weight="balanced", random_state=seed
        )
    if algorithm == "random_forest":
        return RandomForestClassifier(**params, class_weight="balanced", random_state=seed)
    if algorithm == "xgboost":
        return XGBClassifier(**params, scale_pos_weight=positive_weight, n_jobs=1, random_state=seed)
    if algorithm == "lightgbm":
        return LGBMClassifier(**params, class_weight="balanced", n_jobs=1, verbosity=-1, random_state=seed)
    if algorithm == "catboost":
        quiet = {"verbose": False, "allow_writing_files": False}
        return CatBoostClassifier(**params, **quiet, auto_class_weights="Balanced", thread_count=1, random_seed=seed)
    return MLPClassifier(**params, early_stopping=True, n_iter_no_change=15, max_iter=300, random_state=seed)


@torch.no_grad()
def network_risks(network, tensors):
    network.eval()
    batches = zip(*(tensor.split(256) for tensor in tensors), strict=True)
    return torch.cat([network(*batch) for batch in batches]).squeeze(1).sigmoid().numpy()


def fit_network(algorithm, params, seed, positive_weight, data):
    """Train with AdamW until the validation AUPRC has not risen for 8 epochs, and return the test risks."""
    torch.manual_seed(seed)
    architecture, input_names = NETWORKS[algorithm]
    inputs = {split: [torch.tensor(data[split][name]) for name in input_names] for split in SPLITS}
    outcome = torch.tensor(data["train"]["outcome"])
    sizes = {name: value for name, value in params.items() if name != "rate"}
    network = architecture(inputs["train"][0].shape[-1], **sizes)
    optimiser = torch.optim.AdamW(network.parameters(), params["rate"], weight_decay=1e-4)
    loss = nn.BCEWithLogitsLoss(pos_weight=torch.tensor(positive_weight))
    best_auprc = 0
    for epoch in range(60):
        network.train()
        for rows in torch.randperm(len(outcome)).split(256):
            optimiser.zero_grad()
            loss(network(*(tensor[rows] for tensor in inputs["train"])).squeeze(1), outcome[rows]).backward()
            optimiser.step()
        auprc = average_precision_score(data["validation"]["outcome"], network_risks(network, inputs["validation"]))
        if auprc > best_auprc:
            best_auprc = auprc
            best_epoch = epoch
            best_state = copy.deepcopy(network.state_dict())
        elif epoch - best_epoch >= 8:
            break
    network.load_state_dict(best_state)
    return network_risks(network, inputs["test"])


def fit(algorithm, design, seed, data):
    """Fit one model on one thread, and return its test risks with the CPU seconds that it took."""
    params = {name: values[DESIGNS.index(design)] for name, values in PUBLISHED[algorithm].items()}
    train = data["train"]
    positive_weight = float(1 / train["outcome"].mean() - 1)
    torch.set_num_threads(1)
    started = time.process_time()
    with threadpool_limits(1):
        if algorithm in NETWORKS:
            risks = fit_network(algorithm, params, seed, positive_weight, data)
        else:
            model = classifier(algorithm, params, seed, positive_weight).fit(train["columns"], train["outcome"])
            risks = model.predict_proba(data["test"]["columns"])[:, 1]
    return {"algorithm": algorithm, "design": design, "risks": risks, "seconds": time.process_time() - started}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--algorithms", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    asked = parser.parse_args()
    data = {design: read_design(asked.folder / design) for design in DESIGNS}
    fits = joblib.Parallel(n_jobs=-1, batch_size=1)(
        joblib.delayed(fit)(algorithm, design, seed, data[design])
        for algorithm in asked.algorithms
        for design in DESIGNS
        for seed in range(asked.seeds)
    )
    rows = []
    for (algorithm, design), seeds in pd.DataFrame(fits).groupby(["algorithm", "design"]):
        outcome = data[design]["test"]["outcome"]
        mean_risk = np.mean(list(seeds["risks"]), 0)
        rows.append(
            {
                "algorithm": algorithm,
                "design": design,
                "auprc": average_precision_score(outcome, mean_risk),
                "auroc": roc_auc_score(outcome, mean_risk),
                "seconds": seeds["seconds"].sum(),
            }
        )
    scores = pd.DataFrame(rows)
    scores.to_csv(asked.folder / "scores.csv", index=False)
    auprc = scores.pivot(index="algorithm", columns="design", values="auprc")
    print(auprc.round(4), f"Kendall's tau-b: {kendalltau(auprc['random'], auprc['temporal']).statistic:.3f}", sep="\n")


if __name__ == "__main__":
    main()
