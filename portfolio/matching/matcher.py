"""Finding names in a register of any length."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, groupby
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray
from rapidfuzz import fuzz, process
from rapidfuzz.distance import JaroWinkler

from knockon.portfolio.matching import shortlist
from knockon.portfolio.matching.identifiers import DETAILS, IDENTIFIERS, details_of
from knockon.portfolio.matching.spelling import Name, parse
from knockon.portfolio.matching.verdicts import Details, Level, judge

MATCH, REVIEW, NEW = "match", "review", "new"
CANDIDATES = 5
ROWS_AT_ONCE = 250_000

_SIFTED = 10
_KEPT = 7
"""Of a query's merely similar rows. Some may be further names of one firm."""
_BEST_UNCERTAIN = 0.95
_SCORES = {Level.STEM: 0.98, Level.NAME: 1.0, Level.IDENTIFIER: 1.0, Level.IDENTIFIER_AND_NAME: 1.0}

Register: TypeAlias = pd.DataFrame | Iterable[pd.DataFrame]


class Candidate(NamedTuple):
    level: Level
    score: float
    id: str
    name: str | None
    reason: str


def match(queries: pd.DataFrame, register: Register) -> pd.DataFrame:
    """Each query's `name`, `id`, `score`, `decision`, `reason`, `matched_name` and `candidates`.

    Both sides have a `name`, and may have `country`, `lei`, `cik`, `registration_number` and
    `tax_number`. The register also has an `id`, which repeats for a firm with several names. It
    may come in pieces, and is read once. The `id` of a close call is only its best candidate.
    """
    return decide(queries, candidates(queries, register))


def candidates(queries: pd.DataFrame, register: Register) -> list[list[Candidate]]:
    """For each query, the firms that are most like it, best first."""
    asked = _Firms(queries)
    found: list[list[Candidate]] = [[] for _ in asked.names]
    if not found:
        return found
    runs, pairs = shortlist.runs_of(asked.keys), pd.DataFrame()
    for rows in _in_pieces(register):
        pairs = _best(pd.concat([pairs, _pairs(asked, runs, rows)], ignore_index=True))
    if pairs.empty:
        return found
    columns = (pairs[name].tolist() for name in ("query", "id", "name", "likeness", "crowded"))
    each = zip(*columns, _records(pairs.filter(DETAILS).fillna("")), strict=True)
    details = list(_records(asked.details))
    for query, group in groupby(each, lambda pair: pair[0]):
        judged = [_candidate(asked.names[query], details[query], *pair[1:]) for pair in group]
        firsts: dict[str, Candidate] = {}
        for candidate in sorted(judged, key=lambda c: (-c.level, -c.score, c.id)):
            firsts.setdefault(candidate.id, candidate)
        found[query] = list(firsts.values())
    return found


def decide(queries: pd.DataFrame, found: Sequence[Sequence[Candidate]]) -> pd.DataFrame:
    """What `match` gives, from the queries' candidates."""
    outcomes = [_outcome(each) for each in found]
    for query in _rivals(queries, found, [decision for decision, _ in outcomes]):
        outcomes[query] = REVIEW, f"{outcomes[query][1]}, but a different name fits that firm too"
    decisions = [decision for decision, _ in outcomes]
    best = [
        None if decision == NEW else each[0]
        for decision, each in zip(decisions, found, strict=True)
    ]
    text = {
        "name": queries.reindex(columns=["name"])["name"].tolist(),
        "id": [each and each.id for each in best],
        "decision": decisions,
        "reason": [reason for _, reason in outcomes],
        "matched_name": [each and each.name for each in best],
    }
    result = pd.DataFrame(text, queries.index, dtype="str")
    result.insert(2, "score", np.array([each[0].score if each else 0.0 for each in found]))
    result["candidates"] = pd.Series(map(_shown, found), queries.index, dtype=object)
    return result


class _Firms:
    """Rows, by position, in the forms that are compared."""

    def __init__(self, rows: pd.DataFrame) -> None:
        rows = rows.reset_index(drop=True)
        self.names = list(map(parse, rows.reindex(columns=["name"])["name"].tolist()))
        self.keys = np.array([name.key for name in self.names], dtype=object)
        self.texts = np.array([" ".join(name.words) for name in self.names], dtype=object)
        self.details = details_of(rows)

    @property
    def spellings(self) -> pd.Series:
        expanded = {at: n.expanded for at, n in enumerate(self.names) if n.expanded != n.key}
        return pd.concat([pd.Series(self.keys, dtype="str"), pd.Series(expanded, dtype="str")])


def _in_pieces(register: Register) -> Iterator[pd.DataFrame]:
    """Of one size, so that the result does not depend on how the register came."""
    waiting: list[pd.DataFrame] = []
    for piece in [register] if isinstance(register, pd.DataFrame) else register:
        waiting.append(piece.filter(["id", "name", *DETAILS]).dropna(subset="id"))
        while sum(map(len, waiting)) >= ROWS_AT_ONCE:
            rows = pd.concat(waiting, ignore_index=True)
            waiting = [rows.iloc[ROWS_AT_ONCE:]]
            yield rows.iloc[:ROWS_AT_ONCE]
    if sum(map(len, waiting)):
        yield pd.concat(waiting, ignore_index=True)


