"""Causal stages on samples, the framer that follows them, and how stages are run."""
