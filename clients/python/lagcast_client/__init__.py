"""Python client for lagcast."""
