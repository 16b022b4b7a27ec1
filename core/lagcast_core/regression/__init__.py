"""Low-rank tensor regression (Yu and Liu, "Learning from Multiway Data", ICML 2016)."""

from lagcast_core.regression.designs import Design, lagged
from lagcast_core.regression.estimator import NotFittedError
from lagcast_core.regression.slicewise import predict_slicewise, solve_slicewise
from lagcast_core.regression.slicewise_estimators import SlicewiseRegressor, VectorAutoregressor
from lagcast_core.regression.solution import Solution
from lagcast_core.regression.tensor_estimators import (
    CovarianceRegressor,
    MultiTaskRegressor,
    ScalarRegressor,
    SliceSumRegressor,
)
from lagcast_core.regression.tucker import Tucker

__all__ = [
    "CovarianceRegressor",
    "Design",
    "MultiTaskRegressor",
    "NotFittedError",
    "ScalarRegressor",
    "SliceSumRegressor",
    "SlicewiseRegressor",
    "Solution",
    "Tucker",
    "VectorAutoregressor",
    "lagged",
    "predict_slicewise",
    "solve_slicewise",
]
