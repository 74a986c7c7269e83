"""What a model with learned row weights relies on and which labels it doubts, and their page."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from knockon.evaluation.reports.pages import render
from knockon.evaluation.reports.plots import BLUE, INK, MUTED, RED, chart, svg
from knockon.modelling.catalogue import spec_of
from knockon.modelling.scorer import Scorer
from knockon.portfolio.errors import InputError
from knockon.portfolio.snapshot import Snapshot
from knockon.portfolio.timeline.asof import usable_from
from knockon.tabular.contract import Attributions, Model

MOST_GROUPS = 12
OTHER, MISSING = "(other)", "(missing)"

TEMPLATE = Path(__file__).parent / "templates" / "weights.html"
OVERALL = "(all)"
FEATURES_SHOWN = 12
ROWS_SHOWN = 25
MOST_DOTS = 200
LONGEST_NAME = 44


class LearnedWeights(NamedTuple):
    summary: dict[str, Any]
    shap: pd.DataFrame
    attributions: Attributions
    doubted: pd.DataFrame


def weighing_member(scorer: Scorer, model_id: str) -> Model:
    for name, member in scorer.saved.members.items():
        if spec_of(member.model).row_weights:
            return scorer.members[name]
    raise InputError(f"{model_id} has no learned weights. Train one with --model ametaw.")


def learned_weights(
    scorer: Scorer, model: Model, snapshot: Snapshot, by: str | None, most_rows: int
) -> LearnedWeights:
    """`snapshot` is the one that the scorer was trained on. `by` defaults to any region."""
    rows = scorer.trained_scores().query("split == 'train'").reset_index(drop=True)
    by = by or ("region" if snapshot.entities["region"].notna().any() else None)
    rows["group"] = groups_of(snapshot, rows, by) if by else OVERALL
    rows["weight"] = model.weights(scorer.panel(snapshot, rows))
    rows = rows.dropna(subset="weight")
    sample = sampled(rows, most_rows)
    found = model.attributions(scorer.panel(snapshot, sample))
    doubted = by_trust(rows).join(snapshot.entities.set_index("id")["name"], on="id")
    return LearnedWeights(
        {"by": by, "training_rows": len(rows), "explained_rows": len(sample)},
        weighted_shap(found.values, sample["weight"], sample["group"]),
        found,
        doubted[["id", "name", "date", "label", "pd", "weight", "relative_weight"]],
    )


def groups_of(snapshot: Snapshot, rows: pd.DataFrame, by: str) -> pd.Series:
    """Each row's value of a column, as text. Many numbers become quartiles, and dates years."""
    statements = snapshot.statements.assign(available=usable_from(snapshot.statements))
    first_filed = statements.sort_values("available").drop_duplicates(["id", "date"])
    sources = [
        rows[["label", "date"]],
        rows[["id"]].merge(snapshot.entities, how="left"),
        rows[["id", "date"]].merge(first_filed, how="left"),
    ]
    columns = {
        name: column
        for source in reversed(sources)
        for name, column in source.items()
        if column.notna().any()
    }
    if by not in columns:
        raise InputError(
            f"There is no {by!r} to group by. There are: {', '.join(sorted(columns))}."
        )
    values = columns[by]
    if pd.api.types.is_datetime64_any_dtype(values):
        values = values.dt.year
    if pd.api.types.is_numeric_dtype(values):
        if values.nunique() > MOST_GROUPS:
            quartiles = values.groupby(values.rank(method="min", pct=True) * 4 // (1 + 1e-9))
            low, high = (_shown(quartiles.transform(end)) for end in ("min", "max"))
            values = low + " to " + high
        else:
            values = _shown(values)
    values = values.fillna(MISSING)
    return values.where(values.isin(values.value_counts().index[:MOST_GROUPS]), OTHER)


def _shown(numbers: pd.Series) -> pd.Series:
    return numbers.map("{:.4g}".format, na_action="ignore").astype("str")


def sampled(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """About so many rows, as many of each `group`, with the `weight` that each stands for.

    A row's chance is in proportion to its weight, so the failures are not missed.
    """
    if len(rows) <= most:
        return rows.reset_index(drop=True)
    groups = rows.groupby("group")["weight"]
    chance = (most / groups.ngroups * rows["weight"] / groups.transform("sum")).clip(upper=1)
    drawn = np.random.default_rng(0).random(len(rows)) < chance
    return rows.assign(weight=rows["weight"] / chance)[drawn].reset_index(drop=True)


def weighted_shap(values: pd.DataFrame, weight: pd.Series, group: pd.Series) -> pd.DataFrame:
    """Eq. 9-10: each feature's weighted mean SHAP value, `signed` and `absolute`, by `group`."""
    members = {OVERALL: values.index, **values.groupby(group).groups}
    tables = [
        pd.DataFrame(
            {
                "group": name,
                "feature": values.columns,
                "signed": np.average(values.loc[rows], 0, weight[rows]),
                "absolute": np.average(values.loc[rows].abs(), 0, weight[rows]),
                "rows": len(rows),
            }
        ).sort_values("absolute", ascending=False, kind="stable")
        for name, rows in members.items()
        if weight[rows].sum() > 0
    ]
    return pd.concat(tables, ignore_index=True)


def by_trust(rows: pd.DataFrame) -> pd.DataFrame:
    """The least trusted first: by weight relative to the row's class, then by how far PD is off."""
    relative = rows["weight"] / rows.groupby("label")["weight"].transform("mean")
    agreement = -(rows["pd"].rank(pct=True) - rows["label"]).abs()
    return rows.assign(relative_weight=relative).iloc[np.lexsort((agreement, relative))]


def weights_page(
    run: Mapping[str, Any], shap: pd.DataFrame, found: Attributions, doubted: pd.DataFrame
) -> str:
    overall = shap[shap["group"] == OVERALL].head(FEATURES_SHOWN)
    top = list(overall["feature"])
    grouped = shap.pivot(index="feature", columns="group", values="absolute").loc[top]
    return render(
        TEMPLATE,
        run=run,
        means=svg(_means(overall)),
        dots=svg(_dots(found, top)),
        grouped=run["by"] and svg(_heat_map(grouped)),
        spread=svg(_spread(doubted)),
        doubted=doubted.head(ROWS_SHOWN).fillna({"name": ""}).to_dict("records"),
    )


def _by_feature(xlabel: str, features: list[str]) -> Figure:
    figure, axes = chart(xlabel, "", (9, 1.2 + 0.26 * len(features)))
    axes.set_yticks(range(len(features)), map(_short, features))
    axes.set_ylim(len(features) - 0.5, -0.5)
    return figure


def _short(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…"


def _means(overall: pd.DataFrame) -> Figure:
    figure = _by_feature("Log-odds", list(overall["feature"]))
    axes, places = figure.axes[0], np.arange(len(overall))
    axes.barh(places - 0.18, overall["absolute"], 0.36, color=BLUE, label="Absolute")
    axes.barh(places + 0.18, overall["signed"], 0.36, color=MUTED, label="Signed")
    axes.legend(frameon=False, fontsize=8)
    return figure


def _dots(found: Attributions, features: list[str]) -> Figure:
    figure = _by_feature("SHAP value, in log-odds", features)
    rows = slice(None, None, len(found.values) // MOST_DOTS + 1)
    values, rank = found.values[features][rows], found.features[features].rank(pct=True)[rows]
    height = np.arange(len(features)) + np.random.default_rng(0).uniform(-0.3, 0.3, values.shape)
    for colour, chosen in ((MUTED, rank.isna()), (BLUE, rank <= 0.5), (RED, rank > 0.5)):
        points = values.to_numpy()[chosen], height[chosen]
        figure.axes[0].plot(*points, "o", color=colour, markersize=2.5, alpha=0.6, mew=0)
    return figure


def _heat_map(absolute: pd.DataFrame) -> Figure:
    figure = _by_feature("", list(absolute.index))
    axes, values = figure.axes[0], absolute.to_numpy()
    axes.pcolormesh(*map(range, values.shape[::-1]), values, cmap="Blues", vmin=0)
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if value > 0.6 * values.max() else INK
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, fontsize=8)
    axes.set_xticks(range(values.shape[1]), map(_short, absolute), rotation=30, ha="right")
    return figure


def _spread(rows: pd.DataFrame) -> Figure:
    figure, axes = chart("Weight relative to the class's mean", "Share of the class", (9, 2.4))
    edges = np.histogram_bin_edges(rows["relative_weight"].dropna(), 30)
    for label, (name, colour) in enumerate((("Survivors", BLUE), ("Failures", RED))):
        weights = rows.loc[rows["label"] == label, "relative_weight"]
        axes.stairs(np.histogram(weights, edges)[0] / len(weights), edges, color=colour, label=name)
    axes.legend(frameon=False, fontsize=8)
    return figure
