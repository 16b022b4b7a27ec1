"""What all estimators share: scikit-learn's conventions, without importing it."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, fields
from types import SimpleNamespace
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from lagcast_core.arrays import Floats
from lagcast_core.errors import InputError
from lagcast_core.regression.designs import as_floats
from lagcast_core.regression.gauss_newton import gauss_newton_iterates
from lagcast_core.regression.literal import literal_iterates
from lagcast_core.regression.problems import Problem
from lagcast_core.regression.sketches import SketchKind, check_sketch
from lagcast_core.regression.solution import Solution, Status, check_non_negative, converge
from lagcast_core.regression.tucker import Rank, Tucker, feasible_rank, hosvd

Variant = Literal["preconditioned", "literal"]


class NotFittedError(InputError, AttributeError):
    """`fit` has not been called."""


@dataclass(eq=False)
class Estimator(ABC):
    """A linear model, without an intercept, whose weights W have a Tucker rank per mode.

    rank: one for all modes or one each; lowered where the shape of W demands it.
    ridge: the weight of |W|^2 beside the sum of squared errors.
    tol, max_iter: stop once an iteration changes the loss by this share, or after so many.
    warm_start: begin `fit` from the last fit's weights, if W has the same shape.
    """

    rank: Rank = 4
    _: KW_ONLY
    ridge: float = 0.0
    tol: float = 1e-4
    max_iter: int = 100
    warm_start: bool = False

    @abstractmethod
    def predict(self, X: ArrayLike, /) -> Floats: ...

    @property
    def solution_(self) -> Solution:
        if "_solution" not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted: call fit first")
        return self._solution

    @property
    def coef_(self) -> Floats:
        """The dense W, formed on each access."""
        return self.solution_.weights.dense()

    @property
    def tucker_(self) -> Any:
        """W as a `tensorly.tucker_tensor.TuckerTensor` with orthonormal factors."""
        from tensorly.tucker_tensor import TuckerTensor

        return TuckerTensor(self.solution_.weights)

    @property
    def status_(self) -> Status:
        return self.solution_.status

    @property
    def n_iter_(self) -> int:
        return self.solution_.iterations

    @property
    def losses_(self) -> list[float]:
        return self.solution_.losses

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """R^2, pooled over all outputs."""
        actual = as_floats(y)
        error = np.square(actual - self.predict(X).reshape(actual.shape)).sum()
        spread = np.square(actual - actual.mean(axis=0)).sum()
        return float(1 - error / spread) if spread else float(error == 0)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise InputError(f"{type(self).__name__} has no parameter {min(unknown)!r}")
        vars(self).update(params)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_solution" in vars(self)

    def __sklearn_tags__(self) -> SimpleNamespace:
        return SimpleNamespace(
            estimator_type="regressor",
            requires_fit=True,
            array_api_support=False,
            input_tags=SimpleNamespace(pairwise=False, sparse=False),
            target_tags=SimpleNamespace(multi_output=True),
            classifier_tags=None,
            regressor_tags=None,
            transformer_tags=None,
        )

    def _start(self, shape: tuple[int, ...]) -> Tucker | None:
        if (
            self.warm_start
            and self.__sklearn_is_fitted__()
            and self._solution.weights.shape == shape
        ):
            return self._solution.weights
        return None

    def _fitted(self, solution: Solution) -> Self:
        self._solution: Solution = solution
        return self


@dataclass(eq=False, kw_only=True)
class ProjectedGradientEstimator(Estimator):
    """An estimator that the paper's algorithm can fit.

    method: "preconditioned" minimises the exact loss; "literal" is the paper's iteration, on the
        sketched data alone if `sketch_size` is given, and its losses are the sketched ones.
    sketch, sketch_size, random_state: the kind of sketch, its rows, and its seed.
    step: the literal method's step; by default, the inverse of the largest curvature.
    """

    method: Variant = "preconditioned"
    sketch: SketchKind = "count"
    sketch_size: int | None = None
    step: float | None = None
    random_state: int | None = 0

    def _fit_problem(self, problem: Problem) -> Self:
        if self.method not in get_args(Variant):
            raise InputError(f"method must be one of {get_args(Variant)}, not {self.method!r}")
        check_non_negative(ridge=self.ridge, step=self.step or 0)
        check_sketch(self.sketch, self.sketch_size)
        ranks, start = feasible_rank(self.rank, problem.shape), self._start(problem.shape)
        if start is not None:
            weights = start.dense().astype(problem.inputs.dtype)
            start = hosvd(weights, ranks) if weights.any() else None
        if self.method == "preconditioned":
            iterates = gauss_newton_iterates(problem, ranks, float(self.ridge), start)
        else:
            if self.sketch_size:
                rng = np.random.default_rng(self.random_state)
                problem = problem.sketched(self.sketch, self.sketch_size, rng)
            iterates = literal_iterates(problem, ranks, float(self.ridge), start, self.step)
        found = converge(iterates, problem.zero_loss, problem.inputs.dtype, self.tol, self.max_iter)
        return self._fitted(Solution(*found))
