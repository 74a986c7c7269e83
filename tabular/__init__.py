"""The model contract, the features that every model reads, and the models without a GNN."""
