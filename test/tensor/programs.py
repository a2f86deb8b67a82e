"""NumPy programs of a matrix and a vector, which must work unchanged on tensors."""

import numpy as np

PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def arguments():
    random = np.random.default_rng(0)
    return random.uniform(0.5, 1.5, (3, 4)), random.uniform(0.5, 1.5, 4)


def finite_differences(function, args, step=1e-6):
    gradients = [np.zeros_like(x) for x in args]
    for position, gradient in enumerate(gradients):
        for index in np.ndindex(gradient.shape):
            for sign in (1, -1):
                moved = [x.copy() for x in args]
                moved[position][index] += sign * step
                gradient[index] += sign * function(*moved) / (2 * step)
    return gradients


@program
def arithmetic(a, v):
    return (2 / a - a**v * np.tanh(v) + abs(-a) % 0.3).sum()


@program
def products_and_reductions(a, v):
    return (a @ v).max() * np.linalg.norm(a.T @ a) + np.add.reduce(a, axis=0).var()


@program
def overwritten_result(a, v):
    y = a * 2
    y[:] = a * v
    return y.sum()


@program
def writes_through_views(a, v):
    y = a * a
    row = y[1]
    row[::-2] *= v[:2]
    y.T[0] = v[1:]
    y.reshape(12)[5] = row[0] * row[1]
    return (y * y).sum()


@program
def saved_value_is_overwritten(a, v):
    y = a + v
    z = y * y
    y[...] = 7
    y += v
    return (z * y).sum()


@program
def element_loop(a, v):
    u = v.copy()
    for i in range(1, 4):
        u[i] = u[i - 1] * a[i - 1, i] + u[i]
    u[0], u[3] = u[3], u[0]
    return u @ v


@program
def overlapping_copy(a, v):
    u = v * a[0]
    u[1:] = u[:-1]
    u[:-1] += u[1:]
    return (u * v).sum()


@program
def untracked_buffer(a, v):
    out = np.zeros_like(a)
    early = out[1:]
    out[2] = v
    out[1, :] = v[0]
    return (early * a[:2]).sum()


@program
def advanced_indices(a, v):
    y = a[[0, 0, 2]] * v
    y[y > 1] *= 3
    y[[0, 0], [1, 1]] = v[:2]
    np.add.at(y, (1, [0, 0]), v[2:])
    return (y**2).sum() + a[v.argmax() % 3].sum()


@program
def broadcast_views(a, v):
    return (np.broadcast_to(v, (3, 4)) * a).sum() + a[:, None].diagonal(0, 0, 2).sum()


@program
def joins_and_splits(a, v):
    left, right = np.split(np.concatenate([a, v[None]]), 2, axis=1)
    return np.where(left > 1, left, np.stack([right[:, 1], right[:, 0]], 1) ** 2).sum()


@program
def outputs_by_keyword(a, v):
    y = a.copy()
    np.multiply(y, v, out=y)
    np.sin(a[0], y[1])
    y[2].sort()
    y[0, :2].fill(2.0)
    return (y * a).sum()


@program
def scalars_rebind(a, v):
    total = v[0]
    first = total
    for row in a:
        total += row.mean() * total
    return total * first


@program
def data_dependent_loop(a, v):
    x = v
    while x.sum() < 30:
        x = x * 1.5 + a[0] if x[0] > 1 else x + a[1]
    return (x * x).sum()


@program
def growing_list(a, v):
    states = [v]
    while states[-1].sum() < 20:
        states.append(states[-1] + a[0] * v)
    return np.stack(states).prod(axis=1).sum()


def _power(x, n):
    return x if n < 1.5 else x * _power(x, n - 1)


@program
def recursion(a, v):
    return _power(v, a.sum() // 4).sum()


@program
def complex_numbers(a, v):
    z = a * np.exp(1j * v)
    z.imag[0] = v
    return abs(z * z + 1).sum()


@program
def several_results(a, v):
    sign, logarithm = np.linalg.slogdet(a @ a.T + np.diag(v[:3]))
    return sign * logarithm


@program
def reshape_that_copies(a, v):
    return (a.T.reshape(3, 4) * v).sum()
