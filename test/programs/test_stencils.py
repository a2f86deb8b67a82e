"""Stencils and other sweeps over grids, written with slices."""

import numpy as np
import pytest

from support import check


def grids(count, *shape, dtype=np.float64):
    return tuple(np.random.default_rng(i).random(shape).astype(dtype) for i in range(count))


def jacobi_1d(steps, a, b):
    for _ in range(1, steps):
        b[1:-1] = 0.33333 * (a[:-2] + a[1:-1] + a[2:])
        a[1:-1] = 0.33333 * (b[:-2] + b[1:-1] + b[2:])


@pytest.mark.parametrize("n", [2, 37, 300_001])
def test_jacobi_1d(n):
    check(jacobi_1d, 20, *grids(2, n))


def jacobi_2d(steps, u):
    new = u.copy()
    for _ in range(steps):
        new[1:-1, 1:-1] = 0.25 * (u[1:-1, :-2] + u[1:-1, 2:] + u[2:, 1:-1] + u[:-2, 1:-1])
        u, new = new, u
    return u


@pytest.mark.parametrize(
    ("steps", "shape", "dtype"), [(4, (9, 14), np.float32), (11, (601, 503), np.float64)]
)
def test_jacobi_2d(steps, shape, dtype):
    check(jacobi_2d, steps, *grids(1, *shape, dtype=dtype))


def heat_3d(steps, u):
    for _ in range(steps):
        centre = u[1:-1, 1:-1, 1:-1]
        centre += (
            0.125 * (u[2:, 1:-1, 1:-1] - 2.0 * centre + u[:-2, 1:-1, 1:-1])
            + 0.125 * (u[1:-1, 2:, 1:-1] - 2.0 * centre + u[1:-1, :-2, 1:-1])
            + 0.125 * (u[1:-1, 1:-1, 2:] - 2.0 * centre + u[1:-1, 1:-1, :-2])
        )


@pytest.mark.parametrize("shape", [(5, 6, 7), (70, 65, 67)])
def test_heat_3d(shape):
    check(heat_3d, 6, *grids(1, *shape))


def seidel_2d(steps, a):
    n, m = a.shape
    for _ in range(steps):
        for i in range(1, n - 1):
            a[i, 1:-1] += (
                a[i - 1, :-2]
                + a[i - 1, 1:-1]
                + a[i - 1, 2:]
                + a[i, 2:]
                + a[i + 1, :-2]
                + a[i + 1, 1:-1]
                + a[i + 1, 2:]
            )
            for j in range(1, m - 1):
                a[i, j] += a[i, j - 1]
                a[i, j] /= 9.0


def test_seidel_2d():
    check(seidel_2d, 4, *grids(1, 40, 53))


def fdtd_2d(ex, ey, hz, source):
    for t in range(len(source)):
        ey[0, :] = source[t]
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])


@pytest.mark.parametrize("shape", [(12, 19), (500, 601)])
def test_fdtd_2d(shape):
    check(fdtd_2d, *grids(3, *shape), np.sin(np.arange(10.0)))


def implicit_sweep(source, target, ratio):
    """Implicit along the rows of `target` by the Thomas algorithm, and explicit across them."""
    n = len(source)
    p, q = np.empty((n, n)), np.empty((n, n))
    side, middle = -ratio / 2, 1 + ratio
    p[1:-1, 0], q[1:-1, 0] = 0.0, 1.0
    for j in range(1, n - 1):
        pivot = side * p[1:-1, j - 1] + middle
        rhs = (1 - ratio) * source[1:-1, j] - side * (source[:-2, j] + source[2:, j])
        p[1:-1, j] = -side / pivot
        q[1:-1, j] = (rhs - side * q[1:-1, j - 1]) / pivot
    target[1:-1, 0] = target[1:-1, -1] = 1.0
    for j in range(n - 2, 0, -1):
        target[1:-1, j] = p[1:-1, j] * target[1:-1, j + 1] + q[1:-1, j]


def adi(steps, u):
    v = np.ones_like(u)
    ratio = len(u) ** 2 / (100 * steps)
    for _ in range(steps):
        implicit_sweep(u.T, v.T, ratio)
        implicit_sweep(v, u, ratio)
    return v


@pytest.mark.parametrize("n", [11, 200])
def test_adi(n):
    check(adi, 5, *grids(1, n, n))


def pressure_source(u, v, rho, dt, h):
    dudx = (u[1:-1, 2:] - u[1:-1, :-2]) / (2 * h)
    dudy = (u[2:, 1:-1] - u[:-2, 1:-1]) / (2 * h)
    dvdx = (v[1:-1, 2:] - v[1:-1, :-2]) / (2 * h)
    dvdy = (v[2:, 1:-1] - v[:-2, 1:-1]) / (2 * h)
    return rho * ((dudx + dvdy) / dt - dudx**2 - 2 * dudy * dvdx - dvdy**2)


def neighbours(f):
    return f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1]


