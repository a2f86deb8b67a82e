"""The backward pass of a compiled call: its own graph again, with a derivative taken of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from refluent import _native
from refluent.capture import derivatives
from refluent.capture.exits import Delivery, Exporter
from refluent.capture.outside import History
from refluent.capture.session import Capture, Captured
from refluent.errors import CaptureError
from refluent.ops import layout, memory
from refluent.ops.builder import Unsupported
from refluent.ops.graph import Graph, Parameter, Var
from refluent.ops.operands import tensor_type
from refluent.ops.values import Array, Scalar, shape_of
from refluent.runtime import loading, reports
from refluent.tensor.memory import NDArray, Saved, copy_with_strides


class Runner(_native.Dispatcher):
    """Runs code on inputs that are known to suit it. Extra arguments only reach the callbacks."""

    def __init__(
        self, executable: _native.Executable, inputs: int, extras: int, *callbacks: Any
    ) -> None:
        steps = [("argument", position) for position in range(inputs + extras)]
        self._specialization = _native.Specialization(
            executable, len(steps), (), steps, range(inputs), *callbacks
        )

    def _specialize(self, *_: object) -> _native.Specialization:
        return self._specialization


class Pullbacks:
    """There is one for each choice of outputs that have cotangents, compiled when first needed."""

    def __init__(self, captured: Captured) -> None:
        assert captured.tensors
        self._graph, self._sites, self._flow = captured.graph, captured.sites, captured.tensors
        self._numbers = captured.marker_numbers
        self._object_count = len(captured.outside.steps)
        self._runners: dict[tuple[Var, ...], Callable[..., Sequence[Any]]] = {}

    def run(
        self, outputs: Sequence[Array | Scalar], cotangents: list[NDArray | None], saved: list[Any]
    ) -> Sequence[Any]:
        used = [output for output, c in zip(outputs, cotangents, strict=True) if c is not None]
        key = tuple(output.var for output in used)
        if key not in self._runners:
            with loading.room_to_capture():
                self._runners[key] = self._compile(used)
        inputs = [value.array if isinstance(value, Saved) else value for value in saved]
        for position in self._flow.written:
            inputs[position] = copy_with_strides(inputs[position])
        given = [np.asarray(c, order="C") for c in cotangents if c is not None]
        return self._runners[key](*inputs, *given)

    def _compile(self, outputs: Sequence[Array | Scalar]) -> Runner:
        flow = Capture(self._compile, History(), dynamic_sizes=True)
        with flow.installed():
            result = self._extend(flow, outputs)
        try:
            executable = loading.load(flow.graph)
        except Unsupported as refusal:
            problem = reports.describe_refusal(refusal)
            raise CaptureError(
                f"`{self._graph.name}` has no gradient: {problem}"
            ) from refusal.__cause__
        sites, objects = flow.sites, [None] * self._object_count
        own = {
            inner.attributes["site"]
            for node in self._graph.body.walk()
            if node.name == "rf.custom_vjp"
            for inner in node.regions[0].walk()
            if inner.name == "rf.host"
        }

        def fail(number: int, payload: _native.Payload, *_: object) -> None:
            reports.raise_at(
                sites[number].value(Delivery(payload, objects)), sites[number].location
            )

        def call_host(number: int, payload: _native.Payload, _: object) -> None:
            # The forward code has had its effects already.
            if number in own:
                sites[number].value(Delivery(payload, objects))

        return Runner(executable, len(flow.graph.parameters), 0, result, fail, call_host)

    def _extend(self, flow: Capture, outputs: Sequence[Array | Scalar]) -> tuple[Any, ...] | None:
        """Fills in the new graph, which shares the old one's ops. Gives its result's plan."""
        old = self._graph
        flow.location, flow.sites = old.location, list(self._sites)
        flow.marker_numbers = self._numbers
        flow.graph = graph = Graph(
            f"{old.name}.backward",
            old.location,
            list(old.parameters),
            dict(old.constants),
            body=flow.block,
            subroutines=old.subroutines,
            depth=old.depth,
        )
        arrays, numbers = [tensor.array for tensor in self._flow.tracked], []
        for tensor, array in zip(self._flow.tracked, arrays, strict=True):
            # The old ops' name for the parameter now belongs to the watch of a new parameter.
            fresh = Var(array.var.type, born=0)
            graph.parameters[tensor.position] = replace(old.parameters[tensor.position], var=fresh)
            numbers.append(derivatives.watch(replace(array, var=fresh))[0])
            flow.block.nodes[-1].results = [array.var]
        flow.block.nodes += [*old.prologue, *old.body][:-1]
        cotangents = []
        for output in outputs:
            shape = shape_of(output)
            var = Var(tensor_type(output.dtype, shape)._replace(kind="ref"), born=0)
            graph.parameters.append(Parameter(var))
            array = Array(var, output.dtype, shape, layout.dense(shape))
            cotangents.append(array if isinstance(output, Array) else memory.load(array, []))
        plain = [replace(x, tensor=None) if isinstance(x, Array) else x for x in outputs]
        gradients = derivatives.pull(derivatives.linearize(numbers, plain), cotangents, arrays)
        exporter = Exporter()
        result = exporter.shortcut(tuple(gradients))
        graph.results = [var.type for var in exporter.leaves]
        flow.add("func.return", exporter.leaves)
        return result
