"""Random programs to differentiate and to batch, with the layers to put around them."""

from dataclasses import dataclass
from random import Random

from generated import reference
from generated.expressions import Choices
from generated.layers import Layer
from generated.lowerings import LOWERINGS
from generated.programs import Statements, function_source, grow, start_containers

_HEADER = """import numpy as np

from generated.arguments import points, positions, spread, values
from generated.layers import Layer
from generated.library import *
from refluent import checkpoint, vmap
"""
# The innermost layer is first. `d` is any derivative, and `v` is vmap.
CHECKS = {
    "grad": ["d"] * 5 + ["dd"],
    "vmap": ["v"] * 7 + ["vv"],
    "composed": ["dv"] * 6 + ["vd"] * 6 + ["dvd", "vdv"],
}
_RESULT = "np.float64({}), np.asarray(«view», np.float64)"
_MANY_LANES = 500

_NUMBERS = {
    "np.sin(«number»)": 3,
    "(«number» * «number»)": 4,
    "(«number» / (1 + «number» ** 2))": 2,
    "scalar_root(«number»)": 1,
    "np.hypot(«number», 1)": 0.5,
    "abs(«number» + 1j * «number» + 0.25)": 0.3,
    "«view»[:3].prod()": 0.7,
    "«vector».var()": 0.5,
    "«matrix».mean()": 0.5,
    "np.linalg.norm(«vector» + 0.25)": 0.5,
    "np.linalg.det(«matrix»[:2, :2] + 9 * np.eye(2))": 0.3,
}
_VECTORS = {
    "np.tanh(«vector»)": 3,
    "np.cos(«vector»)": 2,
    "(«vector» * «vector»)": 3,
    "(«vector» / (2 + np.sin(«vector»)))": 1,
    "np.exp(-«vector» ** 2)": 1,
    "root(«vector»)": 1.5,
    "product(«vector» * 1.0, «view»)": 1,
    "inner_gradient(«view», «vector», «integer_name»)": 1,
    "logarithm(«vector»)": 1,
    "log_product(«matrix», «matrix_view»[:, 0])": 0.5,
    "np.cumprod(np.cos(«vector»))": 0.4,
    "np.cumsum(«vector»)": 0.5,
    "(np.exp(1j * «vector») * «vector»).imag": 0.3,
    "np.broadcast_to(«view»[:1], a.shape)": 0.3,
}
_MATRICES = {
    "np.sin(«matrix»)": 3,
    "root(«matrix»)": 1,
    "(«matrix» @ «matrix».T @ «matrix_view» / len(a))": 0.5,
    "np.linalg.solve(np.sin(«matrix») @ np.cos(«matrix»).T / len(a) + 9 * np.eye(len(m)), m)": 0.3,
}
# Their parameters hide variables, so that the expressions use them.
_BATCHES = {
    "vmap(lambda x, y: np.float64(«number» * x + y))(«vector», «view»)": 1,
    "vmap(lambda a: np.asarray(«vector» + a, np.float64))(«matrix»).sum(axis=0)": 1,
    "vmap(lambda b: b * np.float64(«call»))(«matrix_view»)[«row»]": 1,
}
# Long enough for a tape to grow, and for a checkpoint to cut them.
_LONG_LOOPS = {
    "for _ in range(7 * n):\n    {i} = _ % 3": 1.5,
    "for _ in range(35):\n    {i} = _ % 3": 0.5,
    "{i} = trips_{i} = 0\nwhile trips_{i} < 6 * n:\n    trips_{i} += 1\n    {i} = trips_{i} % 3": 1,
}
# Statements that can run in vectors: no shape and no choice of array depends on the lane.
_ON_ELEMENTS = {
    "«set_number» = «number»": 6,
    "«number_name» «arithmetic»= «number»": 6,
    "«set_integer» = «integer»": 2,
    "«set_flag» = «condition»": 1,
    "«vector_name»[«index»] «update» «number»": 5,
    "m[«row», «index»] «update» «number»": 1,
    "«vector_name» «arithmetic»= «number»": 1,
    "«vector_name»[1:] «update» «vector_name»[:-1]": 1,
    "«set_optional» = «number»": 1,
}
_UNEVEN = (
    "[«mask»]",
    "[:n]",
    "[n:]",
    "«new_cut»",
    "np.roll",
    "np.sort",
    "«flag_name» else",
    "linalg",
)


