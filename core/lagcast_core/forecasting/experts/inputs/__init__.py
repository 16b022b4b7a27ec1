"""What inputs known ahead and the calendar add."""
