"""Regression problems made from a known low-rank W."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian

from lagcast_core.regression.tucker import Tucker, orthonormal


def random_tucker(shape, ranks, rng):
    factors = [orthonormal(rng.standard_normal(size)) for size in zip(shape, ranks, strict=True)]
    return Tucker(rng.standard_normal(ranks), factors)


def slicewise(X, W):
    return np.einsum("td,dpm->tpm" if X.ndim == 2 else "tdm,dpm->tpm", X, W)


def planted_slicewise(samples, shape, ranks, noise=0.0, shared=False, seed=0):
    """X, Y and W. The inputs' scales fall to a tenth, so that X is not an isometry."""
    rng = np.random.default_rng(seed)
    W = random_tucker(shape, ranks, rng).dense()
    X = rng.standard_normal((samples, shape[0], shape[2])) * np.geomspace(1, 0.1, shape[0])[:, None]
    X = X[:, :, 0] if shared else X
    Y = slicewise(X, W)
    return X, Y + noise * Y.std() * rng.standard_normal(Y.shape), W


def chain_laplacian(size):
    return laplacian(sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(size, size))).tocsr()


def objective(X, Y, W, ridge=0.0, mu=0.0):
    """The slice-wise loss written out, with the Laplacian of a chain."""
    fitted = slicewise(X, W)
    roughness = np.square(np.diff(fitted, axis=1)).sum()
    return np.square(Y - fitted).sum() + ridge * np.square(W).sum() + mu * roughness


def relative_error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)
