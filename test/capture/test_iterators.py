"""Iterators, generators, context managers and lists whose length depends on data."""

import contextlib
import copy
import dataclasses
import functools
import itertools

import numpy as np
import pytest

import refluent as rf
from support import check, check_each

X = np.array([0.5, -1.5, 2.0, 0.25])
M = np.arange(12.0).reshape(3, 4)


def noting(log, n):
    for i in range(n):
        log[0] += 1
        yield i


def test_zip_advances_a_generator_exactly_as_often_as_python():
    def pairs(x, n, before, after):
        first = [a * b for a, b in zip(noting(before, n), x, strict=False)]
        return first, [a * b for a, b in zip(x, noting(after, n), strict=False)]

    check_each(pairs, *[(X, n, np.zeros(1), np.zeros(1)) for n in (0, 2, 4, 9)])


def test_an_iterator_over_a_sequence_resumes():
    def skip_header(x, n):
        rows = iter(x[:n])
        header = next(rows, None)
        total = 0.0
        while (value := next(rows, None)) is not None and value < 1:
            total += value
        return header, total, list(rows)

    check_each(skip_header, *[(X, n) for n in range(5)])


class Countdown:
    def __init__(self, start):
        self.left = start

    def __iter__(self):
        return self

    def __next__(self):
        if self.left <= 0:
            raise StopIteration
        self.left -= 1
        return self.left


def test_a_class_may_be_its_own_iterator():
    check_each(lambda n: sum(k * k for k in Countdown(n)), (0,), (5,))


def test_itertools():
    def tour(x, n):
        return (
            [b - a for a, b in itertools.pairwise(x)],
            list(itertools.accumulate(x[:n])),
            list(itertools.islice(itertools.count(2), n)),
            [x[i] * x[j] for i, j in itertools.combinations(range(3), 2)],
            list(itertools.chain(itertools.repeat(7, n), x)),
            functools.reduce(lambda a, b: a * b, x, 1),
        )

    check_each(tour, (X, 0), (X, 3))


def test_index_tricks():
    def tour(m):
        rows, columns = np.ogrid[:3, :4]
        return (
            sum(v * i for i, v in enumerate(m.T.flat)),
            sum(i * v for (i, _), v in np.ndenumerate(m)),
            np.r_[0, m[0].astype(np.float32), 1.5],
            np.r_[1:7:2, [3, 4]],
            np.c_[m[:, 0], m],
            m[np.s_[1:, ::2]] + 1,
            rows * columns + np.mgrid[0:3, 0:4],
        )

    check(tour, M)


@contextlib.contextmanager
def tracking(log):
    log[0] += 1
    try:
        yield log[0]
    except IndexError:
        log[1] += 1
    finally:
        log[2] += 1
    log[3] += 1


def test_a_generator_manager_finishes_before_any_jump():
    def work(x, k, log):
        for i in range(3):
            with tracking(log) as count:
                if k == 0:
                    continue
                if k == 1:
                    break
                if k == 2:
                    return x * count
                x = x + x[k] + 1 // (k - 3) + i
        return None

    check_each(work, *[(X, k, np.zeros(4)) for k in (0, 1, 2, 3, 9, -1)])


def test_sorting_by_run_time_keys_is_stable():
    def ranked(x, n):
        items = list(enumerate(x[:n]))
        items.sort(key=lambda item: abs(item[1]), reverse=True)
        return items, sorted([x[2], x[0], x[1]]), sorted(["b", "a"])

    check_each(ranked, *[(np.array([1.0, -2.0, -1.0, 2.0, 0.5]), n) for n in (0, 5)])


def test_a_dict_is_indexed_by_data():
    def pick(x):
        table = {0: x, 1: x * 2, "other": None}
        return table.get(int(x[1]), -1), table[int(x[0])]

    check_each(pick, *[(X * 0 + k,) for k in (0, 1, 2)])


def test_a_mapping_pattern():
    def read(options):
        match options:
            case {"kind": 1, "gain": gain, **rest}:
                return gain, rest
        return None

    check_each(read, ({"kind": 1, "gain": X, "a": 2},), ({"kind": 2, "gain": X, "a": 2},), (3,))


@dataclasses.dataclass(frozen=True)
class Point:
    a: float
    b: float = 1.0


def test_copies_and_replacements():
    def work(x, settings):
        point = dataclasses.replace(Point(x[0]), b=2.0)
        twin = copy.deepcopy(settings)
        twin["w"][0][0] = 9
        return point, point == Point(x[0], x[2]), copy.copy(x), twin

    check(work, X, {"w": [X + 1], "n": 2})


def test_a_history_holds_dicts_and_lists():
    def halve(x, floor):
        history, rows = [], []
        while x.max() > floor:
            x = x / 2
            history.append({"x": x, "step": len(history)})
            rows.append([x[0], history[-1]["step"]])
        return history, np.array(rows)

    check_each(halve, (X, 0.1), (X, 9.0))


def changed_after(n):
    rows = []
    for i in range(n):
        row = [i]
        rows.append(row)
        row.append(1)
    return rows


def changed_through_the_list(n):
    rows = [[i] for i in range(n)]
    rows[0][0] = 5
    return rows


def appended_again(n):
    row = [0]
    return [row for _ in range(n)]


@pytest.mark.parametrize("function", [changed_after, changed_through_the_list, appended_again])
def test_an_item_whose_identity_matters_is_refused(function):
    with pytest.raises(rf.CaptureError, match="changed or shared"):
        rf.jit(lambda x: function(int(x[2])), strict=True)(X)


def test_catching_ctrl_c_is_refused():
    def patient(x):
        try:
            while x.max() > 1:
                x = x / 2
        except KeyboardInterrupt:
            return None
        return x

    with pytest.raises(rf.CaptureError, match="cannot catch `KeyboardInterrupt`"):
        rf.jit(patient, strict=True)(X)
