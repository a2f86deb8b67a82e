"""Whole algorithms, written the way they are written for NumPy."""

import numpy as np

from conformance.spec import case


def spd(r, n):
    m = r.normal(size=(n, n))
    return m @ m.T + n * np.eye(n)


@case(
    lambda r: (spd(r, 4), r.normal(size=4), 1e-8),
    lambda r: (spd(r, 4), r.normal(size=4), 0.2),
    grad=(0, 1),
    vmap=(0, 0, 0),
)
def conjugate_gradient(a, b, tolerance):
    a = (a + a.T) / 2
    x = np.zeros_like(b)
    residual = b.copy()
    direction = residual.copy()
    size = residual @ residual
    for _ in range(2 * len(b)):
        image = a @ direction
        step = size / (direction @ image)
        x += step * direction
        residual -= step * image
        new_size = residual @ residual
        if np.sqrt(new_size) < tolerance:
            break
        direction = residual + (new_size / size) * direction
        size = new_size
    return x


@case(*[lambda r: (spd(r, 3),)] * 3, grad=(0,), second=True, vmap=(0,))
def power_iteration(a, tolerance=1e-3, limit=200):
    v = np.ones(len(a)) / np.sqrt(len(a))
    value = 0.0
    count = 0
    converged = False
    while not converged and count < limit:
        w = a @ v
        estimate = v @ w
        v = w / np.linalg.norm(w)
        converged = abs(estimate - value) < tolerance * abs(estimate)
        value = estimate
        count += 1
    if v[0] < 0:
        v = -v
    return value * v


def logsumexp(x, axis):
    top = x.max(axis=axis, keepdims=True)
    return np.squeeze(top, axis) + np.log(np.exp(x - top).sum(axis=axis))


@case(
    lambda r: (r.normal(size=(3, 2)), r.normal(size=(4, 2)), 1.0),
    lambda r: (r.normal(size=(3, 2)), r.normal(size=(4, 2)), 0.4),
    grad=(0, 1, 2),
    vmap=(0, None, 0),
)
def sinkhorn(source, target, blur):
    cost = ((source[:, None, :] - target[None, :, :]) ** 2).sum(-1)
    n, m = cost.shape
    f, g = np.zeros(n), np.zeros(m)
    error = np.inf
    while error > 1e-3:
        f = -blur * (logsumexp((g[None, :] - cost) / blur, 1) + np.log(n))
        g = -blur * (logsumexp((f[:, None] - cost) / blur, 0) + np.log(m))
        plan = np.exp((f[:, None] + g[None, :] - cost) / blur)
        error = np.abs(plan.sum(axis=1) - 1 / n).sum()
    return np.sum(plan * cost)


@case(
    lambda r: (np.array([1.5, 0.2]), 0.5, 1.5),
    lambda r: (np.array([0.4, -1.0]), 3.0, 2.0),
    grad=(0, 1, 2),
    vmap=(0, 0, 0),
)
def adaptive_runge_kutta(y, damping, end):
    def slope(state):
        position, speed = state
        return np.array([speed, damping * (1 - position**2) * speed - position])

    t, h = 0.0, 0.8
    finished = False
    while not finished:
        last = t + h >= end
        if last:
            h = end - t
        k1 = slope(y)
        k2 = slope(y + h / 2 * k1)
        k3 = slope(y + 3 * h / 4 * k2)
        proposal = y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9
        k4 = slope(proposal)
        error = np.linalg.norm(h * (-5 * k1 + 6 * k2 + 8 * k3 - 9 * k4) / 72)
        if error < 1e-2:
            t, y, finished = t + h, proposal, last
        h *= min(2.0, max(0.2, 0.8 * (1e-2 / error) ** (1 / 3)))
    return y


@case(*[lambda r: (r.normal(size=(4, 4)), r.normal(size=4))] * 2, grad=(0, 1), vmap=(0, 0))
def lu_solve_with_pivoting(a, b):
    n = len(a)
    order = np.arange(n)
    for k in range(n - 1):
        pivot = k + np.argmax(np.abs(a[k:, k]))
        if pivot != k:
            a[[k, pivot]] = a[[pivot, k]]
            order[k], order[pivot] = order[pivot], order[k]
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    x = b[order]
    for i in range(1, n):
        x[i] -= a[i, :i] @ x[:i]
    for i in range(n - 1, -1, -1):
        x[i] = (x[i] - a[i, i + 1 :] @ x[i + 1 :]) / a[i, i]
    return x


