"""What inputs known ahead and the calendar do to a series."""
