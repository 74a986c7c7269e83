"""Fraud models: the training path of firms, with transactions for rows."""
