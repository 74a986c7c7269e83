"""Portfolios to a zip file and back, with their history, results and model files.

    manifest.json            {"format": 1, "portfolios": [head, ...]}
    N/nodes/PAGE.json        [[ref, labels, properties], ...] of the Nth portfolio
    N/links/PAGE.json        [[source ref, type, target ref, properties], ...]
    N/models/...             its files from the model store

It copies the graph as it is, so it holds whatever a format stores, and the migrations of the
store serve backups too.
"""

import errno
import json
import secrets
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import date, datetime
from pathlib import Path, PurePosixPath
from typing import Any

from neo4j.time import Date, DateTime

from knockon.graphstore import disk, portfolios, recovery, schema
from knockon.graphstore.columns import CELLS_OF_AN_EMPTY_ROW, cells_of, rows_at_once
from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.schema import quote
from knockon.graphstore.writer import Batch, Writer, writing
from knockon.portfolio.errors import InputError, NotFound

LARGEST_ENTRY_BYTES = 2**30
_SMALL_PAGE_BYTES = 2**21
MANIFEST = "manifest.json"

ModelFiles = Mapping[str, bytes]


def write(
    store: Store, names: Sequence[str], path: Path, models: Callable[[Portfolio], ModelFiles]
) -> None:
    """Writes to each portfolio wait meanwhile. The file appears only once it is complete."""
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name for the backup.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    draft.touch(mode=0o600)
    try:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            heads = []
            for index, name in enumerate(names):
                with recovery.locked(store, name, confirm=True) as portfolio:
                    if portfolio is None:
                        raise NotFound(f"The portfolio {name!r} has been deleted.")
                    for entry, rows in _pages(store, portfolio):
                        archive.writestr(f"{index}/{entry}", json.dumps(rows, default=_tagged))
                    for entry, content in models(portfolio).items():
                        archive.writestr(f"{index}/models/{entry}", content)
                    heads.append(asdict(portfolio))
            archive.writestr(MANIFEST, json.dumps({"format": schema.FORMAT, "portfolios": heads}))
        disk.sync(draft)
        draft.replace(path)
        disk.sync(path.parent)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        raise disk.NoRoom(
            f"The disk that holds {path.parent} is too full for {path.name}."
        ) from None
    finally:
        draft.unlink(missing_ok=True)


def _pages(store: Store, portfolio: Portfolio) -> Iterator[tuple[str, list[Any]]]:
    def listed(match: str, **parameters: Any) -> Iterator[list[int]]:
        """The refs of its `n`, a page at a time."""
        ((refs, widest),) = store.run(
            f"{match} RETURN collect(id(n)), coalesce(max(size(keys(n))), 0)",
            owner=portfolio.owner,
            **parameters,
        )
        return _chunks(refs, widest + CELLS_OF_AN_EMPTY_ROW)

    nodes = [
        refs
        for label in schema.OWNED_LABELS
        for refs in listed(f"MATCH (n:{label} {{_owner: $owner}})")
    ]
    each = "UNWIND $refs AS ref MATCH (a) WHERE id(a) = ref"
    links: list[list[int]] = []
    for page, refs in enumerate(nodes):
        query = f"{each} RETURN collect([ref, labels(a), properties(a)])"
        yield f"nodes/{page}.json", store.run(query, refs=refs)[0][0]
        links += listed(f"{each} MATCH (a)-[n]->({{_owner: $owner}})", refs=refs)
    for page, refs in enumerate(links):
        query = (
            "UNWIND $refs AS ref MATCH (a)-[r]->(b) WHERE id(r) = ref "
            "RETURN collect([id(a), type(r), id(b), properties(r)])"
        )
        yield f"links/{page}.json", store.run(query, refs=refs)[0][0]


def _chunks(rows: list[Any], cells_per_row: int) -> Iterator[list[Any]]:
    size = rows_at_once(cells_per_row)
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _tagged(value: object) -> dict[str, str]:
    """No property holds a map, and no property's name has a `$`, so the tags are unambiguous."""
    if isinstance(value, Date):
        return {"$date": value.iso_format()}
    if isinstance(value, DateTime):
        return {"$datetime": value.iso_format()}
    raise InputError(f"The graph holds a value that Knockon did not write: {value!r}.")


def _untagged(value: dict[str, Any]) -> Any:
    if "$date" in value:
        return date.fromisoformat(value["$date"])
    return datetime.fromisoformat(value["$datetime"]) if "$datetime" in value else value


