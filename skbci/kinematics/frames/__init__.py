"""From EEG to the columns of an ERSP."""
