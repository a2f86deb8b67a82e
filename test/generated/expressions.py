"""Random expressions, as source text."""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

type Choices = dict[str, float]

# Slices of a vector that have the same length as each other.
_CUTS = [
    ("[1:]", "[:-1]", "[:0:-1]"),
    ("[2:]", "[1:-1]", "[:-2]"),
    ("[::2]", "[::-2]"),
    ("[:2]", "[-2:]", "[1:3]", "[2::-2]"),
    ("[:{0}]", "[::-1][:{0}]"),
    ("[{0}:]", "[::-1][{0}:]"),
    ("[{0}::2]", "[::-1][{0}::2]"),
    ("[::{0} % 3 + 1]", "[::-({0} % 3 + 1)]"),
    ("[{0} % 2:{0} % 2 + 2]", "[:2]", "[-2:]"),
    ("[order[:3]]", "[:3]", "[[2, 0, 1]]"),
]


@dataclass
class Names:
    """The variables that are bound, by what they hold."""

    vectors: list[str]
    matrices: list[str]
    integers: list[str]
    numbers: list[str]
    flags: list[str]
    # Vectors of any length.
    pieces: list[str] = field(default_factory=list)
    # Numbers that may be None or unbound.
    optionals: list[str] = field(default_factory=list)
    helpers: list[str] = field(default_factory=list)


