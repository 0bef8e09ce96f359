"""Living beside another device plugin, and with the pods that it leaves behind."""
