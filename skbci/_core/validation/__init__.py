"""The one input gate: EEG, targets, settings and sizes are checked here and nowhere else."""
