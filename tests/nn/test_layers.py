import copy
import pickle

import numpy as np
import pytest
import torch
from scipy.interpolate import BSpline
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

from kanbench.errors import InputError
from kanbench.nn import KAN, KANLinear

BASES = ["bspline", "rbf"]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def shaken(model, spread=0.5):
    """Far from its start, where the splines are small and their weights all 1."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(spread * torch.randn_like(parameter))
    return model


def rows(n, width, reach=2.0, dtype=torch.float64):
    return reach * (2 * torch.rand(n, width, dtype=dtype) - 1)


def reference_bases(layer, x):
    """(n, inputs, functions), from SciPy or from the definition of a Gaussian."""
    knots, x = layer.knots.numpy(), x.numpy()
    if layer.basis.equidistant_only:
        return np.exp(-(((x[:, :, None] - knots) / np.diff(knots)[:, :1]) ** 2))
    span = layer.basis.k + 2
    elements = [
        [BSpline.basis_element(t[b : b + span], extrapolate=False)(u) for b in range(len(t) - span + 1)]
        for t, u in zip(knots, x.T, strict=True)
    ]
    return np.nan_to_num(elements).transpose(2, 0, 1)


@pytest.mark.parametrize(
    ("basis", "k"), [*(("bspline", k) for k in (0, 1, 2, 3, 5, 8)), ("rbf", 1), ("rbf", 3)]
)
@pytest.mark.parametrize(("n", "n_outputs"), [(5, 3), (200, 1), (200, 40)])  # each takes other kernels
def test_a_layer_is_its_definition_on_uneven_knots_and_beyond_them(basis, k, n, n_outputs):
    layer = KANLinear(3, n_outputs, basis, grid=6, k=k, dtype=torch.float64)
    layer.update_grid(rows(100, 3, reach=1) ** 3)
    x = rows(n, 3, reach=5) * torch.rand(n, 3)
    c, spline_weight, residual_weight = (p.detach().numpy() for p in shaken(layer).parameters())
    bases = reference_bases(layer, x)
    expected = (
        np.einsum("nib,ibo,io->no", bases, c, spline_weight) + (x * x.sigmoid()).numpy() @ residual_weight
    )
    with torch.no_grad():
        np.testing.assert_allclose(layer.bases(x), bases, atol=1e-12)
        np.testing.assert_allclose(layer(x), expected, atol=1e-11)
        np.testing.assert_allclose(layer.edges(x).sum(1), expected, atol=1e-11)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({}, 4050),
        ({"residual": False}, 3780),
        ({"spline_weight": False}, 3780),
        ({"residual": False, "spline_weight": False}, 3510),
    ],
)
@pytest.mark.parametrize("basis", BASES)
def test_switches_give_kanlibs_parameter_counts(basis, options, count):
    model = KAN([8, 30, 1], basis, grid=10, k=3, **options)
    assert sum(p.numel() for p in model.parameters()) == count


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("layer_norm", [False, True])
def test_first_and_second_derivatives_match_finite_differences(basis, layer_norm):
    model = shaken(KAN([3, 4, 1], basis, grid=3, layer_norm=layer_norm, dtype=torch.float64), 0.2)
    names, parameters = zip(*model.named_parameters(), strict=True)

    def function(x, *values):
        return torch.func.functional_call(model, dict(zip(names, values, strict=True)), x)

    arguments = (rows(4, 3).requires_grad_(), *parameters)
    assert torch.autograd.gradcheck(function, arguments, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(function, arguments, fast_mode=True)


@pytest.mark.parametrize("basis", BASES)
def test_transforms_and_tracers_see_the_same_function(basis):
    model, x = shaken(KAN([3, 4, 1], basis, dtype=torch.float64)), rows(6, 3).requires_grad_()
    (slopes,) = torch.autograd.grad(model(x).sum(), x)
    torch.testing.assert_close(torch.func.vmap(torch.func.grad(lambda row: model(row)[0]))(x), slopes)
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(model(forward_ad.make_dual(x, torch.ones_like(x)))).tangent
    torch.testing.assert_close(tangent[:, 0], slopes.sum(1))
    fixed, scales = x.detach(), torch.tensor([1.0, 2.0], dtype=torch.float64)
    torch.testing.assert_close(torch.func.vmap(lambda scale: scale * model(fixed))(scales)[1], 2 * model(x))
    torch.testing.assert_close(make_fx(model)(rows(6, 3) / 2)(fixed), model(x))
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(torch.autograd.grad(compiled(x).sum(), x)[0], slopes)
    torch.testing.assert_close(torch.export.export(model, (rows(6, 3),)).module()(x), model(x))


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("shape", [(3,), (0, 3), (2, 5, 3), (2, 1, 20, 3)])
def test_leading_dimensions_are_free(basis, shape):
    model, x = shaken(KAN([3, 4, 2], basis)), torch.randn(shape)
    y = model(x)
    y.sum().backward()
    assert y.shape == (*shape[:-1], 2)
    with torch.no_grad():
        for row, expected in zip(x.reshape(-1, 3), y.reshape(-1, 2), strict=True):
            torch.testing.assert_close(model(row), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_other_dtypes_agree_to_their_precision(basis, dtype):
    layer, x = shaken(KANLinear(3, 2, basis, dtype=torch.float64)), rows(50, 3)
    y = copy.deepcopy(layer).to(dtype)(x.to(dtype))
    y.sum().backward()
    assert y.dtype == dtype
    torch.testing.assert_close(y.double(), layer(x), atol=40 * torch.finfo(dtype).eps, rtol=0)


@pytest.mark.parametrize("basis", BASES)
def test_autocast(basis):
    model, x = KAN([3, 4, 2], basis), rows(50, 3, dtype=torch.float32)
    with torch.autocast("cpu"):
        y = model(x)
    y.sum().backward()
    torch.testing.assert_close(y.float(), model(x), atol=0.03, rtol=0)


@needs_gpu
@pytest.mark.parametrize("basis", BASES)
def test_a_gpu_agrees_with_the_cpu(basis):
    start, x, results = shaken(KAN([3, 4, 2], basis, dtype=torch.float64), 0.2), rows(100, 3), []
    for device in ("cpu", "cuda"):
        model, u = copy.deepcopy(start).to(device), x.to(device).clone().requires_grad_()
        model.update_grid(u)
        model.extend_grid(10)
        (slopes,) = torch.autograd.grad(model(u).sum(), u, create_graph=True)
        slopes.square().sum().backward()
        results.append(
            [model(u), u.grad, model.layers[0].coefficients.grad, model.to_network().predict(x.numpy())]
        )
    torch.testing.assert_close(*results, check_device=False, atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("value", [0.0, 3.0, -1e9])
def test_constant_and_distant_inputs_stay_finite(basis, value):
    model, x = shaken(KAN([2, 3, 1], basis)), torch.full((30, 2), value, requires_grad=True)
    for _ in range(2):
        y = model(x)
        assert y.isfinite().all()
        assert all(g.isfinite().all() for g in torch.autograd.grad(y.sum(), [x, *model.parameters()]))
        assert model.layers[0].bases(x).isfinite().all()
        model.update_grid(x)


@pytest.mark.parametrize("basis", BASES)
def test_nan_is_passed_on_in_its_own_row_only(basis):
    x = torch.tensor([[0.1], [torch.nan], [torch.inf]])
    assert KANLinear(1, 1, basis, residual=False)(x).isnan()[:, 0].tolist() == [False, True, False]


@pytest.mark.parametrize("k", [0, 1, 3, 5])
@pytest.mark.parametrize("uneven", [False, True])
def test_nested_extension_keeps_the_function_on_the_whole_line(k, uneven):
    model, x = KAN([2, 3, 1], grid=4, k=k), rows(500, 2, reach=4, dtype=torch.float32)
    if uneven:
        model.update_grid(torch.randn(100, 2) / 2)
    before = shaken(model, 0.2)(x)
    model.extend_grid(12)
    assert model.layers[0].coefficients.shape == (2, 12 + k, 3)
    assert (model(x) - before).abs().max() < 1e-5


@pytest.mark.parametrize(("basis", "grid", "tolerance"), [("bspline", 17, 5e-3), ("rbf", 10, 5e-3)])
def test_other_extensions_keep_the_function_closely_on_the_range(basis, grid, tolerance):
    layer, x = shaken(KANLinear(2, 2, basis, grid=5), 0.3), rows(500, 2, reach=1, dtype=torch.float32)
    before = layer(x)
    layer.extend_grid(grid)
    assert layer.grid == grid
    assert (layer(x) - before).abs().max() < tolerance


@pytest.mark.parametrize("basis", BASES)
def test_a_grid_update_follows_the_data_and_keeps_the_function(basis):
    layer, x = shaken(KANLinear(1, 2, basis, grid=8), 0.3), 0.6 * torch.rand(400, 1) ** 2
    before = layer(x)
    layer.update_grid(x)
    breaks = layer.basis.breaks(layer.knots)[0]
    even, quantiles = torch.linspace(x.min(), x.max(), 9), x.quantile(torch.linspace(0, 1, 9))
    torch.testing.assert_close(breaks, even if basis == "rbf" else 0.02 * even + 0.98 * quantiles)
    assert (layer(x) - before).abs().max() < 5e-3


@pytest.mark.parametrize("basis", BASES)
def test_copies_and_state_dicts_survive_grid_changes(basis):
    model, fresh, x = shaken(KAN([2, 3, 1], basis)), KAN([2, 3, 1], basis), torch.randn(50, 2)
    model.update_grid(x)
    model.extend_grid(9)
    fresh.load_state_dict(model.state_dict())
    for other in (fresh, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert torch.equal(other(x), model(x))


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("options", [{}, {"residual": False, "spline_weight": False}, {"k": 1}])
def test_the_network_predicts_what_the_module_does(basis, options):
    model, x = KAN([3, 4, 3, 2], basis, dtype=torch.float64, **options), rows(300, 3, reach=6)
    model.update_grid(x / 6)
    expected = shaken(model)(x).detach()
    np.testing.assert_allclose(model.to_network().predict(x.numpy()), expected, atol=1e-9)


def test_penalties_measure_size_and_evenness():
    layer = KANLinear(2, 3, residual=False)
    with torch.no_grad():
        layer.coefficients.fill_(-0.5)  # B-splines add up to 1, so every edge is the constant -0.5
    for x in (None, torch.rand(20, 2)):
        np.testing.assert_allclose([p.item() for p in layer.penalties(x)], [3, np.log(6)], rtol=1e-5)
    with torch.no_grad():
        layer.spline_weight.view(-1)[1:] = 0
    l1, entropy = layer.penalties()
    (l1 + entropy).backward()
    assert (l1.item(), entropy.item()) == (0.5, 0)
    assert layer.coefficients.grad.isfinite().all()


def test_an_edge_plot_shows_that_edge():
    from matplotlib.figure import Figure

    model = shaken(KAN([1, 3, 1]))
    u, drawn = model.plot_edge(0, 0, 2, Figure().subplots()).lines[0].get_data()
    np.testing.assert_allclose(
        drawn, model.layers[0](torch.tensor(u[:, None]).float())[:, 2].detach(), atol=1e-5
    )


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda: KAN([3]), "widths"),
        (lambda: KAN([3, 1], basis="fourier"), "bspline, rbf"),
        (lambda: KAN([3, 1], grid=0), "grid"),
        (lambda: KAN([3, 1], grid_range=(1, 1)), "grid_range"),
        (lambda: KAN([1, 1], layer_norm=True), "single feature"),
        (lambda: KAN([3, 1])(torch.zeros(6, 2)), "3 features"),
        (lambda: KAN([3, 1]).update_grid(torch.full((5, 3), torch.nan)), "finite"),
        (lambda: KAN([3, 1], layer_norm=True).to_network(), "LayerNorm"),
    ],
)
def test_mistakes_name_their_cause(action, cause):
    with pytest.raises(InputError, match=cause):
        action()
