"""The transpose of each linear op: what its results' cotangents add to those of its operands."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from refluent.ops.graph import Node, Var
from refluent.ops.kinds import NO_DERIVATIVE
from refluent.ops.registry import registrar
from refluent.transforms.autodiff import products
from refluent.transforms.autodiff.adjoints import Adjoints
from refluent.transforms.autodiff.linear import ADDS, LinearEmitter
from refluent.transforms.emitter import Size, slice_lists
from refluent.transforms.program import kind_of

# Is given the cotangent of the op's first result; for a write, that of nothing.
type Transpose = Callable[[LinearEmitter, Adjoints, Node, Var], None]

# By an op's name, or by that and its kind or routine.
TRANSPOSES: dict[str | tuple[str, str], Transpose] = {}


def transposes(*keys: str | tuple[str, str]) -> Callable[[Transpose], Transpose]:
    return registrar(TRANSPOSES, keys)


@transposes(("rf.binary", "add"), ("rf.binary", "sub"))
def _sum(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    a, b = node.operands
    adjoints.add(a, cotangent)
    adjoints.add(b, e.unary("neg", cotangent) if kind_of(node) == "sub" else cotangent)


@transposes(("rf.binary", "scale"), ("rf.binary", "mul"))
def _scale(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    tangent, factor = node.operands if node.operands[0] in e.linear else node.operands[::-1]
    if site := node.attributes.get(NO_DERIVATIVE):
        e.add("rf.check", [e.reduce("bit_and", e.compare("eq", cotangent, 0))], site=site)
    adjoints.add(tangent, e.scaled(cotangent, factor))


@transposes(("rf.unary", "neg"))
def _negate(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    adjoints.add(node.operands[0], e.unary("neg", cotangent))


@transposes(("rf.unary", "real"), ("rf.unary", "imag"))
def _half(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    halves = (cotangent, 0) if kind_of(node) == "real" else (0, cotangent)
    adjoints.add(node.operands[0], e.binary("complex", *halves))


@transposes(("rf.binary", "complex"))
def _complex(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    for operand, half in zip(node.operands, ("real", "imag"), strict=True):
        adjoints.add(operand, e.unary(half, cotangent))


@transposes("rf.select")
def _select(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    condition, on_true, on_false = node.operands
    if on_true in e.linear:
        adjoints.add(on_true, e.select(condition, cotangent, 0))
    if on_false in e.linear:
        adjoints.add(on_false, e.select(condition, 0, cotangent))


@transposes("rf.cast")
def _cast(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    adjoints.add(node.operands[0], e.cast(cotangent, node.operands[0].type.element))


@transposes("rf.transpose")
def _transpose(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    order = node.attributes["permutation"]
    adjoints.add(node.operands[0], e.transpose(cotangent, list(map(order.index, sorted(order)))))


@transposes("rf.reshape")
def _reshape(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    adjoints.add(node.operands[0], e.reshape(cotangent, e.shape(node.operands[0])))


@transposes("rf.diagonal", "rf.reinterpret")
def _window(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    e.add_into(cotangent, adjoints.buffer(node.results[0]))


@transposes("rf.slice")
def _slice(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    source = node.operands[0]
    _, sizes, steps = slice_lists(node)
    shape = e.shape(source)
    sizes = [e.size(size) if isinstance(size, Var) else size for size in sizes]
    if sizes != list(shape) or any(step != 1 for step in steps):
        _window(e, adjoints, node, cotangent)
        return
    kept = [axis for axis in range(len(shape)) if axis not in node.attributes.get("drop", ())]
    adjoints.add(source, e.broadcast(cotangent, shape, kept))


@transposes("rf.broadcast")
def _broadcast(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    source, places = node.operands[0], node.attributes["dimensions"]
    shape = e.shape(source)
    for axis in node.attributes.get("stretch", ()):
        cotangent = _unstretched(e, cotangent, places[axis], shape[axis])
    kept = {place: axis for axis, place in enumerate(places) if shape[axis] != 1}
    sizes = e.shape(cotangent)
    units = [place for place, size in enumerate(sizes) if size == 1 and place not in kept]
    left = [place for place in range(len(sizes)) if place not in units]
    if units:
        cotangent = e.slice(cotangent, [0] * len(sizes), sizes, drop=units)
    summed = e.reduce("add", cotangent, [i for i, place in enumerate(left) if place not in kept])
    is_whole = summed.type.kind == "scalar"
    adjoints.add(
        source, summed if is_whole else e.broadcast(summed, shape, [kept[p] for p in sorted(kept)])
    )


def _unstretched(e: LinearEmitter, cotangent: Var, axis: int, size: Size) -> Var:
    """Sums along an axis if `size`, which it then has, turns out to be 1."""
    shape = [size if a == axis else own for a, own in enumerate(e.shape(cotangent))]
    others = [a for a in range(len(shape)) if a != axis]
    return e.branch(
        e.compare("eq", size, 1),
        lambda: [e.broadcast(e.reduce("add", cotangent, [axis]), shape, others)],
        lambda: [e.retyped(cotangent, shape)],
    )[0]


@transposes("rf.extract", "rf.load")
def _element(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    source, *indices = node.operands
    if source.type.kind == "tensor" and all(size == 1 for size in source.type.shape):
        adjoints.add(source, cotangent)
    else:
        e.add_at(cotangent, adjoints.buffer(source), indices)


@transposes("rf.pack")
def _pack(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    sizes = [size or 1 for size in cotangent.type.shape]
    for position, element in enumerate(node.operands):
        indices = [position // math.prod(sizes[a + 1 :]) % size for a, size in enumerate(sizes)]
        if element in e.linear:
            adjoints.add(element, e.element(cotangent, indices))


@transposes("rf.concat")
def _concat(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    axis = node.attributes["dimension"]
    start: Size = 0
    for part in node.operands:
        size = e.shape(part)[axis]
        adjoints.add(part, e.narrow(cotangent, axis, start, size))
        start = e.arithmetic("add", start, size)


@transposes("rf.gather")
def _gather(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    e.scatter(cotangent, adjoints.buffer(node.operands[0]), node.operands[1:], "add")


@transposes(("rf.reduce", "add"))
def _reduce(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    (source,), axes = node.operands, node.attributes["dimensions"]
    kept = [axis for axis in range(len(source.type.shape)) if axis not in axes]
    adjoints.add(source, e.broadcast(cotangent, e.shape(source), kept))


@transposes(("rf.scan", "add"))
def _scan(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    axis = node.attributes["dimension"]
    adjoints.add(node.operands[0], e.flip(e.scan("add", e.flip(cotangent, axis), axis), axis))


@transposes("rf.matmul")
def _matmul(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    a, b = node.operands
    if a in e.linear:
        products.add_product(e, adjoints, a, cotangent, e.conjugate(e.swap_last(b)), node)
    else:
        products.add_product(e, adjoints, b, e.conjugate(e.swap_last(a)), cotangent, node)


@transposes("rf.read")
def _read(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    adjoints.add_to_shadow(node.operands[0], cotangent)


def transpose_write(e: LinearEmitter, adjoints: Adjoints, node: Node) -> None:
    """Takes from the shadow, and clears what was overwritten."""
    value, shadow, *indices = node.operands
    buffer, taken = adjoints.buffer(shadow), None
    if value in e.linear:
        taken = e.element(buffer, indices) if node.name == "rf.store" else e.read(buffer)
    if node.name == "rf.scatter":
        taken = taken and e.gather(taken, indices)
        if not kind_of(node):
            taken = taken and _of_last_writers(e, taken, buffer, indices)
            shape = [*e.shape(indices[0]), *e.shape(buffer)[len(indices) :]]
            e.scatter(e.full(0, buffer.type.element, shape), buffer, indices)
    elif ADDS not in node.attributes:
        e.add(node.name, [e.constant(0, buffer.type.element), buffer, *indices])
    # The clearing comes first: in `x[1:] = x[:-1]`, this may add to the same elements.
    adjoints.add(value, taken)


def element_count(e: LinearEmitter, sizes: Sequence[Size]) -> Size:
    count: Size = 1
    for size in sizes:
        count = e.arithmetic("mul", size, count)
    return count


def _of_last_writers(e: LinearEmitter, taken: Var, target: Var, indices: list[Var]) -> Var:
    """Where a scatter names a place twice, only the later value stays."""
    shape = e.shape(indices[0])
    count = element_count(e, shape)
    if count in (0, 1):
        return taken
    order = e.reshape(e.iota(count), shape)
    writers = e.alloc("i64", e.shape(target)[: len(indices)])
    e.scatter(order, writers, indices)
    is_last = e.compare("eq", e.gather(e.read(writers), indices), order)
    return e.select(e.broadcast(is_last, e.shape(taken), range(len(shape))), taken, 0)
