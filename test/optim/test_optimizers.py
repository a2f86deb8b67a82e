"""Optimizers, schedules and clipping, beside PyTorch's and by their formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import refluent as rf
from pytorch import in_pytorch
from refluent import optim
from refluent.optim import lr_scheduler

rng = np.random.default_rng(0)
START = [rng.normal(size=3), rng.normal(size=3)]
GRADIENTS = rng.normal(size=(6, 2, 3))

# The optimizer, the schedule and the clipping, in either library.
RECIPES = [
    ("SGD(groups, 0.1)", "StepLR(o, 2, 0.5)", ("clip_grad_norm_", 1.5)),
    ("SGD(groups, 0.1, 0.9, 0.3, 0.2)", "MultiStepLR(o, [1, 4])", ("clip_grad_value_", 0.5)),
    ("SGD(groups, 0.1, 0.8, nesterov=True)", "ExponentialLR(o, 0.9)", ("clip_grad_norm_", 1, 1)),
    ("Adam(groups, 0.1, weight_decay=0.3)", "LinearLR(o, 0.2, 1, 3)", ("clip_grad_norm_", 99)),
    (
        "Adam(groups, 0.1, (0.5, 0.3), 0.1, amsgrad=True)",
        "CosineAnnealingLR(o, 4, 0.01)",
        ("clip_grad_norm_", 0.7, np.inf),
    ),
    ("AdamW(groups)", "LambdaLR(o, warm_up)", ("clip_grad_norm_", 1.5)),
]


def warm_up(epoch):
    return min(1, (epoch + 1) / 4)


def reference(torch, recipe, start, gradients):
    first, second = parameters = [torch.tensor(x, requires_grad=True) for x in start]
    names = vars(torch.optim) | vars(torch.optim.lr_scheduler)
    names["groups"] = [{"params": [first]}, {"params": [second], "lr": 0.05}]
    names["warm_up"] = lambda epoch: min(1, (epoch + 1) / 4)
    names["o"] = optimizer = eval(recipe[0], names)
    schedule, (clip, *limits) = eval(recipe[1], names), recipe[2]
    for step, pair in enumerate(gradients):
        first.grad, second.grad = torch.tensor(pair[0]), torch.tensor(pair[1]) if step else None
        getattr(torch.nn.utils, clip)(parameters, *limits)
        optimizer.step()
        schedule.step()
    return [x.detach().numpy() for x in parameters], schedule.get_last_lr()


def update(optimizer, schedule, clip, limits):
    clip(optimizer.parameters(), *limits)
    optimizer.step()
    schedule.step()


@pytest.mark.parametrize("compiles", [False, True])
@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe[0])
def test_a_recipe_agrees_with_pytorch(recipe, compiles):
    want, rates = in_pytorch(reference, recipe, START, GRADIENTS)
    first, second = parameters = list(map(rf.Parameter, START))
    names = vars(optim) | vars(lr_scheduler) | {"warm_up": warm_up}
    names["groups"] = [{"params": [first]}, {"params": [second], "lr": 0.05}]
    names["o"] = optimizer = eval(recipe[0], names)
    schedule, (clip, *limits) = eval(recipe[1], names), recipe[2]
    run = rf.jit(update, strict=True) if compiles else update
    for step, pair in enumerate(GRADIENTS):
        first.grad, second.grad = rf.Tensor(pair[0]), rf.Tensor(pair[1]) if step else None
        run(optimizer, schedule, getattr(optim, clip), limits)
    assert_allclose([x.numpy() for x in parameters], want, rtol=1e-10)
    assert_allclose(schedule.get_last_lr(), rates, rtol=1e-10)
    # Once with a gradient missing, and once with both.
    assert not compiles or run.cache_info().compilations == 2


@pytest.mark.parametrize(
    ("variant", "step"),
    [
        ({}, 2 / (2 + 1)),
        ({"eps_before_correction": True}, 2 * 0.5 / (1 + 1)),
        ({"bias_correction": False}, 0.2 / (1 + 1)),
    ],
)
def test_the_variants_of_adam(variant, step):
    weight = rf.Parameter([4.0])
    optim.AdamW([weight], 0.5, (0.9, 0.75), 1.0, 0.25, **variant).step([np.array([2.0])])
    assert weight.item() == pytest.approx(3.5 - 0.5 * step)


def test_float16_weights_have_float32_moments():
    weight = rf.Parameter([1.0], np.float16)
    optim.Adam([weight], 0.25).step([np.array([1e-4], np.float16)])
    assert weight.item() == 0.75 and weight.dtype == np.float16


def test_clipping_given_gradients():
    huge = np.float32(2.0**100)
    (a, none, b), norm = optim.clip_by_global_norm([huge * 3, None, np.array([huge * 4])], 10.0)
    assert (a, none, b[0], norm) == (pytest.approx(6), None, pytest.approx(8), 5 * huge)
    assert a.dtype == b.dtype == np.float32
    assert optim.clip_by_global_norm([np.zeros(2)], 0.0)[0][0].tolist() == [0, 0]


def test_a_checkpoint_resumes_exactly(tmp_path):
    def start(rate):
        optimizer = optim.AdamW([rf.Parameter(START[0])], rate)
        return optimizer, lr_scheduler.StepLR(optimizer, 2)

    def go_on(optimizer, schedule):
        for gradient in GRADIENTS[:3, 0]:
            optimizer.step([gradient])
            schedule.step()
        return optimizer.parameters()[0].numpy()

    parts, resumed = start(0.1), start(7)
    weight = go_on(*parts)
    rf.nn.save({str(i): part.state_dict() for i, part in enumerate(parts)}, tmp_path / "state")
    for number, state in rf.nn.load(tmp_path / "state").items():
        resumed[int(number)].load_state_dict(state)
    resumed[0].parameters()[0].numpy()[...] = weight
    assert_array_equal(go_on(*resumed), go_on(*parts))

    other = optim.AdamW([rf.Parameter([1.0])], 0.5)
    with pytest.raises(ValueError, match=r"state.0.exp_avg has the shape \(3,\) instead of \(1,\)"):
        other.load_state_dict(parts[0].state_dict())
    assert other.lr == 0.5 and other.state[0]["step"] == 0


def test_a_wrong_gradient_changes_nothing():
    parameters = list(map(rf.Parameter, START))
    with pytest.raises(ValueError, match=r"gradient of shape \(1,\)"):
        optim.SGD(parameters).step([np.ones(3), np.ones(1)])
    with pytest.raises(ValueError, match="1 gradients are given for 2 parameters"):
        optim.SGD(parameters).step([np.ones(3)])
    assert_array_equal(parameters[0].numpy(), START[0])


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda w: optim.SGD([]), ValueError, "at least one parameter"),
        (lambda w: optim.SGD(w), TypeError, "a list of tensors"),
        (lambda w: optim.SGD([w, w]), ValueError, "twice"),
        (lambda w: optim.SGD([w * 2]), ValueError, "only leaves"),
        (lambda w: optim.SGD([np.ones(2)]), TypeError, "floating-point tensors"),
        (lambda w: optim.SGD([w], -1), ValueError, "lr cannot be -1"),
        (lambda w: optim.SGD([w], np.nan), ValueError, "lr cannot be nan"),
        (lambda w: optim.SGD([w], nesterov=True), ValueError, "needs momentum"),
        (lambda w: optim.SGD([{"params": w, "rate": 1}]), ValueError, "no setting 'rate'"),
        (lambda w: optim.Adam([w], betas=(0.9, 1)), ValueError, "below 1"),
        (lambda w: lr_scheduler.StepLR(optim.SGD([w]), 0), ValueError, "must be positive"),
    ],
)
def test_wrong_settings(make, error, message):
    with pytest.raises(error, match=message):
        make(rf.Parameter([1.0]))