@case(*[lambda r: (spd(r, 4),)] * 2, grad=(0,), second=True, vmap=(0,))
def cholesky_in_place(a):
    n = a.shape[0]
    for i in range(n):
        for j in range(i):
            a[i, j] -= np.dot(a[i, :j], a[j, :j])
            a[i, j] /= a[j, j]
        remainder = a[i, i] - np.dot(a[i, :i], a[i, :i])
        if remainder <= 0:
            raise np.linalg.LinAlgError("not positive definite")
        a[i, i] = np.sqrt(remainder)
        a[i, i + 1 :] = 0
    return a


@case(
    *[lambda r: (r.normal(size=4), r.uniform(4, 5, 5), r.normal(size=4), r.normal(size=5))] * 2,
    grad=(0, 1, 2, 3),
    vmap=(None, 0, None, 0),
)
def thomas_algorithm(lower, diagonal, upper, rhs):
    n = len(diagonal)
    c, d = np.empty(n - 1), np.empty(n)
    c[0] = upper[0] / diagonal[0]
    d[0] = rhs[0] / diagonal[0]
    for i in range(1, n):
        denominator = diagonal[i] - lower[i - 1] * c[i - 1]
        if i < n - 1:
            c[i] = upper[i] / denominator
        d[i] = (rhs[i] - lower[i - 1] * d[i - 1]) / denominator
    x = np.empty(n)
    x[-1] = d[-1]
    for i in reversed(range(n - 1)):
        x[i] = d[i] - c[i] * x[i + 1]
    return x


@case(
    lambda r: (r.normal(size=4), r.normal(size=5), 1),
    lambda r: (r.normal(size=4), r.normal(size=5), 4),
    grad=(0, 1),
    second=True,
    vmap=(0, 0, 0),
)
def soft_dynamic_time_warping(a, b, band, gamma=0.5):
    def soft_minimum(*values):
        scaled = -np.array(values) / gamma
        top = scaled.max()
        return -gamma * (top + np.log(np.sum(np.exp(scaled - top))))

    n, m = len(a), len(b)
    table = np.full((n + 1, m + 1), np.inf)
    table[0, 0] = 0.0
    for i in range(1, n + 1):
        for j in range(1, m + 1):
            if abs(i - j) > band:
                continue
            best = soft_minimum(table[i - 1, j], table[i, j - 1], table[i - 1, j - 1])
            table[i, j] = (a[i - 1] - b[j - 1]) ** 2 + best
    return table[n, m]


@case(
    *[lambda r: (r.dirichlet(np.ones(3), 3), r.dirichlet(np.ones(4), 3), r.integers(0, 4, 6))] * 3,
    vmap=(None, None, 0),
)
def viterbi(transition, emission, observed):
    length, states = len(observed), len(transition)
    log_transition, log_emission = np.log(transition), np.log(emission)
    score = log_emission[:, observed[0]] - np.log(states)
    came_from = np.zeros((length, states), dtype=np.int32)
    for t in range(1, length):
        candidates = score[:, None] + log_transition
        came_from[t] = candidates.argmax(axis=0)
        score = candidates.max(axis=0) + log_emission[:, observed[t]]
    path = np.empty(length, dtype=np.int32)
    path[-1] = score.argmax()
    for t in range(length - 1, 0, -1):
        path[t - 1] = came_from[t, path[t]]
    return path, score.max()


def readings_with_gaps(r):
    readings = np.arange(5.0)[:, None] + r.normal(size=(5, 2))
    readings[r.integers(0, 5)] = np.nan
    return np.array([0.1, 0.6]), readings


@case(readings_with_gaps, readings_with_gaps, grad=(0,), vmap=(None, 0))
def kalman_filter_with_missing_readings(noise, readings):
    move = np.array([[1.0, 1.0], [0.0, 1.0]])
    observe = np.array([[1.0, 0.0], [1.0, 0.5]])
    mean, covariance = np.zeros(2), np.eye(2)
    log_likelihood = 0.0
    for reading in readings:
        mean = move @ mean
        covariance = move @ covariance @ move.T + noise[0] * np.eye(2)
        if np.isnan(reading).any():
            continue
        surprise = reading - observe @ mean
        spread = observe @ covariance @ observe.T + noise[1] * np.eye(2)
        gain = covariance @ observe.T @ np.linalg.inv(spread)
        mean += gain @ surprise
        covariance -= gain @ observe @ covariance
        log_likelihood -= surprise @ np.linalg.solve(spread, surprise) / 2
        log_likelihood -= np.log(np.linalg.det(spread)) / 2
    return log_likelihood


