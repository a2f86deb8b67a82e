"""Operations, dtypes, promotion, reductions and edge values. No writes, and static shapes."""

import math

import numpy as np

from conformance.spec import case

EDGES = [0.0, -0.0, 1.5, -2.5, np.inf, -np.inf, np.nan]


def vector(r):
    return (r.normal(size=5),)


def matrix(r):
    return (r.normal(size=(3, 4)),)


@case(*[lambda r: (r.uniform(0.2, 0.8, 4),)] * 2, grad=(0,), second=True, vmap=(0,))
def smooth_unary_functions(x):
    trig = np.sin(x) * np.tan(x) + np.arcsin(x) - np.arccos(x) * np.arctan(x)
    growth = np.exp(x) * np.log(x) + np.log1p(x) * np.expm1(x) + np.log2(x) - np.log10(x)
    return trig + growth + np.sinh(x) / np.cosh(x) + np.sqrt(x) * np.square(x) + np.cbrt(x)


@case(*[lambda r: (r.uniform(0.5, 2, 3), r.normal(size=3))] * 2, grad=(0, 1), vmap=(0, 0))
def smooth_binary_functions(a, b):
    return a**b + np.arctan2(b, a) + np.hypot(a, b) + np.logaddexp(a, b) + b % a


@case(
    *[lambda r: (r.normal(size=(2, 1, 3)), r.normal(size=(4, 1)), np.array(r.normal()))] * 2,
    grad=(0, 1, 2),
    vmap=(1, None, 0),
)
def broadcasting_in_both_directions(a, b, c):
    return a * b + c * a


@case(matrix, matrix, grad=(0,), second=True, vmap=(2,))
def moments_along_axes(m):
    centred = m - m.mean(axis=1, keepdims=True)
    return centred.sum(axis=0) * m.var(axis=0) + m.std(ddof=1) + np.sum(m, axis=(0, -1))


@case(matrix, matrix, grad=(0,), vmap=(0,))
def extrema_clip_and_abs(m):
    return m.max(axis=0) - np.min(m) + np.clip(m[0], -0.3, 0.5) * np.abs(np.maximum(m[1], m[2]))


@case(
    lambda r: (np.array([2.0, 0.0, 3.0, 0.5]),),
    lambda r: (np.array([0.0, 1.5, 0.0, 2.0]),),
    grad=(0,),
    vmap=(0,),
)
def gradient_of_products_containing_zero(x):
    return np.cumprod(x) + np.prod(x) + np.cumsum(x)


@case(lambda r: (np.array([0.0, -1.5, 2.0]),), grad=(0,), second=True)
def integer_powers_at_zero_and_below(x):
    return x**0 + x**1 + x**2 + x**4


@case(vector, vector, grad=(0,), vmap=(0,))
def where_discards_a_nan_slope(x):
    return np.where(x > 0, np.sqrt(x), 0.1 * x)


@case(
    *[lambda r: (r.normal(size=(2, 2, 3)), r.normal(size=(3, 2)), r.normal(size=2))] * 2,
    grad=(0, 1, 2),
    vmap=(0, None, 0),
)
def matmul_of_every_rank(stack, m, v):
    return (stack @ m) @ v + np.outer(v, v) * np.dot(v, v) + v @ m.T @ m


@case(*[lambda r: (r.normal(size=(3, 3)), r.normal(size=(2, 3)))] * 2, grad=(0, 1), vmap=(0, 0))
def einsum_with_repeated_labels(a, b):
    return np.einsum("bi,ij,bj->b", b, a, b) + np.einsum("ii", a) + np.einsum("ii,bi->b", a, b)


@case(
    *[lambda r: (r.normal(size=(3, 3)) + 4 * np.eye(3), r.normal(size=3))] * 2,
    grad=(0, 1),
    vmap=(0, 0),
)
def solve_determinant_and_norm(a, b):
    return np.linalg.solve(a, b) * np.linalg.det(a) / np.linalg.norm(b)


@case(matrix, matrix, grad=(0,), vmap=(1,))
def reshape_transpose_join_and_roll(m):
    folded = m.T.reshape(2, -1)
    joined = np.concatenate([folded, np.stack([m[:, 0], m[:, 1]])], axis=1)
    return np.roll(joined, 2, axis=1)[None].swapaxes(0, 2).squeeze(-1) * np.arange(1, 3)


@case(*[lambda r: (r.normal(size=7),)] * 2, grad=(0,), vmap=(0,))
def slices_with_negative_steps(x):
    return np.concatenate([x[::-1], x[5:1:-2], x[-2::-3], x[1:4:-1], x[100:-100:-4], x[:2:-1]]) ** 2


@case(
    lambda r: (r.normal(size=(4, 2)), np.array([3, 0, 3, -1, -4])),
    lambda r: (r.normal(size=(4, 2)), np.array([1, 1, 1, 2, -2])),
    grad=(0,),
    vmap=(0, 0),
)
def gather_with_repeated_and_negative_indices(table, rows):
    return table[rows] * table[rows, rows % 2][:, None]


@case(lambda r: (r.normal(size=(2, 3, 4)), np.array([1, 0, 1, 1, 0])), grad=(0,))
def index_arrays_split_by_a_slice_move_to_the_front(t, i):
    return t[i, :, i] + t[:, i, i].T[:, :1] + t[0, :, i]


@case(vector, vector, grad=(0,), vmap=(0,))
def sort_and_argsort(x):
    return np.sort(x) * x[np.argsort(-x)] + np.median(x)


@case(
    lambda r: (np.array([7, -7, 7, -7, 0]), np.array([2, 2, -2, -2, -3])),
    lambda r: (np.array([1, -1, 9, -9, 6]), np.array([5, 5, -3, 3, -4])),
    vmap=(0, 0),
)
def integer_division_rounds_down(a, b):
    return a // b, a % b, np.fmod(a, b), a / b, divmod(int(a[1]), int(b[1]))


