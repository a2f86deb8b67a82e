"""Each layer's outputs, gradients and state beside PyTorch's, eager and compiled."""

import copy
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

import refluent as rf
from pytorch import in_pytorch
from refluent import nn

rng = np.random.default_rng(0)


class Case(NamedTuple):
    # Makes the module, in either library.
    text: str
    args: tuple
    kwargs: dict


CASES = []


def case(text, *args, **kwargs):
    CASES.append(Case(text, args, kwargs))


def floats(*shape):
    return rng.normal(size=shape)


def ties(*shape):
    return rng.integers(0, 3, shape).astype(float)


KINKS = np.array([[-800, -30, -3.5, -1, -0.5, -0.2, 0], [0.3, 0.5, 1, 2, 6, 25, 800]])
for text in (
    *("ReLU()", "ReLU6()", "LeakyReLU(0.2)", "ELU(0.7)", "SELU()", "GELU()", "GELU('tanh')"),
    *("SiLU()", "Mish()", "Sigmoid()", "LogSigmoid()", "Tanh()", "Softplus(2.0)", "Softsign()"),
    *("Hardtanh()", "Hardsigmoid()", "Hardswish()", "Hardshrink()", "Softshrink()", "GLU(0)"),
    *("Softmax(0)", "LogSoftmax(dim=-1)", "Identity()"),
):
    case(text, KINKS)

case("Linear(4, 3)", floats(2, 5, 4))
case("Linear(4, 3, bias=False)", floats(4))
case("Embedding(5, 3, padding_idx=-1)", np.array([[0, 4, 2], [2, 2, 1]]))
case("Sequential(nn.Flatten(1, 2), nn.Dropout(0.0), nn.Dropout().eval())", floats(2, 3, 2, 2))

case("Conv2d(4, 6, (3, 2), (2, 1), (1, 2), (1, 2), 2)", floats(2, 4, 7, 6))
case("Conv2d(2, 3, (2, 4), padding='same', bias=False)", floats(2, 5, 5))
case("Conv2d(2, 2, 3, padding=(2, 1), groups=2, padding_mode='reflect')", floats(1, 2, 4, 4))
case("Conv1d(3, 4, 3, 2, 2, padding_mode='circular')", floats(2, 3, 8))
case("Conv1d(3, 4, 2, padding=1, dilation=3, padding_mode='replicate')", floats(3, 8))
case("MaxPool2d(3, 2, 1)", ties(2, 2, 7, 8))
case("MaxPool2d(2)", ties(2, 5, 6))
case("MaxPool2d((2, 3), (2, 1), 1, (1, 2), ceil_mode=True)", floats(1, 2, 5, 7))
case("MaxPool1d(11, 3)", ties(2, 2, 21))
case("AvgPool2d(3, 2, 1, ceil_mode=True)", floats(2, 1, 6, 7))
case("AvgPool2d(2, divisor_override=3)", floats(2, 5, 4))
case("AvgPool1d(4, 3, 2, True, count_include_pad=False)", floats(2, 2, 9))
case("AdaptiveAvgPool2d(1)", floats(2, 3, 4, 5))
case("AdaptiveAvgPool2d((3, None))", floats(2, 7, 2))
case("AdaptiveAvgPool1d(7)", floats(1, 2, 5))
case("AdaptiveMaxPool2d((2, 4))", ties(1, 2, 5, 6))
case("AdaptiveMaxPool1d(3)", ties(2, 9))

case("BatchNorm2d(3, momentum=0.3)", floats(4, 3, 2, 3) + 1e4)
case("BatchNorm1d(3, momentum=None, affine=False)", floats(5, 3))
case("BatchNorm1d(3).eval()", floats(2, 3, 4))
case("BatchNorm1d(3, track_running_stats=False).eval()", floats(4, 3))
case("LayerNorm((2, 3), eps=1e-3)", floats(4, 2, 3))
case("GroupNorm(2, 4)", floats(2, 4, 3))

LABELS, CLASS_WEIGHTS = np.array([2, 0, -100, 1]), "weight=tensor([0.5, 1.0, 2.0])"
CHANCES = rng.uniform(0.1, 0.9, (4, 3))
for text in ("MSELoss()", "L1Loss(reduction='sum')", "SmoothL1Loss(beta=0.7)"):
    case(text, floats(4, 3), floats(4, 3))
case("HuberLoss('none', 0.8)", floats(4, 3), floats(4, 3))
case(f"BCELoss({CLASS_WEIGHTS})", CHANCES, CHANCES[::-1].copy())
case(f"BCEWithLogitsLoss(pos_{CLASS_WEIGHTS})", np.resize(KINKS, (4, 3)), CHANCES)
case("KLDivLoss(reduction='batchmean')", floats(4, 3), CHANCES)
case(f"NLLLoss({CLASS_WEIGHTS})", floats(4, 3), LABELS)
case("CrossEntropyLoss()", floats(4, 3) * 500, LABELS)
case(f"CrossEntropyLoss({CLASS_WEIGHTS}, label_smoothing=0.1)", floats(4, 3), LABELS)
case("CrossEntropyLoss(reduction='none', ignore_index=1)", floats(1, 3, 2), np.array([[1, 2]]))
case(f"CrossEntropyLoss({CLASS_WEIGHTS}, label_smoothing=0.2)", floats(4, 3), CHANCES)

