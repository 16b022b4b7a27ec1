"""One contract for every estimator, then what is particular to each."""

import pickle
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tensorly
from sklearn.base import clone, is_regressor
from sklearn.cross_decomposition import PLSSVD
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lagcast_core.errors import InputError
from lagcast_core.regression import (
    CovarianceRegressor,
    MultiTaskRegressor,
    NotFittedError,
    ScalarRegressor,
    SliceSumRegressor,
    SlicewiseRegressor,
    VectorAutoregressor,
)
from tests.support.planted import chain_laplacian, random_tucker, relative_error, slicewise

SHAPE, RANKS, SAMPLES = (6, 5, 4), (3, 2, 2), 900
W = random_tucker(SHAPE, RANKS, np.random.default_rng(0)).dense()


def by_task(X, W):
    return np.einsum("nd,dn->n", X[:, 2:], W[:, X[:, 0].astype(int), X[:, 1].astype(int)])


# The estimator, the shape of a sample, and its model written out.
MODELS = {
    "slice-wise": (SlicewiseRegressor, (6, 4), slicewise),
    "shared": (SlicewiseRegressor, (6,), slicewise),
    "slice sum": (SliceSumRegressor, (6, 4), partial(np.einsum, "tdm,dpm->tp")),
    "scalar": (ScalarRegressor, SHAPE, partial(np.einsum, "tdpm,dpm->t")),
    "multi-task": (partial(MultiTaskRegressor, tasks=(5, 4)), (8,), by_task),
    "covariance": (CovarianceRegressor, (6, 5), partial(np.einsum, "tdp,dpm->tm")),
}
every_model = pytest.mark.parametrize("name", MODELS)
every_tpg_model = pytest.mark.parametrize("name", list(MODELS)[:-1])
every_method = pytest.mark.parametrize("method", ["preconditioned", "literal"])


def case(name, noise=0.0):
    build, shape, model = MODELS[name]
    rng = np.random.default_rng(1)
    X = rng.standard_normal((SAMPLES, *shape))
    if name == "multi-task":
        X[:, :2] = rng.integers((5, 4), size=(SAMPLES, 2))
    y = model(X, W)
    return build, X, y + noise * y.std() * rng.standard_normal(y.shape)


@every_tpg_model
@every_method
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_recovers_planted_weights(name, method, dtype):
    build, X, y = case(name, noise=0.01)
    model = build(RANKS, method=method).fit(X.astype(dtype), y)
    assert model.status_ == "converged"
    assert model.coef_.dtype == dtype
    assert relative_error(model.coef_, W) < 0.01


@every_model
@pytest.mark.parametrize("ridge", [0, 30])
def test_full_rank_is_least_squares(name, ridge):
    build, X, y = case(name, noise=1)
    units = np.eye(W.size).reshape(-1, *SHAPE)
    matrix = np.stack([MODELS[name][2](X, unit).ravel() for unit in units], axis=1)
    expected = np.linalg.solve(matrix.T @ matrix + ridge * np.eye(W.size), matrix.T @ y.ravel())
    assert relative_error(build(6, ridge=ridge, tol=1e-14).fit(X, y).coef_.ravel(), expected) < 1e-6


@every_tpg_model
@pytest.mark.parametrize("ridge", [0, 30])
def test_the_default_methods_loss_never_rises(name, ridge):
    build, X, y = case(name, noise=0.1)
    losses = build(RANKS, ridge=ridge).fit(X[:150], y[:150]).losses_
    assert np.diff(losses).max() <= 1e-12 * losses[0]


@every_model
def test_predictions_weights_and_factors_agree(name):
    build, X, y = case(name, noise=0.1)
    model = build(RANKS).fit(X, y)
    assert np.allclose(model.predict(X), MODELS[name][2](X, model.coef_))
    assert np.allclose(tensorly.tucker_to_tensor(model.tucker_), model.coef_)
    assert model.tucker_.rank == RANKS
    assert 0.9 < model.score(X, y) < 1
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    assert np.array_equal(clone(model).fit(X, y).coef_, model.coef_)


@every_model
def test_warm_start_resumes_and_survives_a_change_of_rank(name):
    build, X, y = case(name, noise=1)
    model = build(RANKS, warm_start=True, tol=1e-8).fit(X, y)
    cold = model.n_iter_
    assert model.fit(X, y).n_iter_ <= cold / 2
    assert model.set_params(rank=3).fit(X, y).tucker_.rank == (3, 3, 3)


@every_model
def test_grid_search_finds_the_rank(name):
    build, X, y = case(name, noise=0.3)
    assert is_regressor(build())
    assert GridSearchCV(build(), {"rank": [1, RANKS]}, cv=2).fit(X, y).best_params_["rank"] == RANKS


