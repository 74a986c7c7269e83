"""The commands. Each imports what is heavy inside its body, so that `--help` stays quick."""
