"""From EEG to conditioned windows."""
