"""The graph penalty: trace(Yhat L Yhat^T) is small when linked outputs are predicted alike."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from lagcast_core.errors import InputError
from lagcast_core.regression.solution import check_non_negative

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Laplacian = Any  # a dense array or any of scipy's sparse formats
Metric: TypeAlias = "csr_array | None"  # I + mu L; None stands for I


def output_metric(mu: float, laplacian: Laplacian | None, outputs: int) -> Metric:
    """I + mu L, which weighs the predictions' square in the loss."""
    check_non_negative(mu=mu)
    if not mu or laplacian is None:
        return None
    from scipy import sparse  # slow to import

    matrix: Laplacian = sparse.csr_array(laplacian, dtype=np.float64)
    if matrix.shape != (outputs, outputs):
        raise InputError(f"the Laplacian must be {outputs} x {outputs}, not {matrix.shape}")
    if not np.isfinite(matrix.data).all():
        raise InputError("the Laplacian holds NaN or infinite values")
    if matrix.nnz and not matrix.diagonal().max() > 0:
        raise InputError("the Laplacian has no positive diagonal: is it an adjacency matrix?")
    # The penalty depends on the symmetric part alone.
    return sparse.csr_array(sparse.eye_array(outputs) + mu / 2 * (matrix + matrix.T))
