"""Fit all that ships fitted: the reference model, and the starts of `maml` and `protonet`.

    python -m benchmarks.pretrain US_LISTED POLISH_CSV [--out FOLDER]

Without `--out`, it replaces the weights in the package.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchmarks.countries import polish_book, us_book
from knockon.tabular.models.neural.maml import model as maml
from knockon.tabular.models.neural.maml.pretraining import pretrain as pretrain_maml
from knockon.tabular.models.neural.protonet import model as protonet
from knockon.tabular.models.neural.protonet.pretraining import pretrain as pretrain_protonet
from knockon.tabular.models.reference import shipped
from knockon.tabular.models.reference.pretraining import Book, fit_prior
from knockon.tabular.models.reference.prior import FILE as PRIOR_FILE


def pretrain(books: Sequence[Book], folder: Path) -> None:
    prior = fit_prior(books)
    files = {
        maml.WEIGHTS_FILE: pretrain_maml(books, prior),
        protonet.WEIGHTS_FILE: pretrain_protonet(books, prior),
        PRIOR_FILE: f"{prior.model_dump_json(indent=1)}\n".encode(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("us", type=Path)
    parser.add_argument("poland", type=Path)
    parser.add_argument("--out", type=Path, default=shipped.FOLDER)
    arguments = parser.parse_args()
    pretrain([us_book(arguments.us), polish_book(arguments.poland)], arguments.out)
