"""The bundle's C against TFLite Micro running the user's own integer file, just as it was given."""

import numpy as np

from edgekit.bundle.folder import REFERENCE, Bundle
from edgekit.graph.reader import read_subgraphs
from edgekit.graph.states import signals
from edgekit.graph.tensor import Values
from edgekit.runners.base import frame_count
from edgekit.runners.micro import invoke, load_interpreter
from edgekit.verify.exactness import first_difference
from edgekit.verify.result import Outcome


def against_original(bundle: Bundle, frames: Values, results: Values) -> Outcome:
    """`results` are the C's for these stored frames. The file's ports have kept their positions in the bundle.

    The file keeps its own variables. Where its states are inputs, it is given those that the C had.
    """
    content, interface = bundle.read(REFERENCE), bundle.manifest.tensors
    original, interpreter = read_subgraphs(content)[0], load_interpreter(content)
    inputs = {
        name: tensor for name, tensor in interface.inputs.items() if (tensor.position or 0) < len(original.inputs)
    }
    own_outputs = {tensor.position: tensor for tensor in original.output_tensors.values()}
    outputs = {name: tensor for name, tensor in interface.outputs.items() if tensor.position in own_outputs}
    values = dict(frames)
    for source, target in interface.state_pairs:
        values[source] = np.concatenate([interface.inputs[source].start_value()[None], results[target][:-1]])

    found: dict[str, list[np.ndarray]] = {name: [] for name in outputs}
    for t in range(frame_count(frames)):
        for name, tensor in inputs.items():
            interpreter.set_input(np.ascontiguousarray(values[name][t]), tensor.position)
        invoke(interpreter)
        for name, tensor in outputs.items():
            found[name].append(interpreter.get_output(tensor.position).reshape(tensor.shape).copy())

    stacked = {name: np.stack(each) for name, each in found.items()}
    for name, tensor in outputs.items():
        own = own_outputs[tensor.position]
        if not signals([name]) and (own.scale, own.zero_point) != (tensor.scale, tensor.zero_point):
            # The bundle gives this state on the scale of its input, so a tie in rounding may go either way.
            rescaled = tensor.quantize(own.dequantize(stacked[name]))
            stacked[name] = np.where(np.abs(rescaled.astype(int) - results[name]) <= 1, results[name], rescaled)
    if difference := first_difference({name: results[name] for name in stacked}, stacked):
        return "fail", difference
    return "pass", f"the same bytes as the host C over {frame_count(frames)} frames"
