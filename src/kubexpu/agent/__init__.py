"""The node agent: device plugin, ledger and injection."""
