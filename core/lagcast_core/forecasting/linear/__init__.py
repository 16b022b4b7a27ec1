"""The local filter and the tensor term, which forecast departures from the baseline."""
