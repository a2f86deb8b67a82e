"""The smallest programs that show what the product is for."""

import numpy as np

from conformance.spec import case, scenario


@case(
    lambda r: (np.array([0.3]), np.array([40.0])),
    lambda r: (np.array([2.5]), np.array([2.0])),
    lambda r: (np.array([1.1]), np.array([4.0])),
    grad=(0, 1),
    second=True,
    vmap=(0, 0),
)
def grow_until(x, limit):
    while x < limit:
        x = x * x + 0.75
    return x


@case(
    lambda r: (r.uniform(1, 9, 5),),
    lambda r: (r.uniform(1e3, 1e4, 5),),
    grad=(0,),
    vmap=(0,),
)
def newton_root(a):
    x = a / 2
    while np.max(np.abs(x * x - a) / a) > 1e-12:
        x = (x + a / x) / 2
    return x


@case(lambda r: (r.normal(size=(3, 7)).astype(np.float32),))
def softmax_rows(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


@case(lambda r: (r.normal(size=(3, 4)),), lambda r: (r.normal(size=(3, 4)),), grad=(0,))
def write_through_a_row(grid):
    row = grid[1]
    row[::2] = row[1::2] * row[::2]
    return grid


@scenario()
def state_changes_between_calls(jit):
    state = {"gain": np.array([2.0, 3.0])}

    def amplify(x):
        return x * state["gain"]

    compiled = jit(amplify)
    seen = [compiled(np.ones(2))]
    state["gain"][0] = 5.0
    seen.append(compiled(np.ones(2)))
    state["gain"] = np.array([7.0, 8.0])
    seen.append(compiled(np.ones(2)))
    return seen