@case(
    lambda r: (r.normal(size=(8, 2)), np.array([[-2.0, 0.0], [0.0, 0.0], [0.3, 0.4]])),
    lambda r: (r.normal(size=(8, 2)), np.array([[0.0, 1.0], [0.5, -1.0], [40.0, 40.0]])),
    grad=(0,),
    vmap=(0, 0),
)
def k_means(points, centres):
    labels = np.full(len(points), -1)
    for _ in range(20):
        distances = np.linalg.norm(points[:, None] - centres[None], axis=2)
        nearest = distances.argmin(axis=1)
        if np.array_equal(nearest, labels):
            break
        labels = nearest
        for k in range(len(centres)):
            members = points[labels == k]
            if len(members):
                centres[k] = members.mean(axis=0)
    return centres


@case(
    lambda r: (np.array([-0.8, 1.1]), 3.0),
    lambda r: (np.array([0.95, 0.7]), 0.7),
    grad=(0, 1),
    vmap=(0, 0),
)
def descent_with_backtracking_line_search(x, bend):
    def height(p):
        return (1 - p[0]) ** 2 + bend * (p[1] - p[0] ** 2) ** 2

    def slope(p):
        gap = p[1] - p[0] ** 2
        return np.array([-2 * (1 - p[0]) - 4 * bend * p[0] * gap, 2 * bend * gap])

    for _ in range(6):
        g = slope(x)
        if np.linalg.norm(g) < 0.15:
            break
        step, here = 1.0, height(x)
        while height(x - step * g) > here - 0.3 * step * (g @ g):
            step *= 0.5
        x = x - step * g
    return x


@case(
    lambda r: (r.normal(size=(4, 5)), r.normal(size=(4, 5)), 1.0),
    lambda r: (r.normal(size=(4, 5)), r.normal(size=(4, 5)), 1.5),
    grad=(0, 1, 2),
    vmap=(0, None, 0),
)
def gauss_seidel_with_over_relaxation(u, source, omega):
    rows, columns = u.shape
    sweeps = 0
    while True:
        largest = 0.0
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                change = omega * ((around - source[i, j]) / 4 - u[i, j])
                u[i, j] += change
                largest = max(largest, abs(change))
        sweeps += 1
        if largest < 1e-2 or sweeps == 50:
            return u


@case(
    *[
        lambda r, bias=bias: (r.normal(size=(3, 5)), r.normal(size=(6, 2)), bias)
        for bias in (0.0, -1.5, -6.0)
    ],
    grad=(0, 1, 2),
    vmap=(None, 0, 0),
)
def recurrent_network_that_halts_early(weights, inputs, halt_bias):
    hidden = np.zeros(3)
    output = np.zeros(3)
    budget = 1.0
    for x in inputs:
        hidden = np.tanh(weights @ np.concatenate([hidden, x]))
        halt = 1 / (1 + np.exp(-(hidden.mean() + halt_bias)))
        if halt >= budget:
            output += budget * hidden
            break
        output += halt * hidden
        budget -= halt
    else:
        output /= 1 - budget
    return output


def decoder(stop):
    def arguments(r):
        shapes = {"embed": (5, 4), "query": (4, 4), "key": (4, 4), "value": (4, 4), "out": (4, 5)}
        model = {name: r.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
        return model, np.zeros((2, 7, 4), np.float32), r.integers(0, 5, 2), stop

    return arguments


@case(decoder(-1), decoder(1), decoder(3), decoder(4))
def greedy_decode_with_a_cache(model, cache, prompt, stop):
    keys, values = cache
    tokens = [int(token) for token in prompt]
    for position in range(len(keys)):
        x = model["embed"][tokens[position]]
        keys[position] = x @ model["key"]
        values[position] = x @ model["value"]
        if position + 1 < len(prompt):
            continue
        scores = keys[: position + 1] @ (x @ model["query"]) / len(x) ** 0.5
        attention = np.exp(scores - scores.max())
        attention /= attention.sum()
        x = x + attention @ values[: position + 1]
        tokens.append(int(np.argmax(x @ model["out"])))
        if tokens[-1] == stop:
            break
    return np.array(tokens)


@case(
    lambda r: (np.array([0.0, 1.03]), np.array([1.0, 0.1]), 0.8),
    lambda r: (np.array([0.0, 0.11]), np.array([0.5, -0.3]), 0.3),
    lambda r: (np.array([0.0, 30.0]), np.array([0.5, 2.0]), 0.5),
    grad=(0, 1, 2),
    vmap=(0, 0, 0),
)
def ball_bouncing_with_friction(position, velocity, restitution):
    dt = 0.05
    for _ in range(30):
        velocity[1] -= 9.81 * dt
        ahead = position + dt * velocity
        if ahead[1] >= 0:
            position[:] = ahead
            continue
        until_contact = -position[1] / velocity[1]
        position += until_contact * velocity
        velocity[0] *= 0.9
        velocity[1] *= -restitution
        if velocity[1] < 0.2:
            position[1] = 0.0
            break
        position += (dt - until_contact) * velocity
    return position
