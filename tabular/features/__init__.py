"""From a snapshot to the panel that models read."""

from knockon.tabular.features.encoder import Encoder

__all__ = ["Encoder"]
