"""The methods paragraph that names the software behind a study, with its versions."""

from rankshift_assets.learners.catalogue import BUILT_IN, OPTIONAL
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.sentences import listed
from rankshift_assets.report.training_sentences import trained, tuned

NAMES = {
    "numpy": "NumPy",
    "scipy": "SciPy",
    "statsmodels": "statsmodels",
    "scikit-learn": "scikit-learn",
    "xgboost": "XGBoost",
    "xgboost-cpu": "XGBoost",
    "lightgbm": "LightGBM",
    "catboost": "CatBoost",
    "torch": "PyTorch",
    "tabm": "TabM",
    "optuna": "Optuna",
}
"""How a paper names each library, by the name of its package, in the order in which they are listed."""
ALWAYS_USED = ("numpy", "scipy")


def software(results: StudyResults) -> list[str]:
    """Return the sentences that name rankshift, Python and the libraries that the study's algorithms were built on."""
    packages = set(ALWAYS_USED)
    own_implementations = []
    own_networks = []
    comparison = results.comparison
    if comparison or any(model.checks for model in (results.validation or {}).values()):
        # statsmodels fits the calibration slopes.
        packages.add("statsmodels")
    if comparison and results.study.budget:
        if tuned(comparison):
            packages.add("optuna")
        for search in trained(comparison):
            learner = (BUILT_IN | OPTIONAL).get(search.algorithm)
            if search.variant == "scikit-learn":
                packages.add(search.variant)
            elif learner and learner.family == search.family:
                packages.update(learner.libraries)
                if set(learner.libraries) <= set(ALWAYS_USED):
                    own_implementations.append(comparison.names(search.algorithm))
                elif learner.libraries == ("torch",):
                    own_networks.append(comparison.names(search.algorithm))
    if comparison and comparison.shift and not comparison.shift.not_made:
        # scikit-learn fits the classifier of the era.
        packages.add("scikit-learn")
    versions = results.provenance.versions
    used = {"rankshift": "rankshift", "python": "Python"} | {name: NAMES[name] for name in NAMES if name in packages}
    programs = [f"{name} {versions[package]}" for package, name in used.items() if package in versions]
    sentences = [f"The analyses used {listed(programs)}."] if programs else []
    if own_implementations:
        sentences.append(f"The implementation of {listed(own_implementations)} was rankshift's own, in NumPy.")
    if own_networks:
        sentences.append(f"The implementation of {listed(own_networks)} was rankshift's own, in PyTorch.")
    return sentences
