"""Writes in place: through views, into arguments, and where memory overlaps."""

import numpy as np

from conformance.spec import case, scenario


def vector(r):
    return (r.normal(size=5),)


def square(r):
    return (r.normal(size=(3, 3)),)


def two_vectors(r):
    return r.normal(size=4), r.normal(size=4)


def same_array_twice(r):
    x = r.normal(size=4)
    return x, x


def overlapping_windows(r):
    base = r.normal(size=6)
    return base[:4], base[2:]


def interleaved(r):
    base = r.normal(size=8)
    return base[::2], base[1::2]


def signed(sign):
    return lambda r: (sign * r.uniform(0.5, 1.5, 4), r.normal(size=4))


@case(two_vectors, two_vectors, grad=(0, 1), vmap=(0, 0))
def augmented_assignment_writes_but_plain_rebinds(x, y):
    x *= y
    y = y + 1
    y *= x
    return y


@case(vector, vector, grad=(0,), vmap=(0,))
def named_slice_is_a_view(x):
    inner = x[1:-1]
    inner *= x[0]
    inner[-1] = 4.0
    return x * x


@case(square, square, grad=(0,), vmap=(0,))
def view_sees_a_later_write_but_an_element_does_not(m):
    column, element = m[:, 1], m[0, 1]
    m[0] = m[1] * m[2]
    return column * element


@case(*[lambda r: (r.normal(size=12),)] * 2, grad=(0,), vmap=(0,))
def write_through_a_chain_of_views(flat):
    corner = flat.reshape(3, 4).T[::-1][1:3, ::2]
    corner[...] = np.sin(corner) * flat[1]
    return flat


@case(
    lambda r: (r.normal(size=(2, 3)),),
    lambda r: (np.asfortranarray(r.normal(size=(2, 3))),),
    lambda r: (r.normal(size=(2, 6))[:, ::2],),
    lambda r: (r.normal(size=(2, 6))[:, :3],),
)
def layout_decides_whether_reshape_copies(m):
    flat = m.reshape(-1)
    flat[1] = 100.0
    return flat


@case(square, square, grad=(0,), vmap=(0,))
def fancy_index_and_flatten_make_copies(m):
    picked, flat = m[[0, 2]], m.flatten()
    picked *= picked
    flat[:3] = 0
    return m + picked.sum() + flat.reshape(3, 3)


@case(vector, vector, grad=(0,), vmap=(0,))
def overlapping_shift_in_both_directions(x):
    x[1:] = x[:-1]
    x *= np.arange(1, 6)
    x[:-2] = x[2:]
    return x


@case(square, square, grad=(0,), second=True, vmap=(0,))
def update_by_own_transpose_and_own_row(m):
    m += m.T
    m *= m[0]
    return m


@case(two_vectors, same_array_twice, overlapping_windows, interleaved, two_vectors)
def arguments_alias_only_on_later_calls(a, b):
    a *= 3
    b[0] -= 1
    return a + b


@case(two_vectors, overlapping_windows, lambda r: overlapping_windows(r)[::-1])
def element_loop_feeds_on_its_own_writes(source, target):
    for i in range(len(source)):
        target[i] = 2 * source[i] + 1


@case(vector, lambda r: (r.normal(size=10)[::-2],))
def results_are_views_of_the_argument(x):
    x[0] += 1
    return x, x[1:], x[::-1], x[:, None], x[2], x.copy()


@scenario()
def neutral_arithmetic_still_makes_a_new_array(jit):
    def unchanged(x, gain):
        return x * gain, x + 0, x.astype(np.float64), np.array(x), +x

    x = np.array([1.0, 2.0])
    results = jit(unchanged)(x, 1)
    for k, result in enumerate(results):
        result += k + 1
    return x, results


@scenario()
def results_share_memory_with_each_other_but_not_across_calls(jit):
    def fresh(x):
        block = np.zeros((2, 2))
        block[0] = x
        return block, block[1], np.ones(2)

    compiled = jit(fresh)
    first = compiled(np.array([1.0, 2.0]))
    first[1][0] = 9.0
    first[2][0] = 8.0
    return first, compiled(np.array([3.0, 4.0]))


@case(
    *[lambda r, n=n: (r.normal(size=5), np.zeros(5), n) for n in (0, 1, 4)],
    grad=(0, 1),
)
def buffers_swap_on_every_trip(now, after, n):
    for _ in range(n):
        after[1:-1] = np.tanh(now[:-2] + now[2:]) - now[1:-1]
        now, after = after, now
    return now


@case(signed(1), signed(-1), grad=(0, 1), vmap=(0, 0))
def branch_chooses_which_array_is_written(a, b):
    target = a if a[0] > 0 else b
    target[1:3] *= b[0]
    return a * b


