"""Readings that were improbable given their past and the other series, and silent series."""

from lagcast_core.insights.anomalies.found import KINDS, Anomalies
from lagcast_core.insights.anomalies.scan import THRESHOLD, find_anomalies, recent_rows

__all__ = ["KINDS", "THRESHOLD", "Anomalies", "find_anomalies", "recent_rows"]
