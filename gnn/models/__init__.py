"""HGNN-EBP and the graph networks that it is compared with."""