@every_model
def test_misuse_names_the_cause(name):
    build, X, y = case(name)
    with pytest.raises(NotFittedError):
        build().predict(X)
    with pytest.raises(InputError, match="samples"):
        build().fit(X, y[1:])
    with pytest.raises(InputError, match="NaN"):
        build().fit(X, y * np.nan)
    with pytest.raises(InputError, match="no parameter 'alpha'"):
        build().set_params(alpha=1)
    with pytest.raises(InputError, match=r"X has"):
        build().fit(X, y).predict(X[:, 1:])


@every_tpg_model
@every_method
def test_zero_targets_give_zero_weights(name, method):
    build, X, y = case(name)
    assert not build(RANKS, method=method).fit(X, 0 * y).coef_.any()


@every_tpg_model
def test_literal_method_fits_the_sketch_alone(name):
    build, X, y = case(name, noise=0.1)
    options = {"method": "literal", "sketch_size": 20 if name == "multi-task" else 300}
    one, other = (build(RANKS, random_state=s, **options).fit(X, y).coef_ for s in (0, 1))
    assert 1e-3 < relative_error(one, other) < 0.15
    assert relative_error(one, W) < 0.1


def test_a_step_that_is_too_long_is_reported():
    build, X, y = case("slice-wise")
    with pytest.raises(InputError, match="diverges"):
        build(method="literal", step=1).fit(X, y)


def test_both_methods_minimise_the_same_laplacian_penalty():
    build, X, y = case("slice-wise", noise=0.3)
    model = build(RANKS, mu=1, laplacian=chain_laplacian(5), ridge=20, tol=1e-12, max_iter=500)
    default = model.fit(X, y).coef_
    assert relative_error(model.set_params(method="literal").fit(X, y).coef_, default) < 1e-3
    assert relative_error(default, W) > 0.3
    with pytest.raises(InputError, match="needs a laplacian"):
        build(mu=1).fit(X, y)


@every_method
def test_empty_and_small_tasks_borrow_from_the_others(method):
    build, X, y = case("multi-task")
    task = X[:, 0] * 4 + X[:, 1]
    kept = ~np.isin(task, [0, 7, 18]) & ((task != 9) | (np.arange(SAMPLES) < 40))
    model = build(RANKS, method=method, max_iter=1000).fit(X[kept], y[kept])
    assert relative_error(model.predict(X[~kept]), y[~kept]) < 0.01
    with pytest.raises(InputError, match="task indices"):
        model.predict(X + 1)


def test_an_index_never_seen_predicts_zero():
    build, X, y = case("multi-task")
    unseen = X[:, 0] == 2
    assert np.allclose(build(RANKS).fit(X[~unseen], y[~unseen]).predict(X[unseen]), 0)


def test_scalar_response_recovers_an_image_from_fewer_correlated_samples_than_pixels():
    rng = np.random.default_rng(0)
    truth = random_tucker((30, 30), (2, 2), rng).dense()
    X = rng.standard_normal((600, 30, 30)).cumsum(axis=1).cumsum(axis=2)
    assert relative_error(ScalarRegressor(2).fit(X, np.tensordot(X, truth)).coef_, truth) < 1e-3


def test_covariance_model_of_matrices_is_partial_least_squares():
    rng = np.random.default_rng(0)
    X, y = (a - a.mean(axis=0) for a in (rng.random((50, 8)), rng.random((50, 6))))
    expected = PLSSVD(2, scale=False).fit(X, y).x_weights_
    found = CovarianceRegressor(2).fit(X, y).tucker_.factors[0]
    assert np.allclose(found @ found.T, expected @ expected.T)


def test_plain_matrices_work_in_a_pipeline():
    rng = np.random.default_rng(0)
    X = StandardScaler().fit_transform(rng.random((50, 8)))
    y = np.outer(X[:, 0], [1, 2, 3])
    assert np.allclose(
        make_pipeline(StandardScaler(), SlicewiseRegressor(1)).fit(X, y).predict(X), y
    )


@every_method
def test_autoregression_recovers_a_var_and_continues_it(method):
    rng = np.random.default_rng(0)
    truth = random_tucker((16, 8, 3), (2, 2, 2), rng).dense()
    truth *= 0.7 / np.linalg.norm(truth, 2, axis=(0, 1)).max()
    window = rng.standard_normal((6000, 8, 3))

    def following(past):
        return np.einsum("dm,dpm->pm", np.vstack([past[-1], past[-2]]), truth)

    for step in range(2, len(window)):
        window[step] += following(window[:step])
    model = VectorAutoregressor(2, lags=2, method=method).fit(window)
    assert relative_error(model.coef_, truth) < 0.2
    truth = model.coef_
    first, second = model.forecast(window, 2)
    assert np.allclose(first, following(window))
    assert np.allclose(second, following([window[-1], first]))
    assert np.allclose(model.predict(window)[-1], following(window[:-1]))
    assert cross_val_score(model, window, cv=TimeSeriesSplit(2)).min() > 0


def test_import_needs_only_numpy():
    slow = {"scipy", "sklearn", "tensorly"}
    code = f"import sys, lagcast_core.regression; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_manuals_examples_run_as_written():
    page = (Path(__file__).parents[2] / "docs" / "regression.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
