"""Incidents: spells in which a series is far from what was to be expected, stuck or silent.

An incident begins with a jump (`jumps`) or a drift (`drifts`) that nothing excuses (`excuses`), and
is followed until the series is back (`incidents`). `runs` finds stuck and silent series.
"""

from lagcast_core.insights.anomalies.found import KINDS, ONGOING, Anomalies
from lagcast_core.insights.anomalies.scan import THRESHOLD, find_anomalies, recent_rows

__all__ = ["KINDS", "ONGOING", "THRESHOLD", "Anomalies", "find_anomalies", "recent_rows"]
