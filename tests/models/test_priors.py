import json
import subprocess
import sys
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import bnn_vs_gp as bg
from bnn_vs_gp.models.priors import PRIORS, as_prior


def compute_scales(prior, z, width):
    with jax.enable_x64(True):
        return np.array(jax.jit(jax.vmap(lambda z: prior.scales(z, width)))(z))


@pytest.mark.parametrize(
    ("form", "prior"),
    [
        ("gaussian", bg.Gaussian()),
        ("stable", bg.Stable(1.5)),
        (" Stable:1", bg.Stable(1.0)),
        ("student_t:3", bg.StudentT(3)),
        ({"name": "student-t", "df": 2.5}, bg.StudentT(2.5)),
    ],
)
def test_every_form_gives_the_same_network(form, prior):
    net = bg.Network(prior=form)
    assert net == bg.Network(prior=prior)
    assert as_prior(str(prior)) == prior
    assert bg.Network.from_dict(json.loads(json.dumps(net.to_dict()))) == net


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("laplace", "gaussian, stable, student-t"),
        (1.5, "one of"),
        ({"alpha": 1}, "one of"),
        ("stable:2", "under 2"),
        ("stable:0.1", "at least 0.5"),
        ("stable:nan", "finite"),
        ("stable:heavy", "alpha as a number"),
        ("student-t:2", "above 2"),
        ("gaussian:1", "no parameter"),
        ({"name": "stable", "df": 3}, "takes alpha"),
    ],
)
def test_a_bad_prior_is_refused_with_its_cause(form, cause):
    with pytest.raises(bg.InputError, match=cause):
        bg.Network(prior=form)


@pytest.mark.integration
def test_priors_and_input_errors_need_no_jax():
    script = """
import sys, bnn_vs_gp as bg
net = bg.Network(prior="student-t:3")
calls = [(bg.sample_prior, net, [float("nan")]), (bg.mmd2, [1], [2]), (bg.prior_study, net, "x")]
for function, *arguments in calls:
    try:
        function(*arguments)
    except bg.InputError:
        print("jax" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False"] * 3


def test_only_the_stable_prior_has_no_variance():
    finite = {name: prior_class().finite_variance for name, prior_class in PRIORS.items()}
    assert finite == {"gaussian": True, "stable": False, "student-t": True}
    assert "alpha = 2" in bg.Stable().describe()


@pytest.mark.parametrize("df", [2.1, 4, 1e4])
def test_student_t_scale_is_the_inverse_gamma_quantile(df):
    z = np.linspace(-5, 5, 333)
    expected = np.sqrt(stats.invgamma(df / 2, scale=df / 2 - 1).ppf(stats.norm.cdf(z)))
    np.testing.assert_allclose(
        compute_scales(bg.StudentT(df), z[:, None], 2).T, [expected] * 3, rtol=1e-8
    )


@pytest.mark.parametrize("alpha", [0.5, 1.0, 1.9])
def test_stable_weights_are_stable_with_neals_scaling(alpha):
    rng, width, draws = np.random.default_rng(0), 3, 20_000
    factors = compute_scales(bg.Stable(alpha), rng.normal(size=(draws, 2 * width + 2)), width)
    weights = factors * rng.normal(size=factors.shape) / np.sqrt([width] * width + [1])
    distribution = stats.levy_stable(alpha, 0, scale=2**-0.5)
    expected = distribution.rvs(draws, random_state=rng)
    assert stats.ks_2samp(weights[:, 0] * width ** (1 / alpha), expected).pvalue > 1e-3
    assert stats.ks_2samp(weights[:, -1], expected).pvalue > 1e-3


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("prior", [bg.Stable(0.5), bg.Stable(1.99), bg.StudentT(2.01)], ids=str)
def test_scales_and_gradients_are_finite_far_into_the_tails(prior, dtype):
    z = np.random.default_rng(0).choice([-1e6, -8, -7.9, 0, 1, 7.9, 8, 1e6], (200, 4))
    with jax.enable_x64(True):
        z = jnp.asarray(z[:, : prior.coordinates(1)], dtype)
        first = jax.value_and_grad(lambda z: prior.scales(z, 1)[0])
        value, gradient = jax.jit(jax.vmap(first))(z)
        assert value.dtype == dtype
        assert np.isfinite(np.square(value)).all()
        assert (value > 0).all()
        assert np.isfinite(gradient).all()


@pytest.mark.parametrize("prior", [bg.Stable(1.2), bg.StudentT(3)], ids=str)
def test_gradients_match_finite_differences_also_at_zero(prior):
    z = np.array([[0.0] * 4, [1.3, 0, -0.4, 0], [-2.5, 0, 3.1, 0]])[:, : prior.coordinates(1)]
    step = np.full(z.shape[1], 1e-6)
    with jax.enable_x64(True):
        gradient = np.array(jax.jit(jax.vmap(jax.grad(lambda z: prior.scales(z, 1)[0])))(z))
    up, down = np.split(compute_scales(prior, np.vstack([z + step, z - step]), 1)[:, 0], 2)
    np.testing.assert_allclose(gradient @ step, (up - down) / 2, rtol=1e-5)


def test_a_new_prior_is_one_definition(monkeypatch):
    monkeypatch.setitem(PRIORS, "doubled", None)

    @dataclass(frozen=True)
    class Doubled(bg.Gaussian):
        def scales(self, z, width):
            return 2.0

    plain, doubled = (
        bg.sample_prior(bg.Network(depth=1, width=2, prior=name), [1.0], 4)
        for name in ("gaussian", "doubled")
    )
    np.testing.assert_allclose(doubled, 2 * plain)
