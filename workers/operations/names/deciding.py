"""People's decisions on names: reading them, checking them, and merging the stored facts."""

from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from knockon.graphstore import aliases, recovery
from knockon.graphstore.connection import Store
from knockon.graphstore.facts import loading
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.portfolios import Portfolio, find
from knockon.graphstore.results.audit import Action, overrides_in_force
from knockon.portfolio.errors import InputError, NotFound
from knockon.portfolio.files import read_side_table
from knockon.portfolio.files.problems import counted, listing, quote
from knockon.portfolio.matching import MATCH, NEW, REVIEW, merging
from knockon.portfolio.matching.known import Alias, Known, Matches, renames
from knockon.portfolio.tables import Kind, Tables
from knockon.workers.operations.names.matching import unnumbered
from knockon.workers.runtime.running import RunningJob

MOST_ANSWERS = 10_000
ANSWERS = "answers"
COLUMNS = ["name", "id", "decision", "reason", "score", "others", "by", "at"]

_DECISIONS = {
    **dict.fromkeys((MATCH, "yes", "y", "same"), MATCH),
    **dict.fromkeys((NEW, "no", "n", "different"), NEW),
    REVIEW: REVIEW,
}
_ESCAPED = r"^'(\s*[=+\-@]|[\t\r'])"
"""How a written file keeps a name from running as a formula."""


class DecideRequest(BaseModel, frozen=True):
    by: str
    reason: str | None = None
    undo: str | None = None
    """The name whose alias is taken back. Otherwise the job's input has the answers."""


def listed(store: Store, name: str | None, decision: str | None = None) -> pd.DataFrame:
    """Close calls first. What a load found is left out once later loads have overtaken it."""

    def read(portfolio: Portfolio) -> pd.DataFrame:
        rows = pd.DataFrame(aliases.records(store, portfolio), columns=COLUMNS)
        apart = aliases.that_are_entities(store, portfolio, rows["name"].tolist())
        holds = rows["name"].map(apart.__contains__) == (rows["decision"] == REVIEW)
        ends = rows["name"].map(renames(aliases.stored(store, portfolio).values()))
        rows["id"] = rows["id"].mask(ends.notna(), ends)
        return rows[rows["by"].notna() | holds]

    rows = recovery.consistently(store, name, read)
    rows = rows[rows["decision"] == decision] if decision else rows
    rows = rows.sort_values("decision", key=lambda each: each != REVIEW, kind="stable")
    return rows.assign(others=rows["others"].map(list)).reset_index(drop=True)


def read_answers(source: Path | pd.DataFrame) -> pd.DataFrame:
    """`name`, `id` and `decision` of the rows that say match or new."""
    optional = dict.fromkeys(("decision", "id"), Kind.TEXT)
    if isinstance(source, pd.DataFrame):
        source = source.drop(columns=["others", "candidates"], errors="ignore")
    rows = read_side_table(unnumbered(source), {"name": Kind.TEXT}, optional)
    decisions = rows["decision"].fillna(REVIEW).str.lower().map(_DECISIONS)
    if len(unread := rows[decisions.isna()]):
        raise InputError(
            f"The `decision` on {quote(unread['name'].iloc[0])} is "
            f"{quote(unread['decision'].iloc[0])}. Write match or new, or leave it as review."
        )
    rows = rows.assign(decision=decisions)[decisions != REVIEW].drop_duplicates()
    if rows.empty:
        raise InputError("No row is decided. Write match or new in the column `decision`.")
    if len(twice := rows["name"][rows["name"].duplicated()]):
        raise InputError(f"{quote(twice.iloc[0])} is decided in two ways. Keep one of its rows.")
    for column in ("name", "id") if isinstance(source, Path) else ():
        rows[column] = rows[column].str.replace(_ESCAPED, r"\1", regex=True)
    return rows


def decide(job: RunningJob) -> dict[str, Any]:
    request, store = DecideRequest.model_validate(job.request), job.store
    snapshot = pull(store, job.portfolio, tables=["entities"])
    known = aliases.known(store, job.portfolio, snapshot.entities)
    entities = set(snapshot.entities["id"].tolist())
    if request.undo is None:
        decided = _decided(job.inputs.read_frame(ANSWERS), known, entities, request)
    else:
        decided = [_reopened(request.undo, known, request)]
    ids = renames({**_in_force(known, entities), **{a.name: a for a in decided}}.values())
    if circular := [a.name for a in decided if a.decision == MATCH and a.name not in ids]:
        raise InputError(
            f"{listing(circular)} would be merged into itself, at once or through another alias. "
            "Match the other names to the one id that the firm should keep."
        )
    merges = {a.name: ids[a.name] for a in decided if a.decision == MATCH and a.name in entities}
    result = {
        "portfolio": job.portfolio,
        "revision": snapshot.revision + bool(merges),
        "decided": [{"name": a.name, "id": a.id, "decision": a.decision} for a in decided],
        "merged": len(merges),
        "notes": _left_merged(decided, known, entities),
    }
    action = Action.ALIAS_DECIDED if request.undo is None else Action.ALIAS_UNDONE
    matches = Matches(tuple(decided), known.decisions)
    update = aliases.Update(matches, request.by, action, request.reason, snapshot.revision)
    if merges:
        _check_overrides(store, find(store, job.portfolio), merges)
        job.progress("Merging the firms")
        tables = _merged(pull(store, job.portfolio, revision=snapshot.revision), merges, result)
        loading.load(
            store,
            job.portfolio,
            tables,
            loading.Mode.AMEND,
            progress=job.progress,
            asked=job.record.submitted,
            conclude=lambda writer, _: job.conclude(writer, result),
            names=update,
        )
        return result
    with recovery.locked(store, job.portfolio) as head:
        portfolio = head or find(store, job.portfolio)
        change = aliases.plan(store, portfolio, update)
        change.publish(store, portfolio, lambda writer: job.conclude(writer, result))
    return result