@dataclass(frozen=True)
class _Style:
    is_smooth: bool
    floats: list[str]
    is_for_vectors: bool


class _Writer(Statements):
    def __init__(self, rng: Random, helpers: list[str], style: _Style, *, deepest: int) -> None:
        super().__init__(rng, helpers, deepest=deepest)
        self._style = style
        self.loops = self.loops | _LONG_LOOPS
        if style.is_for_vectors:
            self.simple = _ON_ELEMENTS

    def choose(self, choices: Choices) -> str:
        if self._style.is_for_vectors:
            choices = {t: w for t, w in choices.items() if not any(s in t for s in _UNEVEN)}
        return super().choose(choices)

    def dtype(self) -> str:
        if not self._style.is_smooth:
            return super().dtype()
        return "np." + self.rng.choice([*self._style.floats * 3, "int64"])

    def _curved(self, choices: Choices) -> str:
        if not self._style.is_smooth or self.rng.random() > 0.3 / (1 + self._depth):
            return ""
        return self._nested(choices, choices)

    def number(self) -> str:
        return self._curved(_NUMBERS) or super().number()

    def vector(self) -> str:
        if self.rng.random() < 0.03 / (1 + self._depth):
            return self._nested(_BATCHES, _BATCHES)
        return self._curved(_VECTORS) or super().vector()

    def matrix(self) -> str:
        return self._curved(_MATRICES) or super().matrix()


def _helper(rng: Random, style: _Style) -> str:
    writer = _Writer(rng, [], style, deepest=1)
    lines = ["y = 0", *(writer.statement() for _ in range(rng.randint(1, 2)))]
    if rng.random() < 0.4:
        again = (
            "if 0 < n < 4:\n    y += x * helper(«view», «view», c, m, order, n - 1, «number», flag)"
        )
        first = _Writer(rng, [], style, deepest=1).expand(again)
        lines.insert(rng.randint(1, len(lines)), first)
    return function_source("helper", [*lines, f"return {writer.number()}"])


def _layers(rng: Random, outline: str) -> list[Layer]:
    layers = []
    for letter in outline:
        if letter == "d":
            if rng.random() < 0.2:
                layers.append(Layer("checkpoint"))
            argnums = tuple(i for i in (0, 1, 3, 6) if rng.random() < 0.75) or (0,)
            layers.append(Layer(rng.choice(["grad"] * 4 + ["vjp", "jvp"]), argnums))
        else:
            # Lanes that write to a shared array have to run in order.
            shares = rng.choice([0, 0, 0.3, 0.5])
            arrays = [None if rng.random() < shares else rng.choice([0] * 5 + [-1]) for _ in "abcm"]
            others = [rng.choice([None, 0, 0]) for _ in range(4)]
            axes = (*arrays, *others)
            layers.append(Layer("vmap", axes if any(a is not None for a in axes) else (0,) * 8))
    return layers


