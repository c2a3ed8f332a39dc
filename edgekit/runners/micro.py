"""Streams a .tflite on TFLite Micro's reference kernels, the oracle for the C."""

from typing import Any

from edgekit.common.quiet import quiet
from edgekit.errors import CheckError, MissingToolError
from edgekit.graph.reader import read_graph
from edgekit.graph.tensor import Values
from edgekit.runners.base import InterpreterRunner


def load_interpreter(model: bytes, arena_bytes: int = 64 << 20) -> Any:
    try:
        from tflite_micro import runtime
    except ImportError:
        raise MissingToolError("Install it with `pip install tflite-micro` (x86-64 Linux only).") from None
    try:
        with quiet():
            return runtime.Interpreter.from_bytes(model, arena_size=arena_bytes)
    except RuntimeError as error:
        raise CheckError(f"TFLite Micro cannot load the model in an arena of {arena_bytes} bytes: {error}") from None


def invoke(interpreter: Any) -> None:
    try:
        interpreter.invoke()
    except RuntimeError as error:
        raise CheckError(f"TFLite Micro cannot run the model: {error}") from None


class MicroRunner(InterpreterRunner):
    def __init__(self, model: bytes, arena_bytes: int = 64 << 20) -> None:
        self._graph = graph = read_graph(model)
        self._interpreter = load_interpreter(model, arena_bytes)
        super().__init__(graph.input_tensors, graph.output_tensors)

    def _invoke(self, inputs: Values) -> Values:
        for name, value in inputs.items():
            self._interpreter.set_input(value, self._graph.input_positions[name])
        invoke(self._interpreter)
        return {name: self._interpreter.get_output(at).copy() for name, at in self._graph.output_positions.items()}
