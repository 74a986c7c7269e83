"""The six tables in the graph, revision by revision."""
