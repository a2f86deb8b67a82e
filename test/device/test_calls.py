"""A call with NumPy arrays does on every device what it does in Python."""

import gc
import signal
import threading

import numpy as np
import pytest

import refluent as rf
from conformance.compare import assert_same, sharing
from refluent import devices
from support import check


def on(device, function):
    return rf.jit(function, strict=True, device=device)


def views_and_arguments(a, b):
    a[1:] += b[:-1]
    made = a * 2
    return a, a[::-2], made, made, made[1:], b, np.zeros(0), a.sum()


@pytest.mark.parametrize("step", [1, -1, 3])
def test_identity_aliasing_and_strides(device, step):
    a, b = np.arange(90.0)[::step][:30], np.arange(30, dtype=np.int16)
    b.flags.writeable = False
    check(on(device, views_and_arguments), a, b)


def write_through(small, wide, shifted):
    small[3:20] = 1
    wide[1:] += shifted[:-1]
    return shifted[2:], wide


def test_arguments_that_overlap_with_different_dtypes(device):
    def call(function):
        memory = np.arange(40)
        args = memory.view(np.uint8)[1:], memory[1:20], memory[3:22]
        result = function(*args)
        return memory, result, sharing(result, args)

    got, want = call(on(device, write_through)), call(write_through)
    assert_same(got[:2], want[:2], "result")
    assert got[2] == want[2]


def test_the_gaps_of_a_view_are_not_written_back(gpu, monkeypatch):
    memory = np.zeros(8)

    def evens(x):
        x += 1
        print("meanwhile")

    compiled = on(gpu, evens)
    monkeypatch.setattr("sys.stdout.write", lambda _: memory[1::2].fill(5))
    compiled(memory[::2])
    assert memory.tolist() == [1, 5] * 4


def fails_after_writing(x, indices):
    x += 1
    picked = x[indices]
    x += 10
    return picked


def raises_with_an_array(x):
    x[0] = 5
    if x.sum() > 0:
        raise ValueError(x * 2)


def test_writes_before_an_exception_arrive_and_later_ones_do_not(device):
    check(on(device, fails_after_writing), np.zeros(30_000), np.arange(30_001))
    x = np.ones(3)
    with pytest.raises(ValueError, match=r"10\.") as raised:
        on(device, raises_with_an_array)(x)
    assert x.tolist() == [5, 1, 1] and raised.value.args[0].tolist() == [10, 2, 2]


def prints_as_it_goes(x):
    for trip in range(2):
        x *= 2
        print(trip, x, x.max())


def test_print_sees_each_state(device, capsys):
    prints_as_it_goes(np.arange(3.0))
    expected = capsys.readouterr().out
    on(device, prints_as_it_goes)(np.arange(3.0))
    assert capsys.readouterr().out == expected


def halvings(x):
    found = []
    while x.max() > 1:
        x = x / 2
        found.append((x, x[1:]))
    return found


def solved(a, b):
    return np.linalg.solve(a.T, b[::2]) + 1


def test_lists_and_host_routines(device):
    check(on(device, halvings), np.arange(20.0))
    check(on(device, solved), np.eye(4) * 3 + np.tri(4), np.arange(8.0))


def settle(x):
    while x.max() > 0.1:
        x = np.sin(x) * 0.8
    return x.sum()


@pytest.mark.parametrize("size", [5, 20_000])
def test_a_gradient_keeps_its_tape_on_the_device(device, size):
    x = np.linspace(0.1, 1.5, size)
    expected = rf.jit(rf.grad(settle), device="cpu")(x)
    np.testing.assert_allclose(on(device, rf.grad(settle))(x), expected, rtol=1e-10)


def scale(x, y, z):
    x *= y
    return x + z


def test_only_what_may_have_changed_comes_back(gpu, counted):
    compiled, (x, y) = on(gpu, scale), np.ones((2, 1000))
    with counted() as counts:
        compiled(x, y, y[::-1])
    assert (counts["uploads"], counts["downloads"]) == (2, 2)


def chain(x):
    for _ in range(6):
        x = np.roll(x, 1) + x.mean()
    return x


def test_a_repeated_call_allocates_nothing_and_is_replayed_as_a_graph(gpu, counted):
    compiled, rng = on(gpu, chain), np.random.default_rng(0)
    gc.collect()
    for _ in range(2):
        compiled(rng.random(20_000))
    held = devices.get(gpu).memory()["in_use"]
    with counted() as counts:
        check(compiled, rng.random(20_000))
    assert (counts["allocations"], counts["graph_launches"]) == (0, 1) and counts["launches"] >= 6
    assert devices.get(gpu).memory()["in_use"] == held


def large(x, count):
    x += 1
    room = np.empty(count, np.uint8)
    room[int(x[0])] = 3
    return room[1:2]


def test_memory_that_runs_out_is_taken_from_the_cache_or_reported(gpu):
    compiled, card = on(gpu, large), devices.get(gpu)
    card.release_cache()
    free, x = card.memory()["free"], np.zeros(1)
    for tenths in (6, 7):
        assert compiled(rf.Tensor(x, device=gpu), free // 10 * tenths).tolist() == [3]
    with pytest.raises(MemoryError, match="MiB"):
        compiled(x, 2 * card.memory()["total"])
    assert x[0] == 1
    card.release_cache()
    assert card.memory()["cached"] == 0


def forever(x):
    while x[0] >= 0:
        x[0] = (x[0] + 1) % 7


def test_a_signal_ends_a_loop_on_the_device(device):
    compiled = on(device, forever)
    compiled(np.array([-1]))

    def stop(*_):
        raise TimeoutError

    earlier = signal.signal(signal.SIGALRM, stop)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(TimeoutError):
            compiled(np.array([0]))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
    check(compiled, np.array([-2]))


def test_threads_share_a_device(gpu):
    compiled, results = on(gpu, fails_after_writing), {}

    def work(number):
        for trip in range(20):
            try:
                results[number, trip] = compiled(np.full(9, number), np.array([trip]))[0]
            except IndexError:
                results[number, trip] = None

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {(n, t): n + 1 if t < 9 else None for n in range(4) for t in range(20)}
