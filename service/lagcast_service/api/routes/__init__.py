"""The routes of the REST contract, one resource a module."""
