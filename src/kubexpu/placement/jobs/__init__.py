"""Whose turn it is, and what it may take: gangs, queues, reservations and preemption."""
