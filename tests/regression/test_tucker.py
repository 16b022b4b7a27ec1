import numpy as np
import pytest
import tensorly
from scipy import sparse
from tensorly.decomposition import tucker

from lagcast_core.errors import InputError
from lagcast_core.regression.cholesky import Cholesky
from lagcast_core.regression.sketches import draw_sketch
from lagcast_core.regression.tangent import Tangent
from lagcast_core.regression.tucker import feasible_rank, hosvd, orthonormal, project
from tests.support.planted import random_tucker, relative_error


@pytest.mark.parametrize(
    ("shape", "ranks"), [((9, 7), (3, 3)), ((12, 9, 6), (4, 3, 2)), ((6, 5, 4, 7), (2, 3, 2, 2))]
)
def test_projection_agrees_with_tensorly(shape, ranks):
    rng = np.random.default_rng(0)
    tensor = random_tucker(shape, ranks, rng).dense() + 0.03 * rng.standard_normal(shape)
    expected = tensorly.tucker_to_tensor(tucker(tensor, ranks, tol=1e-14, n_iter_max=500))
    start = random_tucker(shape, ranks, rng).factors
    found = project(tensor, start, tolerance=1e-15, max_sweeps=500)
    assert relative_error(found.dense(), expected) < 1e-6
    assert relative_error(project(tensor, found.factors, max_sweeps=1).dense(), expected) < 1e-6
    assert relative_error(hosvd(tensor, ranks).dense(), expected) < 0.1


def test_ranks_are_lowered_to_what_the_shape_allows():
    assert feasible_rank(4, (30, 20, 2)) == (4, 4, 2)
    assert feasible_rank((2, 30, 3), (30, 20, 5)) == (2, 6, 3)
    for rank in (0, 2.5, (2, 2), (2, -1, 2), "2"):
        with pytest.raises(InputError, match="rank"):
            feasible_rank(rank, (5, 5, 5))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("smallest", [1, 1e-3, 1e-9, 0])
def test_orthonormal_completes_dependent_columns(dtype, smallest):
    rng = np.random.default_rng(1)
    beside = np.linalg.qr(rng.standard_normal((400, 5))).Q.astype(dtype)
    columns = rng.standard_normal((400, 6)) * [1, 1, 1, *[smallest] * 3] @ rng.random((6, 6))
    columns = (columns + beside @ rng.random((5, 6))).astype(dtype)
    basis = np.hstack([beside, orthonormal(columns, beside)])
    assert np.allclose(basis.T @ basis, np.eye(11), atol=1e-5)
    assert relative_error(basis @ (basis.T @ columns), columns) < 1e-5


def test_tangent_space_holds_the_derivative_of_the_factors_and_projects_orthogonally():
    rng = np.random.default_rng(2)
    point = random_tucker((7, 6, 5), (3, 2, 2), rng)
    tangent = Tangent(point)

    def projected(tensor):
        return tangent.tensor(tangent.coordinates(tensor[None])[0])

    moved = [factor + 1e-7 * rng.standard_normal(factor.shape) for factor in point.factors]
    derivative = point._replace(factors=moved).dense() - point.dense()
    assert relative_error(projected(derivative), derivative) < 1e-5
    outside = rng.standard_normal(point.shape)
    assert np.vdot(outside - projected(outside), projected(outside)) == pytest.approx(0, abs=1e-10)
    assert relative_error(projected(outside), outside) > 0.5


@pytest.mark.parametrize("kind", ["count", "sparse", "gaussian"])
def test_sketches_are_isometries_on_average(kind):
    rng = np.random.default_rng(3)
    sketches = [sparse.csc_array(draw_sketch(kind, 20, 12, rng)).toarray() for _ in range(300)]
    assert np.allclose(np.mean([s.T @ s for s in sketches], axis=0), np.eye(12), atol=0.08)
    assert ((np.count_nonzero(sketches[0], axis=0) == 1).all()) == (kind == "count")


@pytest.mark.parametrize("size", [1, 48, 130])
def test_blocked_cholesky_solves(size):
    rng = np.random.default_rng(4)
    rows, columns = rng.standard_normal((100, size)), rng.standard_normal((size, 3))
    expected = np.linalg.solve(rows.T @ rows + 0.5 * np.eye(size), columns)
    assert np.allclose(Cholesky(rows.T @ rows, 0.5).solve(columns.T), expected.T)
