"""First-order MAML: a starting point from which a few confirmed cases teach a new pattern."""
