"""From the columns of an ERSP to velocities."""
