"""Streams a .tflite on LiteRT."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from edgekit.common.quiet import quiet
from edgekit.errors import CheckError, InputError
from edgekit.graph.reader import initial_states
from edgekit.graph.tensor import Tensor, Values
from edgekit.runners.base import InterpreterRunner


def _tensor(name: str, details: dict[str, Any]) -> Tensor:
    scale, zero_point = details["quantization"]
    return Tensor(name, tuple(details["shape"].tolist()), np.dtype(details["dtype"]), (scale or 1.0,), (zero_point,))


class LiteRTStreamRunner(InterpreterRunner):
    """Runs any streaming .tflite, given as a path or as bytes.

    An integer model runs on the reference kernels, which at int8 give a microcontroller's bytes; `fast` takes the
    optimized ones, which round differently. With `keep_tensors`, `tensor` reads inner tensors after a step.
    """

    def __init__(self, model: bytes | str | Path, *, fast: bool = False, keep_tensors: bool = False) -> None:
        try:
            content = model if isinstance(model, bytes) else Path(model).read_bytes()
            interpreter = Interpreter(model_content=content)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load the .tflite model ({error}). Export it again.") from None
        signatures = interpreter.get_signature_list()
        if len(signatures) != 1:
            raise InputError(f"The model has {len(signatures)} signatures. Convert it from Keras, which gives one.")
        is_float = all(details["dtype"] == np.float32 for details in interpreter.get_input_details())
        if not (fast or is_float):
            resolver = OpResolverType.BUILTIN_REF
        else:
            resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES if keep_tensors else OpResolverType.BUILTIN
        with quiet():
            self._interpreter = Interpreter(
                model_content=content,
                num_threads=1,
                experimental_op_resolver_type=resolver,
                experimental_preserve_all_tensors=keep_tensors,
            )
            try:
                self._interpreter.allocate_tensors()
            except RuntimeError as error:
                raise CheckError(f"LiteRT cannot prepare the model: {error}") from None
        inputs, outputs = self._signature()
        self._input_indices = {name: details["index"] for name, details in inputs.items()}
        self._output_indices = {name: details["index"] for name, details in outputs.items()}
        tensors = {name: _tensor(name, details) for name, details in inputs.items()}
        for name, raw in initial_states(content).items():
            state = tensors[name]
            tensors[name] = replace(state, initial=np.frombuffer(raw, state.dtype).reshape(state.shape))
        super().__init__(tensors, {k: _tensor(k, v) for k, v in outputs.items()})

    def _signature(self) -> tuple[dict[str, Any], dict[str, Any]]:
        # The interpreter refuses to run while a signature runner is alive, so this one lives only here.
        signature = self._interpreter.get_signature_runner()
        return signature.get_input_details(), signature.get_output_details()

    def tensor(self, index: int) -> np.ndarray:
        """A copy of what this tensor of the file held in the last step."""
        return self._interpreter.get_tensor(index)

    def _invoke(self, inputs: Values) -> Values:
        for name, value in inputs.items():
            self._interpreter.set_tensor(self._input_indices[name], value)
        try:
            self._interpreter.invoke()
        except RuntimeError as error:
            raise CheckError(f"LiteRT cannot run the model: {error}") from None
        return {name: self.tensor(index) for name, index in self._output_indices.items()}