def _decided(
    answers: pd.DataFrame, known: Known, entities: set[str], request: DecideRequest
) -> list[Alias]:
    """Without the answers that change nothing, so that a whole list can be given back."""
    decided = []
    for name, given, decision in answers[["name", "id", "decision"]].fillna("").to_numpy():
        before = known.aliases.get(name)
        id = given or (before and before.id) or None
        if decision == MATCH and id is None:
            raise InputError(f"{quote(name)} is no close call, so say which `id` it matches.")
        is_as_before = before and (before.id, before.decision) == (id, decision)
        if id in (None, name) or (is_as_before and (decision == NEW or name not in entities)):
            continue
        if id not in entities and not (before and id in (before.id, *before.others)):
            raise NotFound(f"{quote(name)} is decided against {quote(id)}, which is no entity.")
        reason = request.reason or "decided"
        decided.append(Alias(name, id, decision, reason, by=request.by))
    if len(decided) > MOST_ANSWERS:
        raise InputError(f"Give at most {MOST_ANSWERS:,} decisions at once. Split the file.")
    return decided


def _in_force(known: Known, entities: set[str]) -> dict[str, Alias]:
    """A match has lapsed if its name has since become an entity."""
    return {name: alias for name, alias in known.aliases.items() if name not in entities}


def _reopened(name: str, known: Known, request: DecideRequest) -> Alias:
    alias = known.aliases.get(name)
    if alias is None or alias.decision == REVIEW:
        raise NotFound(f"{quote(name)} is neither matched nor rejected. See `knockon aliases`.")
    reason = request.reason or "undone"
    return alias._replace(decision=REVIEW, reason=reason, by=request.by)


def _left_merged(decided: list[Alias], known: Known, entities: set[str]) -> list[str]:
    """A name that was matched, or whose match was undone, has no entity for its facts."""
    names = [
        alias.name
        for alias in decided
        if alias.name not in entities and (before := known.aliases.get(alias.name))
        if before.decision == MATCH or (before.by and alias.decision == NEW)
    ]
    said = (
        f"Facts that were loaded as {listing(names)} stay with the firm that they were merged "
        "into. To part them, load all the files again without --append."
    )
    return [said] if names else []


def _check_overrides(store: Store, portfolio: Portfolio, merges: dict[str, str]) -> None:
    """An analyst's grade is about one of the names, and only an analyst can say if it holds."""
    grades = overrides_in_force(store, portfolio, [*merges, *merges.values()])
    for name, id in merges.items():
        if name in grades and grades[name] != grades.get(id):
            raise InputError(
                f"{quote(name)} is overridden to the grade {grades[name]}, which the merge would "
                f"lose. First override {quote(id)} to the same grade, or withdraw it with "
                "`knockon override ID --withdraw --reason WHY`."
            )


def _merged(stored: Tables, ids: dict[str, str], result: dict[str, Any]) -> Tables:
    for table, rows in stored.frames():
        for clash in merging.clashes(table, rows, ids):
            if clash.fatal:
                raise InputError(
                    f"{listing(clash.names)} cannot be one firm: {clash.why}. Keep one of the "
                    "rows in your files, load them again, and then decide."
                )
    frames = {table: merging.merged(table, rows, ids) for table, rows in stored.frames()}
    if loops := len(stored.relations) - len(frames["relations"]):
        result["notes"].append(f"Retired {counted(loops, 'relation')} between names of one firm.")
    return Tables.of(frames, stored.kinds, synthetic=stored.synthetic, money=stored.money)


def in_words(result: dict[str, Any]) -> str:
    said = [f"Stored {counted(len(result['decided']), 'decision')}."]
    if result["merged"]:
        said.append(
            f"Merged {counted(result['merged'], 'firm')}: {result['portfolio']} is at revision "
            f"{result['revision']}. Run `knockon score` to bring its PDs up to date."
        )
    return " ".join(said + result["notes"])