def _pairs(asked: _Firms, runs: "scipy.sparse.csr_array", rows: pd.DataFrame) -> pd.DataFrame:
    held = _Firms(rows)
    shared = [name for name in IDENTIFIERS if name in asked.details and name in held.details]
    equal = [shortlist.equal(asked.details[name], held.details[name]) for name in shared]
    equal.append(shortlist.equal(asked.spellings, held.spellings))
    batches = shortlist.similar(runs, shortlist.runs_of(held.keys))
    similar = pd.concat(_sifted(asked, held, batch) for batch in batches)
    pairs = pd.concat(
        [pd.concat(equal).assign(equal=True), similar.assign(equal=False, crowded=False)]
    )
    pairs = pairs.astype({"query": int, "row": int, "crowded": bool})
    pairs = pairs.drop_duplicates(["query", "row"])
    pairs["likeness"] = _likeness(asked, held, pairs["query"].to_numpy(), pairs["row"].to_numpy())
    described = rows.reindex(columns=["id", "name"]).astype("str").join(held.details)
    return _best(pairs).join(described, on="row").drop(columns="row")


def _sifted(asked: _Firms, held: _Firms, pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs that the quickest measure finds most alike."""
    query, row = pairs["query"].to_numpy(), pairs["row"].to_numpy()
    alike = process.cpdist(asked.keys[query], held.keys[row], scorer=JaroWinkler.similarity)
    order = np.argsort(query - alike.astype(float) / 2, kind="stable")
    return pairs.iloc[order[np.arange(len(query)) - query.searchsorted(query) < _SIFTED]]


def _likeness(
    asked: _Firms, held: _Firms, query: NDArray[np.int64], row: NDArray[np.int64]
) -> NDArray[np.float32]:
    """From 0 to 1: the mean of how alike the letters, the beginnings and the words are."""
    keys = asked.keys[query], held.keys[row]
    letters = process.cpdist(*keys, scorer=fuzz.ratio) / 100
    beginnings = process.cpdist(*keys, scorer=JaroWinkler.similarity)
    words = process.cpdist(asked.texts[query], held.texts[row], scorer=fuzz.token_set_ratio) / 100
    return (letters + beginnings + words) / 3


def _best(pairs: pd.DataFrame) -> pd.DataFrame:
    """In the order of the queries. Equal rows all stay, since a tie among them must be seen."""
    pairs = pairs.iloc[np.lexsort((-pairs["likeness"], pairs["query"]))]
    return pairs[pairs["equal"] | (pairs.groupby("query").cumcount() < _KEPT)]


def _records(details: pd.DataFrame) -> Iterator[Details]:
    columns = {name: details[name].tolist() for name in details}
    return ({name: values[at] for name, values in columns.items()} for at in range(len(details)))


def _candidate(
    ours: Name, details: Details, id: str, name: Any, likeness: float, crowded: bool, other: Details
) -> Candidate:
    level, reason = judge(ours, parse(name), details, other)
    if crowded and Level.STEM <= level < Level.IDENTIFIER_AND_NAME:
        level, reason = Level.CLOSE, f"{reason}, which many firms share"
    score = _SCORES.get(level) or round(likeness * _BEST_UNCERTAIN, 3)
    return Candidate(level, score, id, name if isinstance(name, str) else None, reason)


def _outcome(found: Sequence[Candidate]) -> tuple[str, str]:
    if not found or found[0].level is Level.DIFFERENT:
        return NEW, "no firm has such a name or number"
    best = found[0]
    if best.level is Level.CLOSE:
        return REVIEW, best.reason
    if (ties := sum(each.level is best.level for each in found)) > 1:
        return REVIEW, f"{best.reason}, but {ties} firms fit equally well"
    return MATCH, best.reason


def _rivals(
    queries: pd.DataFrame, found: Sequence[Sequence[Candidate]], decisions: list[str]
) -> Iterator[int]:
    """Queries that would be merged through a third name, as "A plc" and "A Ltd" through "A"."""
    by_firm = defaultdict(list)
    for query, decision in enumerate(decisions):
        if decision == MATCH:
            by_firm[found[query][0].id].append(query)
    groups = [group for group in by_firm.values() if len(group) > 1]
    if not groups:
        return
    firms = _Firms(queries)
    details = list(_records(firms.details))
    for group in groups:
        alike = defaultdict(list)
        for query in group:
            name = firms.names[query]
            alike[name.form, name.native, name.place, *details[query].values()].append(query)
        beaten = set()
        for ones, others in combinations(list(alike.values())[: shortlist.CROWD], 2):
            one, other = ones[0], others[0]
            weaker, stronger = sorted(found[query][0].level for query in (one, other))
            ours, theirs = firms.names[one], firms.names[other]
            if ours.key != theirs.key:
                # A firm's old and new name may differ in everything, its form included.
                theirs = ours._replace(form=theirs.form) if stronger is Level.STEM else ours
            if judge(ours, theirs, details[one], details[other]).level < Level.STEM:
                beaten |= {q for q in ones + others if found[q][0].level == weaker}
        beaten.update(query for rest in list(alike.values())[shortlist.CROWD :] for query in rest)
        yield from (query for query in beaten if found[query][0].level < Level.IDENTIFIER)


def _shown(found: Sequence[Candidate]) -> list[dict[str, Any]]:
    return [
        {"id": each.id, "name": each.name, "score": each.score, "reason": each.reason}
        for each in found[:CANDIDATES]
    ]
