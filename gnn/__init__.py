"""Graph neural networks on DGL."""
