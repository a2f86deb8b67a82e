"""Arrays and lists whose size is known only at run time."""

import numpy as np

from conformance.spec import case


def mixed(r):
    return (r.uniform(0.5, 1.5, 5) * np.array([1, -1, 1, 1, -1]),)


def all_negative(r):
    return (r.uniform(-1.5, -0.5, 5),)


def all_positive(r):
    return (r.uniform(0.5, 1.5, 5),)


def length(n):
    return lambda r: (r.normal(size=5), np.int64(n))


@case(mixed, all_negative, all_positive, grad=(0,))
def boolean_mask_selects_some_none_or_all(x):
    return np.log(x[x > 0])


@case(mixed, all_negative, all_positive, grad=(0,), second=True, vmap=(0,))
def selection_is_reduced_to_a_fixed_shape(x):
    kept = x[x > 0]
    if kept.size == 0:
        return x[0] * x[1]
    return (kept**3).mean()


@case(mixed, all_negative, all_positive, grad=(0,), vmap=(0,))
def selection_is_written_back_under_its_mask(x):
    out = np.zeros_like(x)
    mask = x > 0
    out[mask] = np.cumsum(np.sqrt(x[mask]))
    out[~mask] = x[~mask] ** 2
    return out


@case(*[lambda r: (r.normal(size=(3, 3)),)] * 2, lambda r: (np.zeros((3, 3)),))
def nonzero_gives_coordinates(m):
    rows, columns = np.nonzero(m > 0.3)
    return rows, columns, m[rows, columns], np.flatnonzero(m[0] < 0)


@case(length(0), length(3), length(-2), length(9), grad=(0,), vmap=(0, 0))
def prefix_with_a_runtime_bound(x, n):
    return np.sum(x[:n] ** 2) + len(x[n:]) * x[0]


@case(
    *[
        lambda r, s=s: (r.normal(size=6), *map(np.int64, s))
        for s in ((1, 5, 2), (5, 0, -2), (4, 2, 1), (-9, 9, 4), (9, -9, -1))
    ]
)
def slice_with_runtime_bounds_and_step_is_a_view(x, start, stop, step):
    part = x[start:stop:step]
    part += 1
    return part


@case(*[lambda r: (r.normal(size=5),)] * 2, grad=(0,), vmap=(0,))
def window_is_cut_short_at_the_edges(x):
    out = np.empty_like(x)
    for i in range(len(x)):
        out[i] = np.exp(x[max(0, i - 1) : i + 2]).mean()
    return out


@case(
    *[lambda r, v=v: (np.array([1.0, 3.0, 5.0, 7.0]), np.float64(v)) for v in (0.5, 4.0, 6.5, 9.0)],
    grad=(0, 1),
    vmap=(0, 0),
)
def insert_by_shifting_an_overlapping_tail(smallest, value):
    place = np.searchsorted(smallest, value)
    if place < len(smallest):
        smallest[place + 1 :] = smallest[place:-1]
        smallest[place] = value
    return smallest


@case(length(1), length(4), grad=(0,))
def arrays_created_with_a_runtime_size(x, n):
    return np.ones((n, 2)) * x[:2] + np.arange(n)[:, None] * np.linspace(0, x[2], n)[:, None]


@case(lambda r: (r.uniform(1, 2, 2),), lambda r: (r.uniform(20, 30, 2),), grad=(0,))
def list_grows_in_a_while_and_is_stacked(x):
    path = [x]
    while path[-1].max() > 0.7:
        path.append(np.log1p(path[-1]))
    return np.stack(path)


@case(mixed, all_negative, all_positive, grad=(0,))
def filtered_comprehension_becomes_an_array(x):
    return np.array([v * v for v in x if v > 0])


@case(length(0), length(3))
def appended_views_all_see_later_writes(x, n):
    views, copies = [], []
    for _ in range(n):
        x *= 0.5
        views.append(x[:2])
        copies.append(x[:2].copy())
    return views, copies


@case(length(0), length(3), grad=(0,))
def carried_array_grows_by_concatenation(x, n):
    polynomial = np.ones(1)
    for root in x[:n]:
        polynomial = np.append(polynomial, 0.0) - root * np.concatenate([np.zeros(1), polynomial])
    return polynomial


@case(
    lambda r: (np.array([1.0, 1.2, 0.9, 30.0, 1.1, 4.0]),),
    lambda r: (np.array([1.0, 1.2, 0.9, 1.3, 1.1, 0.8]),),
    grad=(0,),
    vmap=(0,),
)
def carried_array_shrinks_until_nothing_is_dropped(x):
    while True:
        keep = np.abs(x - x.mean()) < 1.7 * x.std()
        if keep.all():
            return x.mean()
        x = x[keep]


@case(*[lambda r: (r.integers(0, 5, 7),)] * 2)
def unique_bincount_and_repeat(labels):
    values, counts = np.unique(labels, return_counts=True)
    return values, np.bincount(labels), np.repeat(values, counts)


@case(*[lambda r, s=s: (r.normal(size=s),) for s in ((2, 3), (1, 3), (4, 1), (0, 2), (3,), (2, 3))])
def argument_shape_changes_between_calls(x):
    return x - x.sum(axis=0) / max(len(x), 1), x.shape, x.ndim


@case(mixed, lambda r: (np.array([-1.0, -2.0, 3.0, -4.0, -5.0]),), grad=(0,))
def runtime_length_of_one_broadcasts(x):
    return x[x > 0] * x[:3]


@case(mixed, lambda r: (np.array([-1.0, -2.0, 3.0, -4.0, -5.0]),), fallback=True)
def squeeze_makes_the_rank_depend_on_the_data(x):
    return np.squeeze(x[x > 0])


@case(*[lambda r: (r.integers(0, 4, 6), r.normal(size=6))] * 2, fallback=True)
def dict_with_keys_formatted_from_the_data(labels, values):
    groups = {}
    for label, value in zip(labels, values):
        groups.setdefault(f"group {label}", []).append(value)
    return {name: np.array(members) for name, members in groups.items()}
