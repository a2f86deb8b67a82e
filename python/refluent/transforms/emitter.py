"""Makes ops for a pass. Unlike capture's primitives, nothing here checks, promotes or stretches."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from refluent.ops.graph import I64, Block, Location, Node, Type, Var
from refluent.ops.kinds import BINARY, COMPARISONS, UNARY
from refluent.transforms.program import Program

type Size = int | Var
type Shape = tuple[Size, ...]
# A Python number takes the element type of the operands beside it.
type Operand = Var | float


def dtype_for(element: str) -> np.dtype[Any]:
    return np.dtype(bool if element == "i1" else f"{element[0]}{int(element[1:]) // 8}")


def part_of(element: str) -> str:
    """The element type of each half of a complex number."""
    return f"f{int(element[1:]) // 2}"


def value_type(type_: Type) -> Type:
    """A ref's tensor type. Any other type is unchanged."""
    return type_._replace(kind="tensor") if type_.kind == "ref" else type_


def _static(sizes: Sequence[Size]) -> tuple[int | None, ...]:
    return tuple(None if isinstance(size, Var) else size for size in sizes)


def _dynamic(sizes: Sequence[Size]) -> list[Var]:
    return [size for size in sizes if isinstance(size, Var)]


class Emitter:
    """Appends ops to `nodes`."""

    def __init__(self, program: Program, location: Location) -> None:
        self.program, self.location = program, location
        self.nodes: list[Node] = []
        # The sizes that results were made with, so that asking for them does not use the result.
        self.shapes: dict[Var, Shape] = {}

    @contextmanager
    def into(self, nodes: list[Node]) -> Iterator[None]:
        outer, self.nodes = self.nodes, nodes
        try:
            yield
        finally:
            self.nodes = outer

    @contextmanager
    def aside(self) -> Iterator[list[Node]]:
        """Gives the ops that are made meanwhile, for the caller to place."""
        nodes: list[Node] = []
        with self.into(nodes):
            yield nodes

    def add(
        self, name: str, operands: Sequence[Var], results: Sequence[Type] = (), **attributes: Any
    ) -> Node:
        node = Node(name, list(operands), list(map(Var, results)), attributes, self.location)
        self.nodes.append(node)
        return node

    def op(self, name: str, operands: Sequence[Var], result: Type, **attributes: Any) -> Var:
        return self.add(name, operands, [result], **attributes).results[0]

    def like(self, node: Node, operands: Sequence[Var], *results: Type) -> Node:
        """The same op on other operands. The results' types are unchanged unless given."""
        types = results or [result.type for result in node.results]
        return self.add(node.name, operands, types, **node.attributes)

    def _shaped(
        self, name: str, operands: Sequence[Var], like: Type, shape: Sequence[Size], **more: Any
    ) -> Var:
        result = self.op(name, operands, like._replace(shape=_static(shape)), **more)
        if None in result.type.shape:
            self.shapes[result] = tuple(shape)
        return result

    def constant(self, number: float, element: str = "i64") -> Var:
        if element[0] == "c":
            parts = (self.constant(n, part_of(element)) for n in (number.real, number.imag))
            return self.binary("complex", *parts)
        with np.errstate(all="ignore"):
            value = np.asarray(number).astype(dtype_for(element))[()]
        key = (Type("scalar", element), value.tobytes())
        if key not in self.program.constants:
            var = Var(key[0])
            node = Node("arith.constant", (), [var], {"value": value}, self.location)
            self.program.constants[key], self.program.values[var] = node, value
        return self.program.constants[key].results[0]

    def var(self, operand: Operand, element: str = "i64") -> Var:
        return operand if isinstance(operand, Var) else self.constant(operand, element)

    def size(self, var: Var) -> Size:
        """An i64 as a Python int, if it is a constant."""
        known = self.program.values.get(var)
        return var if known is None else int(known)

    def shape(self, var: Var) -> Shape:
        return self.shapes.get(var) or tuple(
            self.op("rf.dim", [var], I64, dimension=axis) if size is None else size
            for axis, size in enumerate(var.type.shape)
        )

    def _elementwise(self, name: str, operands: Sequence[Var], element: str, **more: Any) -> Var:
        tensors = [var for var in operands if var.type.kind == "tensor"]
        type_ = (tensors or operands)[0].type._replace(element=element)
        result = self.op(name, operands, type_, **more)
        if shape := next(filter(None, map(self.shapes.get, tensors)), None):
            self.shapes[result] = shape
        return result

    def _alike(self, *operands: Operand) -> list[Var]:
        element = next((x.type.element for x in operands if isinstance(x, Var)), "i64")
        return [self.var(x, element) for x in operands]

    def unary(self, kind: str, x: Var) -> Var:
        element = part_of(x.type.element) if kind in ("real", "imag") else x.type.element
        if kind == "neg" and element[0] == "c":
            return self.by_parts(lambda part: self.unary(kind, part), x)
        return self._elementwise("rf.unary", [x], element, kind=UNARY[kind].case)

    def binary(self, kind: str, a: Operand, b: Operand) -> Var:
        operands = self._alike(a, b)
        element = operands[0].type.element
        if kind in ("add", "sub") and element[0] == "c":
            return self.by_parts(lambda x, y: self.binary(kind, x, y), *operands)
        element = f"c{2 * int(element[1:])}" if kind == "complex" else element
        return self._elementwise("rf.binary", operands, element, kind=BINARY[kind].case)

    def by_parts(self, function: Callable[..., Var], *operands: Var) -> Var:
        """Applies a function to real operands, or to each half of complex ones."""
        if operands[0].type.element[0] != "c":
            return function(*operands)
        halves = [function(*(self.unary(k, x) for x in operands)) for k in ("real", "imag")]
        return self.binary("complex", *halves)

    def conjugate(self, x: Var) -> Var:
        if x.type.element[0] != "c":
            return x
        real, imaginary = self.unary("real", x), self.unary("imag", x)
        return self.binary("complex", real, self.unary("neg", imaginary))

    def compare(self, kind: str, a: Operand, b: Operand) -> Var:
        return self._elementwise("rf.compare", self._alike(a, b), "i1", kind=COMPARISONS[kind].case)

    def select(self, condition: Var, on_true: Operand, on_false: Operand) -> Var:
        options = self._alike(on_true, on_false)
        return self._elementwise("rf.select", [condition, *options], options[0].type.element)

    def cast(self, x: Var, element: str) -> Var:
        return x if x.type.element == element else self._elementwise("rf.cast", [x], element)

    def arithmetic(self, kind: str, a: Size, b: Size) -> Size:
        """`add`, `sub` or `mul` of sizes or indices, which stays a Python int if it can."""
        if isinstance(a, int) and isinstance(b, int):
            return {"add": a + b, "sub": a - b, "mul": a * b}[kind]
        if isinstance(b, int) and b == (kind == "mul"):
            return a
        return self.binary(kind, a, b)

    def broadcast(self, x: Var, shape: Sequence[Size], dimensions: Sequence[int] = ()) -> Var:
        like = x.type._replace(kind="tensor") if x.type.kind == "scalar" else x.type
        operands = [x, *_dynamic(shape)]
        return self._shaped("rf.broadcast", operands, like, shape, dimensions=tuple(dimensions))

    def full(self, number: float, element: str, shape: Sequence[Size]) -> Var:
        return self.broadcast(self.constant(number, element), shape)

    def zeros_like(self, var: Var) -> Var:
        """A scalar for a scalar, and otherwise a tensor."""
        return self.spread(self.constant(0, var.type.element), var)

    def spread(self, x: Var, like: Var) -> Var:
        """Repeats a scalar to the shape of `like`, if that is an array."""
        stands_for_all = x.type.kind == "scalar" and like.type.kind != "scalar"
        return self.broadcast(x, self.shape(like)) if stands_for_all else x

    def slice(
        self,
        x: Var,
        starts: Sequence[Size],
        sizes: Sequence[Size],
        steps: Sequence[Size] | None = None,
        drop: Collection[int] = (),
    ) -> Var:
        steps = steps or [1] * len(starts)
        lists = list(map(_dynamic, (starts, sizes, steps)))
        return self._shaped(
            "rf.slice",
            [x, *(var for values in lists for var in values)],
            x.type,
            [size for axis, size in enumerate(sizes) if axis not in drop],
            staticStarts=_static(starts),
            staticSizes=_static(sizes),
            staticSteps=_static(steps),
            drop=tuple(sorted(drop)),
            operandSegmentSizes=[1, *map(len, lists)],
        )

    def narrow(self, x: Var, axis: int, start: Size, size: Size, step: int = 1) -> Var:
        """A slice along one axis."""
        shape = self.shape(x)

        def lifted(own: Size, others: Sequence[Size]) -> list[Size]:
            return [own if a == axis else other for a, other in enumerate(others)]

        rank = len(shape)
        return self.slice(
            x, lifted(start, [0] * rank), lifted(size, shape), lifted(step, [1] * rank)
        )

    def at(self, x: Var, indices: Sequence[Size]) -> Var:
        """The array at some indices of the leading axes."""
        rest = self.shape(x)[len(indices) :]
        starts = [*indices, *[0] * len(rest)]
        return self.slice(x, starts, [*[1] * len(indices), *rest], drop=range(len(indices)))

    def retyped(self, x: Var, shape: Sequence[Size]) -> Var:
        """The same array, with sizes that are equal to its own but may be more or less static."""
        return x if _static(shape) == x.type.shape else self.slice(x, [0] * len(shape), shape)

    def flip(self, x: Var, axis: int) -> Var:
        size = self.shape(x)[axis]
        return self.narrow(x, axis, self.arithmetic("sub", size, 1), size, -1)

    def transpose(self, x: Var, permutation: Sequence[int]) -> Var:
        if list(permutation) == sorted(permutation):
            return x
        shape = self.shape(x)
        moved = [shape[axis] for axis in permutation]
        return self._shaped("rf.transpose", [x], x.type, moved, permutation=tuple(permutation))

    def swap_last(self, x: Var) -> Var:
        rank = len(x.type.shape)
        return self.transpose(x, [*range(rank - 2), rank - 1, rank - 2])

    def reshape(self, x: Var, shape: Sequence[Size]) -> Var:
        return self._shaped("rf.reshape", [x, *_dynamic(shape)], x.type, shape)

    def diagonal(self, x: Var) -> Var:
        return self._shaped("rf.diagonal", [x], x.type, self.shape(x)[:-1])

    def iota(self, size: Size) -> Var:
        return self._shaped("rf.iota", _dynamic([size]), Type("tensor", "i64"), [size])

    def positions(self, shape: Sequence[Size], axis: int) -> Var:
        """Each element's index along one axis."""
        return self.broadcast(self.iota(shape[axis]), shape, [axis])

    def element(self, x: Var, indices: Sequence[Size] = ()) -> Var:
        name = "rf.load" if x.type.kind == "ref" else "rf.extract"
        return self.op(name, [x, *map(self.var, indices)], Type("scalar", x.type.element))

    def concat(self, parts: Sequence[Var], axis: int) -> Var:
        shapes = list(map(self.shape, parts))
        total = shapes[0][axis]
        for shape in shapes[1:]:
            total = self.arithmetic("add", total, shape[axis])
        joined = [*shapes[0][:axis], total, *shapes[0][axis + 1 :]]
        return self._shaped("rf.concat", parts, parts[0].type, joined, dimension=axis)

    def gather(self, x: Var, indices: Sequence[Var]) -> Var:
        shape = [*self.shape(indices[0]), *self.shape(x)[len(indices) :]]
        return self._shaped("rf.gather", [x, *indices], value_type(x.type), shape)

    def reduce(self, kind: str, x: Var, axes: Collection[int] | None = None) -> Var:
        """By default along every axis, which gives a scalar."""
        if x.type.element[0] == "c":
            return self.by_parts(lambda part: self.reduce(kind, part, axes), x)
        if not x.type.shape:
            return self.element(x) if x.type.kind == "tensor" else x
        axes = range(len(x.type.shape)) if axes is None else axes
        if not axes:
            return x
        kept = [size for axis, size in enumerate(self.shape(x)) if axis not in axes]
        like = x.type if kept else Type("scalar", x.type.element)
        attributes = {"kind": BINARY[kind].case, "dimensions": tuple(sorted(axes))}
        return self._shaped("rf.reduce", [x], like, kept, **attributes)

    def scan(self, kind: str, x: Var, axis: int) -> Var:
        attributes = {"kind": BINARY[kind].case, "dimension": axis}
        return self._shaped("rf.scan", [x], x.type, self.shape(x), **attributes)

    def matmul(self, a: Var, b: Var) -> Var:
        shape = [*self.shape(a)[:-1], self.shape(b)[-1]]
        return self._shaped("rf.matmul", [a, b], a.type, shape)

    def routine(
        self, name: str, inputs: Sequence[Var], outputs: Sequence[tuple[str, Sequence[Size]]]
    ) -> Sequence[Var]:
        sizes = [var for _, shape in outputs for var in _dynamic(shape)]
        types = [Type("tensor", element, _static(shape)) for element, shape in outputs]
        segments = [len(inputs), len(sizes)]
        node = self.add(
            "rf.routine", [*inputs, *sizes], types, routine=name, operandSegmentSizes=segments
        )
        self.shapes.update(zip(node.results, (tuple(s) for _, s in outputs), strict=True))
        return node.results

    def ref(self, value: Var) -> Var:
        return self._shaped("rf.ref", [value], value.type._replace(kind="ref"), self.shape(value))

    def alloc(self, element: str, shape: Sequence[Size]) -> Var:
        return self._shaped("rf.alloc", _dynamic(shape), Type("ref", element), shape)

    def read(self, ref: Var) -> Var:
        return self._shaped("rf.read", [ref], value_type(ref.type), self.shape(ref))

    def write(self, value: Operand, ref: Var) -> None:
        self.add("rf.write", [self.var(value, ref.type.element), ref])

    def store(self, value: Operand, ref: Var, indices: Sequence[Size] = ()) -> None:
        self.add("rf.store", [self.var(value, ref.type.element), ref, *map(self.var, indices)])

    def scatter(
        self, value: Var, ref: Var, indices: Sequence[Var], kind: str | None = None
    ) -> None:
        if kind and ref.type.element[0] == "c":
            for part, name in enumerate(("real", "imag")):
                self.scatter(self.unary(name, value), self.half(ref, part), indices, kind)
            return
        combiner: dict[str, Any] = {"kind": BINARY[kind].case} if kind else {}
        self.add("rf.scatter", [value, ref, *indices], **combiner)

    def half(self, x: Var, part: int) -> Var:
        """A view of the real or the imaginary parts of a complex array."""
        like = x.type._replace(element=part_of(x.type.element))
        return self._shaped("rf.reinterpret", [x], like, self.shape(x), part=part)

    def region(
        self, types: Sequence[Type], body: Callable[..., Sequence[Var]], end: str = "scf.yield"
    ) -> Block:
        """`body` is given the block's arguments, and gives the terminator's operands."""
        block = Block(None, list(map(Var, types)))
        with self.into(block.nodes):
            self.add(end, body(*block.arguments))
        return block

    def branch(
        self,
        condition: Var,
        on_true: Callable[[], Sequence[Var]],
        on_false: Callable[[], Sequence[Var]] = tuple,
    ) -> Sequence[Var]:
        sides = [self.region((), on_true), self.region((), on_false)]
        node = self.add("scf.if", [condition], [var.type for var in sides[0].nodes[-1].operands])
        node.regions = sides
        return node.results

    def loop(
        self, count: Size, inits: Sequence[Var], body: Callable[..., Sequence[Var]]
    ) -> Sequence[Var]:
        """`body` is given the trip's number and the carried values, and gives the next ones."""
        types = [var.type for var in inits]
        block = self.region([I64, *types], body)
        node = self.add("scf.for", [*map(self.var, (0, count, 1)), *inits], types)
        node.regions = [block]
        return node.results


def slice_lists(node: Node) -> list[list[Size]]:
    """The starts, sizes and steps of an `rf.slice`."""
    dynamic = iter(node.operands[1:])
    return [
        [next(dynamic) if value is None else value for value in node.attributes[name]]
        for name in ("staticStarts", "staticSizes", "staticSteps")
    ]
