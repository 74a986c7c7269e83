"""Use cases on whole portfolios, which span the graph and the model store."""

from pathlib import Path
from typing import Any

from knockon.graphstore import accounts, backup, portfolios, recovery
from knockon.graphstore.connection import Store
from knockon.graphstore.exchange import write_graphml
from knockon.graphstore.facts.pull import pull
from knockon.graphstore.jobs import records
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results.models import model_records
from knockon.modelling.files import flaw
from knockon.portfolio.errors import InputError
from knockon.portfolio.files.writing import write_csv, write_tables
from knockon.portfolio.tables import Tables
from knockon.workers.operations.analyses.keeping import tables_of_all
from knockon.workers.operations.data.imputing import imputed_cells
from knockon.workers.operations.data.overview import listing
from knockon.workers.runtime.cluster import forget
from knockon.workers.runtime.files import Folder, models_of


def name_after(path: Path) -> str:
    """`books/retail.csv.gz` gives `retail`, and a folder its whole name."""
    path = path.resolve()
    return (path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem).strip()


def delete(store: Store, files: Folder, portfolio: Portfolio) -> None:
    """Its jobs go too, since their results hold its data. So do the grants on its name."""
    accounts.withdraw_all(store, portfolio.name)
    for job in records.of_portfolio(store, portfolio.name):
        forget(store, files, job)
    recovery.delete(store, portfolio)
    models_of(files, portfolio).delete()


def export(
    store: Store, name: str | None, out: Path, format: str, revision: int | None
) -> dict[str, Any]:
    """Write a revision as tables that load back equal, or as one GraphML file."""
    snapshot = pull(store, name, revision=revision)
    rows = {table: len(frame) for table, frame in snapshot.frames()}
    if format == "graphml":
        write_graphml(snapshot, out)
    else:
        write_tables(_in_order(snapshot), out, format=format)
        imputed = imputed_cells(
            store, portfolios.find(store, snapshot.portfolio), snapshot.revision
        )
        (out / "imputed.csv").unlink(missing_ok=True)
        if len(imputed):
            write_csv(imputed, out / "imputed.csv")
            rows["imputed"] = len(imputed)
    return {
        "portfolio": snapshot.portfolio,
        "revision": snapshot.revision,
        "out": str(out),
        "rows": rows,
    }


def _in_order(tables: Tables) -> Tables:
    """Neo4j gives rows in no fixed order, and two exports of one revision should be the same."""
    frames = {table: rows.sort_values(list(rows.columns)) for table, rows in tables.frames()}
    return Tables.of(frames, tables.kinds, synthetic=tables.synthetic, money=tables.money)


def back_up(
    store: Store, files: Folder, name: str | None, path: Path, *, allow_missing_models: bool = False
) -> dict[str, list[str]]:
    """Back up one portfolio, or all of them. Gives each one's name, and the models it lacks."""
    names = [portfolios.find(store, name).name] if name else [row["name"] for row in listing(store)]
    if not names:
        raise InputError("There is no portfolio to back up.")
    lacking = {}

    def model_files(portfolio: Portfolio) -> dict[str, bytes]:
        whole, flaws = _whole_models(store, files, portfolio)
        if flaws and not allow_missing_models:
            listed = "; ".join(f"{model} ({cause})" for model, cause in flaws.items())
            raise InputError(
                f"No backup was made. The model store at {files.url} lacks models of "
                f"{portfolio.name}: {listed}. Check KNOCKON_MODEL_URL. If they are gone for good, "
                "--allow-missing-models saves the rest."
            )
        lacking[portfolio.name] = list(flaws)
        return whole | tables_of_all(store, files, portfolio)

    backup.write(store, names, path, model_files)
    return lacking


def restore(
    store: Store, files: Folder, path: Path, name: str | None, new_name: str | None
) -> dict[str, list[str]]:
    """Restore all of a backup's portfolios, or one. Gives each name, and the models it lacks."""
    if new_name is not None:
        portfolios.check_new_name(store, new_name)
    names = backup.restore(
        store,
        path,
        lambda portfolio, models: models_of(files, portfolio).write_all(models),
        only=name,
        rename=new_name,
    )
    return {
        each: list(_whole_models(store, files, portfolios.find(store, each))[1]) for each in names
    }


def _whole_models(
    store: Store, files: Folder, portfolio: Portfolio
) -> tuple[dict[str, bytes], dict[str, str]]:
    """The files of the published models that are whole, and what is wrong with each other one."""
    whole: dict[str, bytes] = {}
    flaws = {}
    for model in (record["model_id"] for record in model_records(store, portfolio)):
        found = (models_of(files, portfolio) / model).read_all()
        if cause := flaw(found):
            flaws[model] = cause
        else:
            whole |= {f"{model}/{name}": content for name, content in found.items()}
    return whole, flaws