@case(signed(1), signed(-1), grad=(0, 1), vmap=(0, 0))
def name_is_an_alias_on_one_path_and_a_copy_on_the_other(x, y):
    work = x
    if x[0] > 0:
        work = x * y
    work += y
    return work * x


@case(square, square, grad=(0,), vmap=(0,))
def tuple_swap_of_rows_differs_from_swap_of_elements(m):
    m[0, 0], m[2, 2] = m[2, 2], m[0, 0]
    m[0], m[1] = m[1], m[0]
    m[[1, 2]] = m[[2, 1]]
    return m


@case(
    lambda r: (r.normal(size=4), np.array([2, 2, 0, 2]), r.normal(size=4)),
    lambda r: (r.normal(size=4), np.array([3, -1, 1, 0]), r.normal(size=4)),
    grad=(0, 2),
    vmap=(0, 0, 0),
)
def repeated_indices_add_once_unless_by_add_at(x, where, amounts):
    other = x.copy()
    x[where] += x[where]
    np.add.at(other, where, amounts)
    return x * other


@case(vector, vector, grad=(0,), vmap=(0,))
def masked_assignment_of_a_scalar(x):
    x[x < 0] = 0.25
    x[x > 0.5] *= 3
    return x * x


@case(two_vectors, two_vectors, grad=(0, 1), vmap=(0, 0))
def overwritten_values_get_no_gradient(first, second):
    out = np.empty(4)
    out[:] = np.exp(first)
    out[1:] = second[1:] ** 2
    return out


@case(vector, vector, grad=(0,), second=True, vmap=(0,))
def cell_is_multiplied_into_itself(angles):
    cell = np.ones(1)
    for angle in angles:
        cell[0] = cell[0] * np.cos(angle) + cell[0] ** 2 * 0.1
    return cell


@case(vector, vector, grad=(0,), vmap=(0,))
def accumulate_into_elements_of_a_local_matrix(x):
    k = np.zeros((2, 2))
    for q in range(4):
        k[q % 2, 0] = k[q % 2, 0] + x[q] * x[q + 1]
        k[1, 1] = k[1, 1] + k[0, 0]
    return k


@case(vector, vector, grad=(0,), second=True, vmap=(0,))
def recurrence_reads_the_element_just_written(x):
    for i in range(1, len(x)):
        x[i] = np.tanh(x[i - 1]) * x[i] + x[i - 2]
    return x


@case(two_vectors, two_vectors, grad=(0, 1), vmap=(0, 0))
def out_keyword_writes_and_returns_the_same_array(x, y):
    result = np.multiply(x, y, out=x)
    np.exp(result, out=result)
    np.add(x[:2], y[2:], out=y[:2])
    return x * y


@case(square, square, grad=(0,), vmap=(0,))
def loop_over_rows_writes_but_loop_over_elements_does_not(m):
    for row in m:
        row /= np.sqrt(row @ row)
        for value in row:
            value += 1
    return m


def damp(part, factor):
    part *= factor
    return part[0]


@case(vector, vector, grad=(0,), vmap=(0,))
def callee_writes_in_the_middle_of_an_expression(x):
    return x + (x * 1 + damp(x[1:], x[0])) * x[1]


@case(lambda r: (np.zeros(3, np.int32), np.ones(3, np.float32), np.array([2.9, -2.9, 0.1])))
def assignment_casts_to_the_dtype_of_the_target(counts, single, x):
    counts[:] = x
    counts[2] = 7.9
    single += x
    return counts * 2, single * 2


@case(lambda r: (np.array(1.5), np.float64(1.5)))
def zero_dimensional_array_is_mutable_and_a_scalar_is_not(boxed, scalar):
    box_alias, scalar_alias = boxed, scalar
    boxed += 1
    scalar += 1
    return box_alias, scalar_alias, scalar


@case(
    lambda r: (r.normal(size=(3, 2)), r.normal(size=2), 0),
    lambda r: (r.normal(size=(3, 2)), r.normal(size=2), 5),
    grad=(0, 1),
    vmap=(0, None, 0),
)
def ring_buffer_slot_chosen_at_run_time(ring, item, tick):
    slot = ring[tick % 3]
    slot[:] = item * ring[tick % 3 - 1]
    return ring.sum(axis=0) * slot


@case(square, square, grad=(0,))
def methods_and_functions_that_write(m):
    m[0].sort()
    m[1, :2].fill(0.5)
    np.copyto(m[2], m[0], where=m[2] > 0)
    np.fill_diagonal(m[1:, 1:], m[0, 0])
    return m


@case(lambda r: (np.array([1.0, -2.0], np.float32),))
def write_through_a_view_of_another_dtype(x):
    bits = x.view(np.uint32)
    bits ^= np.uint32(1 << 31)
    return x + 1
