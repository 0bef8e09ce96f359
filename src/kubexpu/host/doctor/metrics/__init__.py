"""`kubexpu doctor metrics`: follows a card's metrics to Prometheus, hop by hop."""
