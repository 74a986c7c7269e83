"""Graph neural networks on DGL."""

import os

# DGL reads this once, when it is imported. Without it, DGL prints a notice and writes to ~/.dgl.
os.environ["DGLBACKEND"] = "pytorch"