def transport(f, u, v, nu, h):
    centre = f[1:-1, 1:-1]
    advection = u[1:-1, 1:-1] * (centre - f[1:-1, :-2]) + v[1:-1, 1:-1] * (centre - f[:-2, 1:-1])
    return nu * (neighbours(f) - 4 * centre) / h**2 - advection / h


def cavity_flow(u, v, p, steps, sweeps, dt, rho=1.0, nu=0.1):
    h = 2 / (len(u) - 1)
    for _ in range(steps):
        un, vn = u.copy(), v.copy()
        b = pressure_source(u, v, rho, dt, h)
        for _ in range(sweeps):
            p[1:-1, 1:-1] = (neighbours(p) - h**2 * b) / 4
            p[:, -1] = p[:, -2]
            p[0, :] = p[1, :]
            p[:, 0] = p[:, 1]
            p[-1, :] = 0
        push = 1 / (2 * rho * h)
        u[1:-1, 1:-1] += dt * (transport(un, un, vn, nu, h) - push * (p[1:-1, 2:] - p[1:-1, :-2]))
        v[1:-1, 1:-1] += dt * (transport(vn, un, vn, nu, h) - push * (p[2:, 1:-1] - p[:-2, 1:-1]))
        for f in (u, v):
            f[0, :] = f[-1, :] = f[:, 0] = f[:, -1] = 0
        u[-1, :] = 1


@pytest.mark.parametrize(("n", "dt"), [(21, 1e-3), (401, 1e-5)])
def test_cavity_flow(n, dt):
    check(cavity_flow, *(np.zeros((n, n)) for _ in range(3)), 5, 10, dt)


def conv2d(images, weights, bias):
    size = weights.shape[0]
    count, height, width, _ = images.shape
    out = np.empty((count, height - size + 1, width - size + 1, len(bias)), dtype=images.dtype)
    for i in range(out.shape[1]):
        for j in range(out.shape[2]):
            window = images[:, i : i + size, j : j + size, :, np.newaxis]
            out[:, i, j, :] = np.sum(window * weights[np.newaxis], axis=(1, 2, 3))
    return out + bias


def test_conv2d():
    shapes = [(4, 24, 21, 3), (3, 3, 3, 16), (16,)]
    check(conv2d, *(grids(1, *shape, dtype=np.float32)[0] for shape in shapes))


def filter_by_shifts(image, taps):
    rows, columns = image.shape
    padded = np.pad(image, len(taps) // 2, mode="edge")
    out = np.zeros(image.shape)
    for i in range(taps.shape[0]):
        for j in range(taps.shape[1]):
            out += taps[i, j] * padded[i : i + rows, j : j + columns]
    return np.clip(out, 0, 255).astype(np.uint8)


@pytest.mark.parametrize("shape", [(7, 10), (480, 641)])
def test_filter_by_shifts(shape):
    image = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    binomial = np.array([1, 4, 6, 4, 1]) / 16
    check(filter_by_shifts, image, np.outer(binomial, binomial))


def scatter_to_neighbours(steps, u, kappa):
    for _ in range(steps):
        flux = kappa * u[1:-1, 1:-1]
        u[1:-1, 2:] += flux
        u[1:-1, :-2] -= 0.5 * flux
        u[2:, 1:-1] *= kappa
        u[:-2, 1:-1] += flux
        u[:-2, :-2] += u[2:, 2:]


@pytest.mark.parametrize("shape", [(3, 3), (130, 257), (1001, 99), (40, 30, 70)])
def test_updates_of_shifted_views_keep_their_order(shape):
    u, kappa = grids(2, *shape)
    check(scatter_to_neighbours, 3, u, kappa[1:-1, 1:-1])


def test_updates_of_shifted_vectors_keep_their_order():
    def scatter(u, flux):
        u[2:] += flux
        u[:-2] *= flux
        u[1:-1] -= flux

    u, flux = grids(2, 300_001)
    check(scatter, u, flux[2:])


def soft_table(table, flags, x, y):
    for i in range(1, table.shape[0]):
        for j in range(table.shape[1] - 3, 0, -1):
            flags[i, j] = table[i - 1, j] < table[i, j + 1]
            total = np.exp(-table[i, j + 1]) + np.exp(-table[i - 1, j - 1]) + table[i - 1, j + 2]
            table[i, j] = np.log1p(total * (x[i] + y[j] + x[0]) / (i + j))


def rereads_what_it_wrote(table, flags, x, y):
    for i in range(1, table.shape[0]):
        for j in range(1, table.shape[1]):
            table[i, j] = np.tanh(table[i, j - 1] + table[i - 1, j])
            flags[i, j] = table[i, j] > x[i]
            table[i, j] += y[j]


@pytest.mark.parametrize("sweep", [soft_table, rereads_what_it_wrote])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(5, 40), (43, 101), (20, 256)])
def test_recurrence_with_math_functions(sweep, dtype, shape):
    table, other = grids(2, *shape, dtype=dtype)
    check(sweep, table, np.zeros(shape, bool), other[:, 0].copy(), other[0, ::-1])
