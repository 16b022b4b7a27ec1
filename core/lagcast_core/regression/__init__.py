"""Low-rank tensor regression (Yu and Liu, "Learning from Multiway Data", ICML 2016)."""

from lagcast_core.regression.designs import Design, lagged
from lagcast_core.regression.slicewise import predict_slicewise, solve_slicewise
from lagcast_core.regression.solution import Solution
from lagcast_core.regression.tucker import Tucker

__all__ = ["Design", "Solution", "Tucker", "lagged", "predict_slicewise", "solve_slicewise"]
