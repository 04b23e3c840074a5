"""Causal steps on samples that both pipelines share. Each takes chunks through ``push``."""
