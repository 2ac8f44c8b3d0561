import numpy as np
import pytest
from scipy import stats

import bnn_vs_gp as bg

X = np.array([[1.0, -0.5], [0.2, 1.5], [-1.0, -1.0]])
DRAW_COUNT = 20_000


def sample_all_weights(net, x, draws, rng):
    """Return a ReLU network's output, directly from the model convention."""
    h = np.broadcast_to(x, (draws, *x.shape))
    for layer, width in enumerate((*net.widths, 1)):
        var = net.variances.weight_var if layer else net.variances.input_weight_var
        w = rng.normal(0, np.sqrt(var / h.shape[-1]), (draws, h.shape[-1], width))
        f = h @ w + rng.normal(0, np.sqrt(net.bias_var), (draws, 1, width))
        h = np.maximum(f, 0)
    return f[..., 0]


def compute_z_scores(values, expected):
    """Return how many standard errors the mean over the first axis lies from ``expected``."""
    return np.abs(values.mean(0) - expected) / stats.sem(values)


def compute_products(f):
    return f[:, :, None] * f[:, None, :]


@pytest.mark.parametrize(("bias_var", "extra_points"), [(0.2, 0), (0.0, 0), (0.2, 20)])
def test_draws_follow_the_network_that_draws_every_weight(bias_var, extra_points):
    # Units are often inactive. With the extra points, the layers draw their weights.
    x = np.vstack([X, np.arange(2.0 * extra_points).reshape(-1, 2)])
    net = bg.Network(width=[1, 6, 3, 4], input_weight_var=0.8, bias_var=bias_var)
    actual, expected = (
        bg.sample_prior(net, x, DRAW_COUNT)[:, :3],
        sample_all_weights(net, X, DRAW_COUNT, np.random.default_rng(0)),
    )
    assert actual.dtype == np.float64
    for direction in [1, 0, 0], [1, -1, 0], [1, 1, -2]:
        a, b = (np.round(f @ direction, 4) for f in (actual, expected))
        assert stats.ks_2samp(a, b).pvalue > 1e-3
    assert abs((actual == 0).mean() - (expected == 0).mean()) < 4 * np.sqrt(0.5 / DRAW_COUNT)


def test_one_hidden_layer_and_the_gp_have_the_kernel_as_covariance():
    net = bg.Network(depth=1, width=4, activation="erf")
    for sample in bg.sample_prior, bg.sample_gp_prior:
        assert (
            compute_z_scores(compute_products(sample(net, X, DRAW_COUNT)), bg.kernel(net, X)).max()
            < 4
        )


@pytest.mark.parametrize("sample", [bg.sample_prior, bg.sample_gp_prior])
def test_repeated_and_proportional_inputs_are_exact(sample):
    net = bg.Network(depth=2, width=8, bias_var=0)
    f = sample(net, [0.7, -0.7, 0.7, 1.4, 0.0], 500)
    assert f.shape == (500, 5)
    np.testing.assert_array_equal(f[:, 0], f[:, 2])
    np.testing.assert_allclose(f[:, 3], 2 * f[:, 0], atol=1e-4)
    np.testing.assert_allclose(f[:, 4], 0, atol=1e-6)
    assert f[:, 0].std() > 0.3


