"""Times in every spelling, to step numbers or nanoseconds since 1970 in UTC."""