def restore(
    store: Store,
    path: Path,
    save_models: Callable[[Portfolio, ModelFiles], None],
    *,
    only: str | None = None,
    rename: str | None = None,
) -> list[str]:
    """Each portfolio appears whole or not at all, and none that exists is overwritten."""
    with _opened(path) as archive:
        chosen = _chosen(archive, only, rename)
        for saved in chosen.values():
            _refuse_to_overwrite(portfolios.head(store, saved.name))
        for index, saved in chosen.items():
            with recovery.locked(store, saved.name) as existing:
                _refuse_to_overwrite(existing)
                # It takes at least as much room in the store as it does in the backup.
                entries = (e for e in archive.infolist() if e.filename.startswith(f"{index}/"))
                store.require_room(disk.RESERVE + sum(e.compress_size for e in entries))
                portfolio = recovery.create(store, saved.name, saved.format)
                with writing(store, portfolio, "facts") as writer:
                    _restore_graph(writer, archive, index)
                    save_models(portfolio, dict(_entries(archive, f"{index}/models/")))
                    head = replace(saved, owner=portfolio.owner, loads=1, load_asked=0)
                    writer.run(
                        "MATCH (p:KnockonPortfolio {owner: $owner}) SET p += $head",
                        head={
                            key: value for key, value in asdict(head).items() if value is not None
                        },
                    )
            recovery.settle(store, saved.name)
    return [saved.name for saved in chosen.values()]


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                inside = PurePosixPath(entry.filename)
                if (
                    entry.file_size > LARGEST_ENTRY_BYTES
                    or ".." in inside.parts
                    or inside.is_absolute()
                ):
                    raise zipfile.BadZipFile(f"it has the entry {entry.filename!r}")
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} is damaged")
            yield archive
    except (zipfile.BadZipFile, zlib.error, json.JSONDecodeError, KeyError) as error:
        raise InputError(f"{path} is not a whole Knockon backup: {error}") from None


def _chosen(archive: zipfile.ZipFile, only: str | None, rename: str | None) -> dict[int, Portfolio]:
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format"] > schema.FORMAT:
        raise InputError(
            f"The backup has format {manifest['format']}, and this Knockon knows formats up to "
            f"{schema.FORMAT}. Upgrade Knockon. Nothing was changed."
        )
    heads = [Portfolio(**head) for head in manifest["portfolios"]]
    chosen = {index: head for index, head in enumerate(heads) if only in (None, head.name)}
    held = f"The backup holds: {', '.join(head.name for head in heads)}."
    if not chosen:
        raise NotFound(f"There is no portfolio {only!r} to restore. {held}")
    if rename is None:
        return chosen
    if len(chosen) > 1:
        raise InputError(f"Say with --portfolio which one to rename. {held}")
    portfolios.check_name(rename)
    return {index: replace(head, name=rename) for index, head in chosen.items()}


def _refuse_to_overwrite(existing: Portfolio | None) -> None:
    if existing and existing.revision:
        raise InputError(
            f"The portfolio {existing.name!r} exists. Restore under another name with --as, "
            "or delete it first."
        )


def _entries(archive: zipfile.ZipFile, folder: str) -> Iterator[tuple[str, bytes]]:
    for name in archive.namelist():
        if name.startswith(folder):
            yield name.removeprefix(folder), archive.read(name)


def _restore_graph(writer: Writer, archive: zipfile.ZipFile, index: int) -> None:
    new_refs: dict[int, int] = {}
    for (pairs,) in writer.side_by_side(_nodes(archive, index, writer.portfolio)):
        new_refs.update(pairs)
    list(writer.side_by_side(_links(archive, index, new_refs)))


def _nodes(archive: zipfile.ZipFile, index: int, portfolio: Portfolio) -> Iterator[Batch]:
    for _, page in _entries(archive, f"{index}/nodes/"):
        by_labels = defaultdict(list)
        for ref, labels, properties in json.loads(page, object_hook=_untagged):
            properties |= {"_owner": portfolio.owner, "portfolio": portfolio.name}
            by_labels[tuple(labels)].append([ref, properties])
        for labels, rows in by_labels.items():
            create = f"CREATE (n:{':'.join(map(quote, labels))}) SET n = row[1]"
            yield from _batches(f"{create} RETURN collect([row[0], id(n)])", rows, page)


def _links(archive: zipfile.ZipFile, index: int, new_refs: Mapping[int, int]) -> Iterator[Batch]:
    for _, page in _entries(archive, f"{index}/links/"):
        by_type = defaultdict(list)
        for source, link, target, properties in json.loads(page, object_hook=_untagged):
            by_type[link].append([new_refs[source], new_refs[target], properties])
        for link, rows in by_type.items():
            query = (
                "MATCH (a) WHERE id(a) = row[0] MATCH (b) WHERE id(b) = row[1] "
                f"CREATE (a)-[r:{quote(link)}]->(b) SET r = row[2]"
            )
            yield from _batches(query, rows, page)


def _batches(query: str, rows: list[list[Any]], page: bytes) -> Iterator[Batch]:
    """Each row ends in its properties. Only a large page can hold so much text that it counts."""
    if len(page) > _SMALL_PAGE_BYTES:
        cells = max(cells_of(row[-1].values()) for row in rows)
    else:
        cells = max(len(row[-1]) for row in rows) + CELLS_OF_AN_EMPTY_ROW
    return ((f"UNWIND $rows AS row {query}", {"rows": batch}) for batch in _chunks(rows, cells))