def test_the_seed_decides_the_draws():
    net = bg.Network(depth=1, width=4, activation="erf")
    first, same_seed, other = (bg.sample_prior(net, X, DRAW_COUNT, seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, same_seed)
    assert not np.isin(first, other).any()
    assert len(np.unique(first[:, 0])) == DRAW_COUNT


def test_a_network_whose_weights_would_fill_terabytes_can_be_drawn():
    f = bg.sample_prior(bg.Network(depth=2, width=500_000), X, 2)
    assert 0 < np.abs(f).max() < 10


def test_many_points_in_several_threads_do_not_hang():
    assert bg.sample_prior(bg.Network(width=200), np.linspace(-2, 2, 120), 24).shape == (24, 120)


def test_overflow_and_impossible_sizes_are_refused():
    with pytest.raises(bg.InputError, match="weight_var"):
        bg.sample_prior(bg.Network(depth=4, width=4, weight_var=1e200), X, 8)
    with pytest.raises(bg.InputError, match="fewer draws"):
        bg.sample_prior(bg.Network(), X, 10**12)
    with pytest.raises(bg.InputError, match="fewer points"):
        bg.sample_prior(bg.Network(width=10**6), np.arange(10.0**6), 1)


def compute_characteristic_terms(f, frequencies):
    """Return each draw's term of the characteristic function at each row of ``frequencies``."""
    return np.cos(f @ np.transpose(frequencies))


def compute_gp_characteristic(net, frequencies):
    return np.exp(-0.5 * np.einsum("ti,ij,tj->t", frequencies, bg.kernel(net, X), frequencies))


def sample_at_widths(prior, widths):
    nets = [bg.Network(width=width, prior=prior) for width in widths]
    return nets[-1], [bg.sample_prior(net, X, DRAW_COUNT) for net in nets]


FREQUENCIES = np.array([[0.3, 0, 0], [1, 0, 0], [0, 2, 0], [1, -1, 0], [0.5, 1, -2]])


def test_gaussian_weights_approach_the_gp():
    net, (narrow, wide) = sample_at_widths("gaussian", [[3, 3], [400, 400]])
    assert (
        compute_z_scores(
            compute_characteristic_terms(narrow, FREQUENCIES),
            compute_gp_characteristic(net, FREQUENCIES),
        ).max()
        > 20
    )
    assert (
        compute_z_scores(
            compute_characteristic_terms(wide, FREQUENCIES),
            compute_gp_characteristic(net, FREQUENCIES),
        ).max()
        < 4
    )


def assert_escapes(net, draws, limit):
    narrow, wide = (compute_characteristic_terms(f, FREQUENCIES) for f in draws)
    assert compute_z_scores(narrow, limit).max() > 10
    assert compute_z_scores(wide, limit).max() < 4
    assert compute_z_scores(wide, compute_gp_characteristic(net, FREQUENCIES)).max() > 10


def test_a_shared_scale_approaches_the_student_t_process():
    net, draws = sample_at_widths("student-t:3", [[3, 3], [400, 400]])
    # With 3 degrees of freedom and covariance K, it is (1 + r) exp(-r), where r² = t K t.
    r = np.sqrt(-2 * np.log(compute_gp_characteristic(net, FREQUENCIES)))
    assert_escapes(net, draws, (1 + r) * np.exp(-r))
    sd = np.sqrt(bg.kernel(net, X)[0, 0])
    assert stats.kstest(draws[1][:, 0], stats.t(3, scale=sd / np.sqrt(3)).cdf).pvalue > 1e-3


@pytest.mark.integration
def test_heavy_tails_approach_the_stable_process():
    alpha = 1.2
    net, draws = sample_at_widths(f"stable:{alpha}", [[3, 3], [400, 400]])
    # The last layer's pre-activations are the GP of the network with one layer fewer.
    u = np.random.default_rng(0).multivariate_normal(
        [0, 0, 0], bg.kernel(bg.Network(depth=1), X), 10**6
    )
    exponent = net.weight_var ** (alpha / 2) * (
        np.abs(np.maximum(u, 0) @ FREQUENCIES.T) ** alpha
    ).mean(0)
    exponent += net.bias_var ** (alpha / 2) * np.abs(FREQUENCIES.sum(1)) ** alpha
    assert_escapes(net, draws, np.exp(-exponent / 2 ** (alpha / 2)))


def test_a_bottleneck_approaches_a_composition_of_two_gps():
    net, draws = sample_at_widths("gaussian", [[2, 1, 2], [400, 1, 400]])
    u = np.random.default_rng(0).multivariate_normal(
        [0, 0, 0], bg.kernel(bg.Network(depth=1), X), 400_000
    )
    # Given the bottleneck's activity h, the rest is a GP with Cho and Saul's kernel.
    inner = net.weight_var * compute_products(np.maximum(u, 0)) + net.bias_var
    norms = np.sqrt(compute_products(np.einsum("dii->di", inner)))
    angle = np.arccos(np.clip(inner / norms, -1, 1))
    arc = norms * (np.sin(angle) + (np.pi - angle) * np.cos(angle)) / (2 * np.pi)
    outer = net.weight_var * arc + net.bias_var
    assert_escapes(
        net,
        draws,
        np.exp(-0.5 * np.einsum("ti,dij,tj->dt", FREQUENCIES, outer, FREQUENCIES)).mean(0),
    )
