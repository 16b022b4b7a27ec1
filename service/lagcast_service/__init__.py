"""The lagcast service and its command line."""
