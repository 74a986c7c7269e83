"""Tables in, a versioned graph in Neo4j, point-in-time snapshots out, results back."""
