"""What the search for paths needs of a network, in arrays that can be kept and shared."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from knockon.contagion.arrays import Positions
from knockon.contagion.gaps import Gap, describe
from knockon.contagion.hops import hops_of
from knockon.contagion.network import Network
from knockon.contagion.roster import Roster
from knockon.contagion.search import Edges

TIE_BREAK = 1e-9
"""The most that a hop's weight is moved to settle ties, as a share of its strength."""


@dataclass(frozen=True, eq=False)
class Routes(Roster):
    """`hops` has the strongest hop of each pair, by sender, with the `weight` that ranks it.

    `inward` is the same edges from receiver to sender, and `turned` their rows in `hops`.
    """

    entities: pd.DataFrame
    hops: pd.DataFrame
    inward: Edges
    turned: Positions
    about: dict[str, Any]
    """The network's summary."""
    generated: bool

    @classmethod
    def of(cls, network: Network, assumed_strength: float) -> Self:
        hops = _strongest(hops_of(network, assumed_strength))
        senders, receivers, weights = _outward(hops)
        turned = np.argsort(receivers, kind="stable")
        return cls(
            network.entities[["id", "name", "standing", "in_default"]],
            hops,
            Edges(receivers, senders, weights).only(turned),
            turned,
            network.summary([]),
            network.synthetic,
        )

    def arrays(self) -> dict[str, Any]:
        parts: dict[str, Any] = {
            "entities": self.entities,
            "hops": self.hops,
            "inward": self.inward._asdict(),
        }
        return {
            f"{part}.{name}": values for part in parts for name, values in parts[part].items()
        } | {
            "turned": self.turned,
            "about": pd.array([json.dumps(self.about)], dtype="str"),
            "synthetic": np.array(self.synthetic),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """This copies nothing."""

        def part(prefix: str) -> dict[str, Any]:
            named = (name for name in arrays if name.startswith(prefix))
            return {name.removeprefix(prefix): arrays[name] for name in named}

        return cls(
            pd.DataFrame(part("entities."), copy=False),
            pd.DataFrame(part("hops."), copy=False),
            Edges(**part("inward.")),
            arrays["turned"],
            json.loads(arrays["about"][0]),
            bool(arrays["synthetic"]),
        )

    @property
    def outward(self) -> Edges:
        return _outward(self.hops)

    @property
    def moment(self) -> pd.Timestamp | None:
        return self.about["as_of"] and pd.Timestamp(self.about["as_of"])

    @property
    def synthetic(self) -> bool:
        return self.generated

    def summary(self, gaps: list[Gap]) -> dict[str, Any]:
        """As the network's."""
        return self.about | {"gaps": describe(gaps, self.ids) + self.about["gaps"]}


def _outward(hops: pd.DataFrame) -> Edges:
    return Edges(*(hops[column].to_numpy() for column in ("sender", "receiver", "weight")))


def _strongest(hops: pd.DataFrame) -> pd.DataFrame:
    least_base = TIE_BREAK * hops["at_risk"].max()
    times_base = (hops["at_risk"] / hops["base"].clip(lower=least_base)).fillna(1).clip(lower=1)
    handicap = TIE_BREAK * (1 + 1 / (1 + np.log(times_base))) / 2
    hops = hops.assign(weight=hops["strength"] * (1 - handicap))
    pair = hops["sender"].to_numpy() << 32 | hops["receiver"].to_numpy()
    order = np.lexsort((-hops["weight"].to_numpy(), pair))
    return hops.take(order[np.diff(pair[order], prepend=-1) != 0]).reset_index(drop=True)
