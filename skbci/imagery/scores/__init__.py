"""From windows to class probabilities: the first stage."""
