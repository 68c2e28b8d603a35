"""Runs a shop of real programs on loopback, injects faults, and records scenarios."""
