"""From the windows' probabilities to a decision."""
