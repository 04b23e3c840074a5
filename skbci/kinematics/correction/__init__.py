"""From decoded to corrected velocities."""
