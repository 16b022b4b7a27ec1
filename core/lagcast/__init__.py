"""Tables in, tables out: reading, settings, results and plots."""