@dataclass
class _Calls:
    """Writes arguments with an axis for each batch."""

    rng: Random
    style: _Style
    layers: list[Layer]

    def __post_init__(self) -> None:
        rng = self.rng
        is_small = self.style.is_for_vectors or len(self.layers) > 1 or rng.random() < 0.5
        self.length = rng.randint(3, 4 if self.style.is_for_vectors else 8 if is_small else 40)
        self.rows = rng.randint(2, 3) if is_small else rng.choice([2, 3, 5, 9, 17])
        self.batches = [layer.option for layer in self.layers if layer.name == "vmap"]
        self.counts = [rng.randint(2, 5 if len(self.batches) == 1 else 3) for _ in self.batches]
        pool = self.style.floats
        if not self.style.is_smooth:
            pool = rng.choice([["float64"], pool, [*pool, "int64", "int32", "int8", "uint8"]])
        self.dtypes = [rng.choice(pool) for _ in "abm"]
        self.layouts = [rng.choice([""] * 8 + ["[::-1]", ".T.copy().T"]) for _ in "abm"]
        self.overlap = rng.choice([""] * 12 + ["base", "base[::-1]", "base[0]"])

    def _shape(self, position: int, *sizes: int) -> tuple[int, ...]:
        for axes, count in zip(self.batches, self.counts, strict=True):
            sizes = {None: sizes, 0: (count, *sizes), -1: (*sizes, count)}[axes[position]]
        return sizes

    def call(self, lanes: int = 0) -> str:
        """With `lanes`, the outermost batch repeats its lanes until it has that many."""
        rng, n, (first, second, fourth) = self.rng, self.length, self.dtypes
        maker = "points" if self.style.is_smooth else "values"
        templates = [
            (f"{maker}({{}}, {{}}, {first!r})", (n,), self.layouts[0]),
            (f"{maker}({{}}, {{}}, {second!r})", (n,), self.layouts[1]),
            ("values({}, {}, 'int64')", (n,), ""),
            (f"{maker}({{}}, {{}}, {fourth!r})", (self.rows, n), self.layouts[2]),
            (f"positions({{}}, {n}, {{}})", (n,), ""),
            ("(values({}, {}, 'int64') % 5)", (), ""),
            (f"{maker}({{}}, {{}}, 'float64')", (), ""),
            ("(values({}, {}, 'int64') > 0)", (), ""),
        ]
        texts = []
        for position, (template, sizes, layout) in enumerate(templates):
            shape = self._shape(position, *sizes)
            text = template.format(rng.randrange(1000), shape)
            if lanes and (axis := self.batches[-1][position]) is not None:
                text = f"spread({text}, {axis}, {lanes})"
            texts.append(text + (layout if shape or position == 7 else ".item()"))
        own = self._shape(0, n)[self.overlap == "base[0]" :]
        is_alike = all(axes[1] in (axes[0], None) for axes in self.batches)
        if self.overlap and not self.style.is_smooth and is_alike and own == self._shape(1, n):
            texts[:2] = f"(base := {texts[0]})", self.overlap
        return f"    lambda: ({', '.join(texts)}),\n"


def generate(seed: int, check: str) -> str:
    """Like `programs.generate`, and the module also has `LAYERS` and a `LOWERING`."""
    rng = Random(f"{check} {seed}")
    outline = rng.choice(CHECKS[check])
    layers = _layers(rng, outline)
    lowering = rng.choice([*LOWERINGS, "vectors"]) if "v" in outline else "chosen"
    is_narrow = "d" not in outline or (outline.count("d") == 1 and rng.random() < 0.12)
    style = _Style(
        is_smooth="d" in outline,
        floats=["float64", "float32"] if is_narrow else ["float64"],
        is_for_vectors="v" in outline and rng.random() < (0.8 if lowering == "vectors" else 0.15),
    )
    maker = _Calls(rng, style, layers)
    calls = maker.call() + maker.call()
    helper = _helper(rng, style) if not style.is_for_vectors and rng.random() < 0.3 else ""
    names = ["helper", *["checkpoint(helper)"] * style.is_smooth] if helper else []
    writer = _Writer(rng, names, style, deepest=rng.choice([1, 2, 2, 3][: 5 - len(outline)]))
    writer.early_results = [_RESULT.format("«number»")]
    lines = [f"y = {rng.choice(['0', '0.0', 'a[0]'])}"]
    if "v" in outline and rng.random() < 0.4:
        lines.append("a, b, c, m = a.copy(), b.copy(), c.copy(), m.copy()")
    scores = [] if style.is_for_vectors else [c.score for c in start_containers(writer, lines)]
    hidden = {name for name in "abcmnxuvg" if rng.random() < 0.35}
    result = writer.expand(_RESULT)

    def module(body: list[str]) -> str:
        numbers = {*writer.names.numbers, *writer.names.integers, *writer.names.flags}
        terms = [
            v if v in numbers else f"weigh({v})" for v in writer.variables() if v not in hidden
        ]
        end = "return " + result.format(" + ".join(["0.0", *terms, *scores]))
        options = f"LAYERS = {layers}\nLOWERING = {lowering!r}\nCALLS = [\n{calls}]\n"
        return f"{_HEADER}{helper}{function_source('program', [*body, end])}\n\n{options}"

    grow(writer, lines, rng.choice([2, 2, 3, 3, 4, 5]), module)
    few = module(lines)
    if "v" not in outline or rng.random() < 0.3:
        return few
    # Enough lanes to fill vectors and leave a remainder, or to be shared among threads.
    lanes = _MANY_LANES if len(outline) == 1 and rng.random() < 0.3 else rng.randint(9, 21)
    for _ in range(2):
        calls = maker.call(lanes) + maker.call(lanes)
        if reference.count_raising_calls(many := module(lines)) in (0, 1):
            return many
    return few
