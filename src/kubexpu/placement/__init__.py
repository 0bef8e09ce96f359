"""Which node and which chips: pure functions over the model."""
