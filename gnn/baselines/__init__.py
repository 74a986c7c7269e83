"""The graph networks that HGNN-EBP has to answer to, on its inputs and with its trainer."""

from gnn.baselines.gat import Gat
from gnn.baselines.gcn import Gcn
from gnn.baselines.han import Han
from gnn.baselines.hgt import Hgt
from gnn.baselines.rgcn import Rgcn

__all__ = ["Gat", "Gcn", "Han", "Hgt", "Rgcn"]