@case(lambda r: (np.array([2.0, 0.9, -7.5, 3.0, -1.0]), np.array([0.2, 0.1, 2.0, -0.3, np.inf])))
def float_floor_division_is_not_floor_of_the_quotient(a, b):
    return a // b, a % b, np.floor(a / b)


@case(lambda r: (np.array([5, -5, 0, 6]), np.array([0, 0, 0, 4])))
def integer_arrays_divide_by_zero_without_raising(a, b):
    return a // b, a % b, a / b


@case(lambda r: (np.array([120, -128, 7], np.int8), np.array([250, 3, 128], np.uint8)))
def small_integers_wrap_around(s, u):
    return s + s, s * 3, np.abs(s), u + 10, u - u[::-1], s + u, s + 10 > s


@case(lambda r: (np.array([1, -8, 2**40, -1]), np.array([3, 1, 64, 70])))
def bit_operations_and_oversized_shifts(a, n):
    return a << n, a >> n, a & n, a | n, a ^ n, ~a


@case(*[lambda r: (r.normal(size=3).astype(np.float32), np.arange(3, dtype=np.int16))] * 2)
def python_scalars_are_weak_and_numpy_scalars_are_not(f, i):
    weak = f**3, f * 0.1, i + 1, i * 0.5, f * math.sqrt(2), f * len(f)
    strong = f * np.float64(0.1), f * np.sqrt(2), i + np.int64(1), f + np.array(1.0)
    return weak, strong


@case(
    lambda r: (np.array([1, 2], np.int8), np.array([3, 4], np.float16)),
    lambda r: (np.array([1, 2], np.int32), np.array([3, 4], np.float32)),
    lambda r: (np.array([1, 2], np.int64), np.array([3, 4], np.uint64)),
    lambda r: (np.array([True, False]), np.array([3, 4], np.uint8)),
    lambda r: (np.array([1, 2], np.uint16), np.array([3, 4], np.int16)),
)
def promotion_between_array_dtypes(a, b):
    return a + b, a / b, np.where(a < b, a, b), np.concatenate([a, b]), np.sqrt(b)


@case(
    lambda r: (np.array([100, 100, 100], np.int8),),
    lambda r: (np.array([200, 200, 3], np.uint8),),
    lambda r: (np.array([True, True, False]),),
    lambda r: (np.array([1.5, 2.5, 4], np.float32),),
)
def reductions_choose_their_own_dtype(x):
    return x.sum(), x.prod(), x.mean(), x.cumsum(), x.max(), x.argmin(), x @ x


@case(*[lambda r: (r.normal(size=6) > 0, r.normal(size=6) > 0)] * 2, vmap=(0, 0))
def arithmetic_on_booleans(p, q):
    return p + q, p * q, p ^ ~q, p + 1, p * 2.0, p.any(), np.all(p | q), np.count_nonzero(q)


@case(lambda r: (np.array([400, 2, -270], np.float16),))
def float16_overflows_between_operations(h):
    square = h * h
    return square / h, np.isfinite(square), (h + 4096) - 4096


@case(lambda r: (np.float16(1.0),), lambda r: (np.float16(0.1),))
def float16_sum_outlasts_a_float16_loop(h):
    looped = np.float16(0)
    for _ in range(3000):
        looped += h
    return looped, np.full(3000, h).sum()


@case(
    lambda r: (np.array([1.0, np.nan, 4.0, np.nan]),),
    lambda r: (np.array([np.nan, 2.0, -1.0, 0.5]),),
    lambda r: (np.array([3.0, 3.0, -1.0, -1.0]),),
    vmap=(0,),
)
def nan_and_ties_in_extrema(x):
    reduced = x.max(), x.min(), x.argmax(), x.argmin(), np.nanmax(x)
    paired = np.maximum(x, 2), np.minimum(2, x), np.fmax(x, 2), max(x[0], x[1]), min(x[0], x[1])
    return reduced, paired, np.sort(x)


@case(lambda r: (np.array(EDGES),))
def algebraic_identities_fail_at_the_edges(x):
    return x - x, x * 0, x / x, x == x, 1 / (x + 0.0), 1 / -x, np.sign(x), np.sqrt(x) ** 2


@case(lambda r: (np.array([1.0, 0.3]), 1e17), lambda r: (np.array([1.0, 0.3]), 1e15))
def additions_are_not_reassociated(x, big):
    return (x + big) - big, x + (big - big)


@case(
    lambda r: (np.array([0.5, 1.5, 2.5, -0.5, -2.5, -1.7]),),
    lambda r: (r.normal(size=6) * 9,),
    vmap=(0,),
)
def rounding_and_truncation(x):
    arrays = np.round(x), np.floor(x), np.ceil(x), x.astype(np.int32), x.astype(bool)
    return arrays, round(float(x[2])), int(x[5]), math.floor(x[5])


@case(lambda r: (np.zeros((0, 3)),), lambda r: (np.ones((1, 3)),))
def reductions_over_an_empty_axis(m):
    return m.sum(axis=0), m.prod(), m.mean(axis=0), m.T @ m, m.all(), m.max(axis=1)


@case(*[lambda r: (r.normal(size=3), r.normal(size=3))] * 2, grad=(0, 1), vmap=(0, 0))
def complex_values_in_the_middle(re, im):
    z = re + 1j * im
    return np.abs(np.exp(z) / (z.conj() + 3)) + (z * z).imag


@case(lambda r: (20,), lambda r: (30,), fallback=True)
def python_integers_outgrow_64_bits(n):
    product = 1
    for k in range(2, n + 1):
        product *= k
    return product % 1_000_003, product > 2**70
