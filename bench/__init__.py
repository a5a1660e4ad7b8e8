"""Benchmarks of Gale beside its peers."""
