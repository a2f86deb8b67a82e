"""Random programs for one lane, in which neighbouring lanes part ways at every level.

They use only operations that round the same in vectors, so results can be compared bit for bit.
"""

import random

import numpy as np

_TEMPLATE = """import numpy as np
import refluent as rf

def lane(i, x, m, rare, row, table, limit):
    p, q, r = x, row[0], 0.5
    j, k, n = m, np.int64(2), 1
    t = m > 3
    z = complex(x, 1.0)
    w = np.float32(x)
    u, v = row[:3].copy(), np.zeros(3)
{body}
    return {result}

def value(x, i, m, rare, row, table, limit):
    first, second, _, _ = lane(i, x, m, rare, row.copy(), table, limit)
    return np.float64(first + second)

def program(out, flags, reached, xs, ms, rares, rows, table, limit):
    for i in range(len(xs)):
        values = lane(i, xs[i], ms[i], rares[i], rows[i], table, limit)
        out[i, 0], out[i, 1], out[i, 2] = values[:3]
        flags[i] = values[3]
        reached[i] = 1

def gradients(out, flags, reached, xs, ms, rares, rows, table, limit):
    for i in range(len(xs)):
        out[i, 0] = rf.grad(value)(xs[i], i, ms[i], rares[i], rows[i], table, limit)
        reached[i] = 1
"""


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loops = 0
        self.uses = {
            feature
            for feature, chance in [
                ("arrays", 0.5),
                ("rebinding", 0.2),
                ("complex", 0.25),
                ("single", 0.25),
                ("writes", 0.25),
                ("failures", 0.6),
            ]
            if self.random.random() < chance
        }

    def pick(self, always, **by_feature):
        """In a form, `$F`, `$I`, `$B` and `$V` stand for a float, an int, a bool and a vector."""
        forms = always + [f for name in sorted(self.uses) for f in by_feature.get(name, [])]
        return self.random.choice(forms)

    def fill(self, form, depth, counters):
        first, *rest = form.split("$")
        return first + "".join(self.expression(s[0], depth, counters) + s[1:] for s in rest)

    def expression(self, kind, depth, counters):
        if depth == 0 or self.random.random() < 0.25:
            return self.leaf(kind, counters)
        return f"({self.fill(self.compound(kind), depth - 1, counters)})"

    def leaf(self, kind, counters):
        if kind == "F":
            return self.pick(
                ["p", "q", "r", "x", "0.75", "table[2]"],
                arrays=["u[1]", "v[0]"],
                complex=["z.real", "z.imag"],
                single=["float(w)"],
            )
        if kind == "I":
            return self.pick(["j", "k", "n", "m", "i", "limit", "3", *counters, *counters])
        return self.pick(["t", "(limit > 2)", "(p > q)"] if kind == "B" else ["u", "v", "row[1:]"])

    def compound(self, kind):
        if kind == "F":
            return self.pick(
                [
                    *("$F + $F", "$F - $F", "$F * $F", "$F / (abs($F) + 1)", "np.sqrt(abs($F))"),
                    *("$F if $B else $F", "min($F, $F)", "0.5 * $I", "np.floor($F)"),
                    *("table[$I % 8]", "row[$I % 4]"),
                ],
                arrays=["$V.sum()", "$V.max()", "u[$I % 3]", "$V @ $V"],
                failures=["table[$I % 8 + 9 * rare]"],
            )
        if kind == "I":
            return self.pick(
                [
                    *("$I + $I", "$I - $I", "$I * 3", "$I * $I % 11", "$I // 2", "$I & 7"),
                    *("$I // ($I % 5 + 1)", "np.int64($I) % np.int64($I)", "$I if $B else $I"),
                ],
                arrays=["$V.argmax()"],
                failures=["7 // int(1 - rare)", "int($I) * (1 + int(rare) * 2**61)"],
            )
        if kind == "B":
            forms = ["$F < $F", "$F > 0", "$I < $I", "$I % 2 == 0", "$B and $B", "$B or $B"]
            return self.pick([*forms, "not $B"], arrays=["($V > $F).any()"])
        return self.pick(
            ["$V + $V", "$V * $F", "$V[::-1]", "np.array([$F, $F, 1.0])", "np.cumsum($V)"]
        )

    def simple(self, is_in_loop):
        return self.pick(
            [
                *("p = np.float64($F)", "q = np.float64($F)", "r = float($F)", "p, q = q, p"),
                *("j = np.int64($I)", "k += $I", "n = int($I) % 1000", "n += 1", "t = np.bool($B)"),
                *(["if $B: break", "if $B: continue"] * 2 if is_in_loop else []),
                "if $B and $B: return $F, $F, $I, $B",
            ],
            arrays=["u[:] = $V", "v += $V", "u[$I % 3] = $F", "v[1] = $F"],
            rebinding=["u = $V + $F", "u, v = v, u"],
            complex=["z = z * z + $F", "z = complex($F, z.real)"],
            single=["w = w * w + np.float32($F)"],
            writes=["row[$I % 4] = $F", "row[:3] += $V"],
            failures=["if rare and $B: raise ValueError(i, $F)"],
        )

    def block(self, depth, counters):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            if depth and self.random.random() < 0.55:
                lines += self.nested(depth - 1, counters)
            else:
                lines.append(self.fill(self.simple(bool(counters)), 2, counters))
        return lines

    def nested(self, depth, counters):
        def inside(counters):
            return [f"    {line}" for line in self.block(depth, counters)]

        def head(form):
            return self.fill(form, 1, counters)

        self.loops += 1
        c = f"c{self.loops}"
        match self.random.randrange(6):
            case 0:
                return [head("if $B:"), *inside(counters)]
            case 1 | 2:
                return [head("if $B:"), *inside(counters), "else:", *inside(counters)]
            case 3:
                span = self.pick(["3", "limit", "$I % 5", "$I % 3, $I % 7", "$I % 6, 0, -2"])
                return [head(f"for {c} in range({span}):"), *inside([*counters, c])]
        test = self.pick([f"{c} < 6 and $B", f"{c} < m % 6", f"{c} < limit"])
        return [f"{c} = 0", head(f"while {test}:"), f"    {c} += 1", *inside([*counters, c])]


def generate(seed):
    """The source of a module whose `program` and `gradients` take `arguments`."""
    writer = _Writer(seed)
    lines = [line for _ in range(2) for line in writer.nested(2, []) + writer.block(1, [])]
    result = [
        "p + r" + " + u.sum() - v.sum()" * bool({"arrays", "rebinding"} & writer.uses),
        "q"
        + " + z.real - z.imag" * ("complex" in writer.uses)
        + " + w" * ("single" in writer.uses),
        "j + 3 * k + n",
        "t",
    ]
    return _TEMPLATE.format(body="\n".join(f"    {x}" for x in lines), result=", ".join(result))


def arguments(seed, count):
    """Under an odd seed, a few lanes are likely to fail."""
    rng = np.random.default_rng(seed)
    return (
        np.zeros((count, 3)),
        np.zeros(count, bool),
        np.zeros(count, np.int8),
        rng.normal(size=count),
        rng.integers(-3, 12, count),
        (rng.random(count) < 0.1 * (seed % 2)).astype(np.int64),
        rng.normal(size=(count, 4)),
        rng.normal(size=8),
        int(rng.integers(0, 5)),
    )
