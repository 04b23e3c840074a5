"""Machinery that both pipelines share. It knows neither of them."""
