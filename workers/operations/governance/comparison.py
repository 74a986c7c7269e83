"""Two of a portfolio's models side by side."""

from typing import Any

import pandas as pd

from knockon.evaluation.early_warning import latest
from knockon.evaluation.grades import grade
from knockon.evaluation.metrics import paired_auc_test
from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import find
from knockon.graphstore.results import scores
from knockon.graphstore.results.models import model_record
from knockon.modelling.files import SCORES
from knockon.workers.operations.governance.options import CompareOptions
from knockon.workers.operations.governance.registry import model_summary, of_transactions
from knockon.workers.runtime.files import Folder, models_of


def compare(
    store: Store, files: Folder, name: str | None, options: CompareOptions
) -> dict[str, Any]:
    """On the test rows that both held out, and on today's grades."""
    portfolio = find(store, name)
    records = [model_record(store, portfolio, model) for model in (options.first, options.second)]
    ids = [record["model_id"] for record in records]
    first, second = ((models_of(files, portfolio) / model).read_frame(SCORES) for model in ids)
    shared = first[first["split"] == "test"].merge(second, on=["id", "date", "label", "split"])
    shared = shared.dropna(subset=["pd_x", "pd_y"])
    test = paired_auc_test(shared["label"], shared["pd_x"], shared["pd_y"], groups=shared["id"])
    # The graph holds only the active model's scores of transactions.
    current = (
        [first, second]
        if of_transactions(records[0])
        else [latest(scores.scores_of(store, portfolio, model)) for model in ids]
    )
    newest = pd.concat(
        [rows.set_index("id")["pd"] for rows in current],
        axis="columns",
        join="inner",
        keys=["first", "second"],
    ).dropna()
    grades = [grade(newest[column], records[0]["scale"]) for column in newest]
    return {
        "models": [model_summary(record, portfolio) for record in records],
        "shared_test_rows": len(shared),
        "auc": test._asdict(),
        "firms": len(newest),
        "rank_correlation": newest.corr("spearman").iloc[0, 1],
        "regraded": int((grades[0] != grades[1]).sum()),
    }
