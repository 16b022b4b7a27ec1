"""Every route of the REST API, written as a procedure."""
