"""The graph networks that HGNN-EBP has to answer to, on its inputs and with its trainer."""

from knockon.gnn.models.baselines.gat import Gat
from knockon.gnn.models.baselines.gcn import Gcn
from knockon.gnn.models.baselines.han import Han
from knockon.gnn.models.baselines.hgt import Hgt
from knockon.gnn.models.baselines.rgcn import Rgcn

__all__ = ["Gat", "Gcn", "Han", "Hgt", "Rgcn"]
