"""The seven baselines of the AMetaW paper. It names no learner for SMOTE and ENN: ours is LightGBM.

Boosted ones stop on the validation rows. Those that cannot take gaps read the networks' inputs:
normal scores, with marks for the gaps.
"""

from collections.abc import Callable
from functools import partial

import lightgbm as lgb
import numpy as np
from sklearn.tree import DecisionTreeClassifier

from knockon.tabular.models.neural.design import Design

Rows = tuple[np.ndarray, np.ndarray]
Scorer = Callable[[np.ndarray], np.ndarray]
ROUNDS, PATIENCE, RATE = 600, 40, 0.05


def _odds_against(labels: np.ndarray) -> float:
    return float((1 - labels.mean()) / labels.mean())


def _risk(fitted) -> Scorer:
    return lambda rows: fitted.predict_proba(rows)[:, 1]


def lightgbm(train: Rows, valid: Rows, seed: int, *, weighted: bool = True) -> Scorer:
    parameters = {
        "objective": "binary",
        "metric": "average_precision",
        "learning_rate": RATE,
        "num_leaves": 16,
        "feature_fraction": 0.4,
        "max_bin": 127,
        "scale_pos_weight": _odds_against(train[1]) if weighted else 1,
        "early_stopping_round": PATIENCE,
        "seed": seed,
        "verbosity": -1,
    }
    return lgb.train(parameters, lgb.Dataset(*train), ROUNDS, [lgb.Dataset(*valid)]).predict


def xgboost(train: Rows, valid: Rows, seed: int) -> Scorer:
    from xgboost import XGBClassifier

    model = XGBClassifier(
        n_estimators=ROUNDS,
        learning_rate=RATE,
        max_depth=5,
        colsample_bytree=0.4,
        max_bin=127,
        scale_pos_weight=_odds_against(train[1]),
        eval_metric="aucpr",
        early_stopping_rounds=PATIENCE,
        random_state=seed,
    )
    return _risk(model.fit(*train, eval_set=[valid], verbose=False))


def smote(train: Rows, valid: Rows, seed: int) -> Scorer:
    from imblearn.over_sampling import SMOTE

    return lightgbm(SMOTE(random_state=seed).fit_resample(*train), valid, seed, weighted=False)


def enn(train: Rows, valid: Rows, seed: int) -> Scorer:
    from imblearn.under_sampling import EditedNearestNeighbours

    return lightgbm(EditedNearestNeighbours().fit_resample(*train), valid, seed, weighted=False)


def easy_ensemble(train: Rows, valid: Rows, seed: int) -> Scorer:
    from imblearn.ensemble import EasyEnsembleClassifier

    return _risk(EasyEnsembleClassifier(random_state=seed).fit(*train))


def balanced_forest(train: Rows, valid: Rows, seed: int) -> Scorer:
    from imblearn.ensemble import BalancedRandomForestClassifier

    return _risk(BalancedRandomForestClassifier(random_state=seed).fit(*train))


def self_paced(train: Rows, valid: Rows, seed: int, trees: int = 50, bins: int = 5) -> Scorer:
    """Liu et al., ICDE 2020. Each tree sees all failures, and as many survivors.

    Survivors are binned by the ensemble's error on them so far. A bin's share of the sample is
    1 / (its mean error + alpha), and alpha grows, which moves the sample towards the hard ones.
    """
    (rows, labels), random = train, np.random.default_rng(seed)
    failures, survivors = np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)
    pool, total, members = rows[survivors], np.zeros(len(survivors)), []
    for grown in range(trees):
        error, alpha = total / max(grown, 1), np.tan(np.pi / 2 * grown / trees)
        edges = np.linspace(error.min(), error.max(), bins + 1)[1:-1]
        which = np.searchsorted(edges, error)
        chance = 1 / (np.bincount(which, error) + (alpha + 1e-6) * np.bincount(which))[which]
        drawn = random.choice(survivors, len(failures), replace=False, p=chance / chance.sum())
        chosen = np.concatenate([failures, drawn])
        tree = DecisionTreeClassifier(random_state=seed + grown).fit(rows[chosen], labels[chosen])
        members.append(_risk(tree))
        total += members[-1](pool)
    return lambda asked: np.mean([member(asked) for member in members], axis=0)


def _without_gaps(learn: Callable[..., Scorer], train: Rows, valid: Rows, seed: int) -> Scorer:
    design = Design.fit(train[0])
    score = learn(*((design.rows(rows), labels) for rows, labels in (train, valid)), seed)
    return lambda rows: score(design.rows(rows))


BASELINES = {
    "self-paced ensemble": partial(_without_gaps, self_paced),
    "EasyEnsemble": partial(_without_gaps, easy_ensemble),
    "balanced forest": partial(_without_gaps, balanced_forest),
    "SMOTE": partial(_without_gaps, smote),
    "ENN": partial(_without_gaps, enn),
    "class-weighted XGBoost": xgboost,
    "class-weighted LightGBM": lightgbm,
}