case("RNN(3, 2, 2, 'relu', batch_first=True)", floats(2, 4, 3))
case("RNN(3, 2, bias=False)", floats(4, 3), floats(1, 2))
case("GRU(3, 2, bidirectional=True)", floats(4, 2, 3), floats(2, 2, 2))
case("LSTM(3, 2, 2, bidirectional=True)", floats(4, 3, 3), (floats(4, 3, 2), floats(4, 3, 2)))

PADDING = np.array([[False, False, True], [False, False, False]])
case(
    "MultiheadAttention(4, 2, kdim=3, vdim=5)",
    *(floats(5, 2, 4), floats(3, 2, 3), floats(3, 2, 5)),
    key_padding_mask=PADDING,
    attn_mask=rng.random((4, 5, 3)) < [0, 0.5, 0.5],
    average_attn_weights=False,
)
case("MultiheadAttention(4, 2, bias=False)", *floats(3, 2, 4), attn_mask=floats(2, 2))
case(
    "TransformerEncoderLayer(4, 2, 6, 0.0, 'gelu', batch_first=True, norm_first=True)",
    floats(2, 3, 4),
    src_key_padding_mask=PADDING,
)
case(
    "TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 6, 0.0), 2, nn.LayerNorm(4))",
    floats(3, 2, 4),
    mask=~np.tri(3, dtype=bool),
    is_causal=True,
)


def reference(torch, text, args, kwargs):
    def tensor(value):
        return tuple(map(tensor, value)) if isinstance(value, tuple) else torch.tensor(value)

    def flat(value):
        return [x for item in value for x in flat(item)] if isinstance(value, tuple) else [value]

    def arrays(tensors):
        return [x.detach().numpy().copy() for x in tensors]

    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    module = eval(f"nn.{text}", {"nn": torch.nn, "tensor": torch.tensor})
    with torch.no_grad():
        for name, value in module.state_dict().items():
            if value.is_floating_point() and "Loss" not in text:
                value.uniform_(0.5 if name == "running_var" else -1, 1)
    before = dict(zip(module.state_dict(), arrays(module.state_dict().values()), strict=True))
    args = tensor(args)
    inputs = [x.requires_grad_() for x in flat(args) if x.is_floating_point()]
    options = {k: tensor(v) if isinstance(v, np.ndarray) else v for k, v in kwargs.items()}
    outputs = flat(module(*args, **options))
    seeds = [torch.randn_like(output) for output in outputs]
    gradients = torch.autograd.grad(outputs, [*inputs, *module.parameters()], seeds)
    return before, arrays(seeds), arrays([*outputs, *gradients, *module.state_dict().values()])


def flat(value):
    return [x for item in value for x in flat(item)] if isinstance(value, tuple) else [value]


def tracked(value):
    if isinstance(value, tuple):
        return tuple(map(tracked, value))
    return rf.Tensor(value, requires_grad=value.dtype.kind == "f")


def forward_and_backward(module, args, kwargs, seeds):
    outputs = flat(module(*args, **kwargs))
    sum([(output * seed).sum() for output, seed in zip(outputs, seeds, strict=True)]).backward()
    return outputs


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.text.partition("(")[0])
def test_a_layer_agrees(case):
    state, seeds, want = in_pytorch(reference, *case)
    original = eval(f"nn.{case.text}", {"nn": nn, "tensor": np.array}).to(np.float64)
    assert list(original.state_dict()) == list(state)
    original.load_state_dict(state)
    for run in (forward_and_backward, rf.jit(forward_and_backward, strict=True)):
        module, args = copy.deepcopy(original), tracked(case.args)
        outputs = run(module, args, case.kwargs, seeds)
        gradients = [x.grad for x in (*flat(args), *module.parameters()) if x.requires_grad]
        got = [*outputs, *gradients, *module.state_dict().values()]
        for position, (ours, theirs) in enumerate(zip(got, want, strict=True)):
            message = f"array {position} of {run}"
            assert_allclose(ours.numpy(), theirs, 1e-7, 1e-8, err_msg=message, strict=True)


def test_every_layer_has_a_case():
    modules = {n for n in nn.__all__ if isinstance(getattr(nn, n), type)}
    modules -= {"Module", "ModuleList", "ModuleDict", "Parameter", "CheckpointError"}
    assert {name for name in modules if not any(f"{name}(" in c.text for c in CASES)} == set()