class Expressions:
    """Expands templates, in which `«kind»` stands for a random expression of that kind."""

    def __init__(self, rng: Random, names: Names) -> None:
        self.rng, self.names = rng, names
        self._depth = 0
        # Each program favours a few forms, so that it has enough of them to interact.
        self._taste: Choices = {}
        self._cut: tuple[str, ...] = ("",)

    def choose(self, choices: Choices) -> str:
        for text in choices:
            if text not in self._taste:
                self._taste[text] = self.rng.choice([0.1, 1, 1, 1, 1, 5])
        weights = [weight * self._taste[text] for text, weight in choices.items()]
        return self.rng.choices(list(choices), weights)[0]

    def expand(self, template: str) -> str:
        text, *holes = template.split("«")
        for hole in holes:
            kind, rest = hole.split("»")
            make: Callable[[], str] = getattr(self, kind)
            text += make() + rest
        return text

    def _nested(self, leaves: Choices, branches: Choices) -> str:
        is_leaf = self.rng.random() < (0.2, 0.6, 0.9, 1)[min(self._depth, 3)]
        self._depth += 1
        text = self.expand(self.choose(leaves if is_leaf else branches))
        self._depth -= 1
        return text

    def new_cut(self) -> str:
        """Picks the length of the `part`s that follow."""
        bound = self.rng.choice(self.names.integers)
        self._cut = tuple(text.format(bound) for text in self.rng.choice(_CUTS))
        return ""

    def cut(self) -> str:
        return self.rng.choice(self._cut)

    def constant(self) -> str:
        return self.rng.choice(["0", "1", "1", "2", "2", "3", "(-1)", "1.0", "2.0", "0.5"])

    def arithmetic(self) -> str:
        return self.rng.choice("++--*")

    def comparison(self) -> str:
        return self.rng.choice(["<", "<", ">", ">", "<=", ">=", "==", "!="])

    def reduction(self) -> str:
        return self.rng.choice(["sum", "sum", "max", "min"])

    def dtype(self) -> str:
        return "np." + self.rng.choice(["float64", "float32", "int64", "int32", "int16"])

    def vector_name(self) -> str:
        return self.rng.choice(self.names.vectors)

    def matrix_name(self) -> str:
        return self.rng.choice(self.names.matrices)

    def integer_name(self) -> str:
        return self.rng.choice(self.names.integers)

    def number_name(self) -> str:
        return self.rng.choice(self.names.numbers)

    def flag_name(self) -> str:
        return self.rng.choice(self.names.flags)

    def piece(self) -> str:
        return self.rng.choice(self.names.pieces or self.names.vectors)

    def optional(self) -> str:
        return self.rng.choice(self.names.optionals or self.names.numbers)

    def call(self) -> str:
        if not self.names.helpers:
            return self.number_name()
        helper = self.rng.choice(self.names.helpers)
        return self.expand(helper + "(«view», «view», c, m, order, «integer_name», x, «flag_name»)")

    def index(self) -> str:
        choices = {"0": 2, "1": 1, "-1": 2, "«integer_name»": 2, "«integer_name» % len(a)": 4}
        return self.expand(self.choose({**choices, "order[«integer_name» % 3]": 1}))

    def row(self) -> str:
        return self.expand(self.choose({"0": 1, "-1": 1, "«integer_name» % len(m)": 3}))

    def integer(self) -> str:
        return self._nested(
            {"«integer_name»": 5, "1": 1, "2": 1, "len(«piece»)": 1},
            {
                "(«integer» «arithmetic» «integer»)": 4,
                "(«integer» % 3)": 1,
                "(«integer» // 2)": 1,
                "(6 // «integer_name»)": 0.3,
                "(«integer» & 3)": 0.5,
                "int(«number»)": 1,
                "min(«integer», «integer»)": 1,
                "«vector».argmax()": 0.7,
                "«mask».sum()": 0.7,
                "c[«index»]": 1,
            },
        )

    def number(self) -> str:
        return self._nested(
            {"«number_name»": 5, "«constant»": 2, "«integer_name»": 1, "«view»[«index»]": 4},
            {
                "(«number» «arithmetic» «number»)": 6,
                "(«number» % 5)": 1,
                "(«number» // 2)": 0.5,
                "(«number» / 2)": 0.5,
                "abs(«number»)": 0.5,
                "float(«number»)": 0.5,
                "«dtype»(«number»)": 0.3,
                "max(«number», «number»)": 1,
                "(«number» if «condition» else «number»)": 1,
                "(«optional» or «number»)": 0.5,
                "«matrix_view»[«row», «index»]": 2,
                "«vector».«reduction»()": 3,
                "«matrix».«reduction»()": 1,
                "«piece».sum()": 1,
                "«new_cut»«part».«reduction»()": 1,
                "«view»[«mask»].sum()": 0.5,
                "(«view» @ «vector»)": 1,
                "«call»": 2,
                "sum(e * 2 for e in «view»[:n] if e > «constant»)": 0.3,
                "max([«number», «number», «number»])": 0.2,
                "(«number», «number»)[«integer_name» % 2]": 0.3,
                "np.trace(«matrix»)": 0.2,
                "«view»[«index»].item()": 0.3,
                "(«number» + («condition»))": 0.3,
            },
        )

    def condition(self) -> str:
        return self._nested(
            {
                "«flag_name»": 1,
                "«integer_name» % 2 == 0": 1,
                "«integer_name» «comparison» «integer_name»": 1,
                "«view»[«index»] «comparison» «constant»": 2,
            },
            {
                "«number» «comparison» «number»": 6,
                "«number» < «number» <= «number»": 0.5,
                "(«condition» and «condition»)": 1,
                "(«condition» or «condition»)": 1,
                "(not «condition»)": 0.7,
                "«optional» is None": 0.7,
                "«mask».any()": 0.5,
                "«mask».all()": 0.3,
                "isinstance(«number_name», float)": 0.2,
                "«number»": 0.3,
            },
        )

    def view(self) -> str:
        """A whole vector that shares a variable's memory."""
        return self.expand(self.choose(_VIEWS))

    def matrix_view(self) -> str:
        return self.expand(self.choose(_MATRIX_VIEWS))

    def mask(self) -> str:
        return self._nested(
            {"(«view» «comparison» «constant»)": 1},
            {
                "(«vector» «comparison» «vector»)": 3,
                "(«vector» «comparison» «number»)": 2,
                "(«mask» & «mask»)": 1,
                "(«mask» | ~«mask»)": 1,
            },
        )

    def vector(self) -> str:
        return self._nested(
            {"«view»": 1},
            {
                "(«vector» «arithmetic» «vector»)": 6,
                "(«vector» «arithmetic» «number»)": 4,
                "(«number» - «vector»)": 1,
                "(«vector» % 5)": 2,
                "(«vector» // 2)": 0.5,
                "(-«vector»)": 0.5,
                "np.abs(«vector»)": 0.5,
                "np.maximum(«vector», «vector»)": 1,
                "np.clip(«vector», 0, 3)": 0.5,
                "np.where(«mask», «vector», «number»)": 1.5,
                "«vector».copy()": 1,
                "«vector».astype(«dtype»)": 1,
                "«vector»[order]": 1,
                "«vector»[::-1]": 1,
                "np.roll(«vector», «integer_name»)": 0.4,
                "(np.cumsum(«vector») % 5)": 0.5,
                "np.zeros_like(«view»)": 0.5,
                "np.full(len(a), «number»)": 0.4,
                "(np.arange(len(a)) % 4)": 0.4,
                "np.concatenate((«vector»[n:], «vector»[:n]))": 0.4,
                "«matrix».«reduction»(axis=0)": 1.5,
                "(«matrix_view»[:, 0] @ «matrix»)": 0.5,
                "(«vector» if «condition» else «vector»)": 1,
                "(«vector» * «mask»)": 0.5,
                "np.sort(«vector»)": 0.3,
                "np.stack([«vector», «vector»]).«reduction»(axis=0)": 0.3,
                "(«matrix»[:, None] - «matrix_view»[:2]).«reduction»(axis=(0, 1))": 0.4,
                "np.array([e + «number_name» for e in «view»[:2]])[order % 2]": 0.2,
                "«matrix»[«row»]": 0.7,
                "np.asarray(«view», «dtype»)": 0.3,
            },
        )

    def part(self) -> str:
        """A vector with the length of the current cut."""
        return self._nested(
            {"«view»«cut»": 1},
            {
                "(«part» «arithmetic» «part»)": 5,
                "(«part» «arithmetic» «number_name»)": 2,
                "(«part» % 5)": 1,
                "np.minimum(«part», «part»)": 1,
                "«part»[::-1]": 1,
                "«matrix_view»[0]«cut»": 1,
                "«vector»«cut»": 1,
            },
        )

    def matrix(self) -> str:
        return self._nested(
            {"«matrix_view»": 1},
            {
                "(«matrix» «arithmetic» «matrix»)": 3,
                "(«matrix» «arithmetic» «vector»)": 3,
                "(«matrix» «arithmetic» «number»)": 1,
                "(«matrix» % 5)": 1,
                "(«matrix» - «matrix».«reduction»(axis=1, keepdims=True))": 1.5,
                "(«matrix».T + «matrix_view»[:, «index»]).T": 1,
                "(«matrix» + («matrix_view» @ «view»)[:, None])": 0.5,
                "np.outer(«matrix_view»[:, 0], «vector»)": 0.5,
                "np.where(«mask», «matrix», «matrix»)": 0.7,
                "«matrix».copy()": 0.7,
                "«matrix»[:, order]": 0.5,
                "«matrix».T.reshape(m.shape)": 0.5,
            },
        )


_VIEWS = {
    "«vector_name»": 14,
    "«vector_name»[::-1]": 2,
    "«vector_name»[:]": 0.5,
    "(«vector_name» if «flag_name» else «vector_name»)": 0.7,
    "«vector_name»[None].T[:, 0]": 0.3,
    "«matrix_name»[«row»]": 2,
    "«matrix_name».T[::-1, «row»]": 0.5,
    "«matrix_name».reshape(-1)[1:len(a) + 1]": 0.5,
    "«matrix_name».reshape(len(a), -1)[:, «row»]": 0.3,
}
_MATRIX_VIEWS = {
    "«matrix_name»": 8,
    "«matrix_name»[::-1]": 1,
    "«matrix_name»[:, ::-1]": 1,
    "«matrix_name».reshape(len(a), -1).T": 0.5,
}
