"""A module for each layer of a host, whose `check` judges it."""
