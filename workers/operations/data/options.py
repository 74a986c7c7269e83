"""What a user can say about a portfolio's data."""

from datetime import date

from knockon.workers.operations.options import Seed
from knockon.workers.operations.train.options import Device, Subgraph


class ImputeOptions(Subgraph, frozen=True):
    as_of: date | None = None
    seed: Seed = 0
    device: Device = "auto"
