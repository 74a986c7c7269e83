"""A private Neo4j, Valkey and worker under `KNOCKON_HOME`, started on demand."""
