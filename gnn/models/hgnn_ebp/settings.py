"""The settings of HGNN-EBP."""

from pydantic import Field

from knockon.gnn.models.settings import GraphSettings
from knockon.tabular.panel import HOPS


class HgnnEbpSettings(GraphSettings):
    trees: bool = True
    transformer_layers: int = Field(2, ge=1, le=HOPS)
    gcn_layers: int = Field(1, ge=1, le=HOPS)
    gcn_width: int = Field(32, ge=1, le=1024)
    reconstruction: float = Field(0.5, ge=0)
    complete_internal: bool = True
    in_series: bool = Field(True, description="The GCN reads completions, if under three layers.")
    symmetric: bool = Field(False, description="The GCN divides by both ends' degrees.")
    heterogeneous: bool = True
    transformer: bool = True
    internal: bool = True
