"""The stream of bits, its distributions, and how it behaves under the transforms."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import refluent as rf
from refluent import random
from refluent.random.generator import threefry

COUNT = 100_000


@pytest.mark.parametrize(
    ("key", "counter", "want"),
    [
        (0, 0, 0x99BA4EFE_6B200159),
        (2**64 - 1, 2**64 - 1, 0xBB002BE7_1CB996FC),
        (0x03707344_13198A2E, 0x85A308D3_243F6A88, 0x483DF7A0_C4923A9C),
    ],
)
def test_the_known_answers_of_threefry(key, counter, want):
    generator = random.Generator(key)
    generator.state[1] = counter
    assert random.bits(generator=generator) == want
    low, high = threefry(np.array([key], np.uint64), np.array([counter], np.uint64))
    assert (high.item(), low.item()) == divmod(want, 2**32)


def one_of_each(generator):
    return (
        random.uniform((3, 7), -1, 2, generator=generator),
        random.normal(37, 1.0, 2.0, generator=generator),
        random.bernoulli(0.3, 9, generator=generator),
        random.integers(-3, 9, 5, np.int8, generator=generator),
        random.permutation(6, generator=generator),
        random.categorical(np.zeros((4, 5)), generator=generator),
    )


def test_compiled_numbers_are_the_eager_ones_and_fresh():
    compiled, ours, theirs = rf.jit(one_of_each, strict=True), *map(random.Generator, (-5, -5))
    first, second = compiled(ours), compiled(ours)
    for got, want in zip(first + second, one_of_each(theirs) + one_of_each(theirs), strict=True):
        assert_array_equal(got, want, strict=True)
    assert not any(map(np.array_equal, first, second))
    assert compiled.cache_info().compilations == 1


def test_the_default_stream_runs_through_loops_and_lanes():
    @rf.jit(strict=True)
    def draws(seed):
        rf.random.seed(seed)
        values = [rf.random.uniform()]
        while len(values) < 4:
            values.append(rf.random.uniform())
        lanes = rf.vmap(lambda x: x + rf.random.uniform(2))(np.zeros(3, np.float32))
        return np.concatenate([np.array(values), lanes.ravel()])

    got, following = draws(7), random.uniform()
    random.seed(7)
    assert_array_equal([*got, following], random.uniform(11))


@pytest.mark.parametrize("wrap", [lambda f: f, rf.checkpoint], ids=["stored", "recomputed"])
def test_a_gradient_sees_the_numbers_of_the_forward_pass(wrap):
    def noisy(x):
        for _ in range(3):
            x = x * random.uniform(4)
        return x.sum()

    random.seed(1)
    gradient = rf.jit(rf.grad(wrap(noisy)), strict=True)(np.ones(4, np.float32))
    assert random.default_generator.state.tolist() == [1, 12]
    random.seed(1)
    assert_allclose(gradient, random.uniform((3, 4)).prod(0), rtol=1e-6)


def assert_follows(samples, distribution):
    """By Kolmogorov's statistic, at a level of 0.1%."""
    places = np.vectorize(distribution)(np.sort(samples).astype(float))
    assert np.abs(places - (np.arange(len(samples)) + 0.5) / len(samples)).max() < 1.95 / COUNT**0.5


def above(x):
    return math.erfc(x / math.sqrt(2)) / 2


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_uniform_and_normal(dtype):
    random.seed(2)
    unit, bell = random.uniform(COUNT, dtype=dtype), random.normal(COUNT, 1, 2, dtype)
    assert unit.dtype == bell.dtype == dtype and unit.min() >= 0 and unit.max() < 1
    assert_follows(unit, lambda x: x)
    assert_follows(bell, lambda x: 1 - above((x - 1) / 2))


@pytest.mark.parametrize(
    ("low", "high"), [(-2, 2), (-0.1, 0.3), (1, 1.5), (8, 99), (-math.inf, -1)]
)
def test_a_truncated_normal(low, high):
    random.seed(3)
    samples = random.truncated_normal(COUNT, low=low, high=high, dtype=np.float64)
    assert_follows(samples, lambda x: (above(low) - above(x)) / (above(low) - above(high)))


def test_discrete_distributions():
    random.seed(4)
    logits = np.tile([0, -np.inf, math.log(3)], (COUNT, 1))
    assert_allclose(np.bincount(random.categorical(logits)) / COUNT, [0.25, 0, 0.75], rtol=0.02)
    assert_allclose(np.bincount(random.integers(1, 3, COUNT)) / COUNT, [0, 0.5, 0.5], rtol=0.02)
    chances = np.array([0, 0.3, 1])
    assert_allclose(random.bernoulli(chances, (COUNT, 3)).mean(0), chances, rtol=0.02)
    assert sorted(random.permutation(50)) == list(range(50))


def test_a_saved_state_repeats_the_stream():
    generator, other = random.Generator(), random.Generator()
    assert generator.state[0] != other.state[0]
    random.bits(3, generator=generator)
    other.load_state_dict(generator.state_dict())
    assert random.bits(generator=generator) == random.bits(generator=other)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: random.uniform((-1, -2)), ValueError),
        (lambda: random.uniform(2.5), TypeError),
        (lambda: random.normal(2, dtype=int), TypeError),
        (lambda: random.integers(3, 3), ValueError),
        (lambda: random.integers(0, 300, dtype=np.uint8), ValueError),
        (lambda: random.truncated_normal(2, low=1, high=1), ValueError),
        (lambda: random.seed(1.5), TypeError),
        (lambda: random.seed(2**64), OverflowError),
        (lambda: random.Generator().load_state_dict({"state": np.zeros(2)}), ValueError),
    ],
)
def test_wrong_arguments(call, error):
    with pytest.raises(error):
        call()
