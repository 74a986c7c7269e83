"""HGNN-EBP: bankruptcy prediction on a heterogeneous graph. See docs/methods/graph-networks.md."""

from knockon.gnn.models.hgnn_ebp.model import HgnnEbp

__all__ = ["HgnnEbp"]
