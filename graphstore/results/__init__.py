"""Models, scores, findings and the audit trail, published beside the facts."""
