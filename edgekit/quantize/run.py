"""A float .tflite to an integer one with every state pair tied and no float tensor left."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from litert_quantizer import qtyping, quantizer, recipe

from edgekit.compiler.ir.refusals import refuse
from edgekit.compiler.operators import all_rules, rule_of
from edgekit.compiler.operators.rule import DATA
from edgekit.graph.editor import GraphEditor
from edgekit.graph.model import Graph
from edgekit.graph.reader import INITIAL_STATE, read_graph
from edgekit.graph.scales import Range, scale_of
from edgekit.graph.tensor import Sequences
from edgekit.graph.writer import write_graph
from edgekit.quantize.calibrate import calibrate
from edgekit.quantize.policy import Policy
from edgekit.quantize.ranges import choose_ranges, trace
from edgekit.quantize.refit import refit
from edgekit.quantize.widen import widen_normalizations

_BIAS_STEPS = 2**28


class _Quantizer(quantizer.Quantizer):
    def _ensure_model_qsv_sufficient(self, calibration_result: object) -> None:
        """Every tensor has its range. The library's own check would run the model, whose operators pose as others."""


def check_quantizable(graph: Graph, bits: int) -> None:
    """Names the first layer that has no integer form."""
    type_name = f"int{bits}"
    for op in graph.operators:
        rule = rule_of(op)
        if rule.evaluate is None:
            raise refuse(op, "cannot be quantized", "Use --float32, or move that layer out of the model")
        if type_name not in rule.types:
            raise refuse(
                op, f"cannot run in {type_name} on TFLite Micro", "Use --int8 or --float32, or replace that layer"
            )


def quantize(reference: bytes, sequences: Sequences, bits: int, policies: Sequence[Policy]) -> Iterator[bytes]:
    """An integer model for each policy in turn. Weights get 8 bits and a scale for each channel."""
    graph = read_graph(reference)
    check_quantizable(graph, bits)
    # A GPU would round otherwise, and not the same way twice.
    with tf.device("CPU"):
        calibration = calibrate(reference, graph, sequences, policies[0].covers_every_frame)
        traced = trace(graph, calibration.frames)
    # No range of 16 bits is clipped, so some policies are then the same.
    for policy in dict.fromkeys(replace(policy, clips=policy.clips and bits == 8) for policy in policies):
        with tf.device("CPU"):
            ranges = choose_ranges(graph, traced, calibration.extremes, bits, policy.clips)
            integer = _mended(apply_ranges(reference, graph, ranges, bits), graph, calibration.extremes)
            result = refit(integer, graph, traced, policy.most_refit_values) if policy.refits else integer
        yield result


def _mended(integer: bytes, reference: Graph, extremes: Mapping[int, Range]) -> bytes:
    """Does what the quantizer library cannot. A model that needs none of it is given back as it is."""
    editor = GraphEditor(read_graph(integer))
    before = list(editor.tensors)
    for name, index in editor.inputs.items():
        if (initial := reference.tensors[reference.inputs[name]].initial) is not None:
            editor.tensors[index] = replace(before[index], initial=before[index].quantize(initial))
    for op in editor.operators:
        # The library leaves in float those parts of a split that nothing reads.
        for index in op.outputs if len(op.outputs) > 1 else ():
            if before[index].is_float:
                source = before[op.inputs[rule_of(op).inputs.index(DATA)]]
                editor.tensors[index] = replace(source, name=before[index].name, shape=before[index].shape)
        position = rule_of(op).int8_input
        if position is not None and (constant := before[op.inputs[position]]).dtype == np.int16:
            real = constant.real_data()
            scale = float(np.float32(max(np.abs(real).max(), 1e-6) / 127))
            narrow = replace(constant, dtype=np.dtype(np.int8), scales=(scale,), zero_points=(0,))
            editor.tensors[op.inputs[position]] = replace(narrow, data=narrow.quantize(real))
    widen_normalizations(editor, {reference.tensors[index].name: span for index, span in extremes.items()})
    return integer if editor.tensors == before else write_graph(editor.graph())


def apply_ranges(reference: bytes, graph: Graph, ranges: dict[int, Range], bits: int) -> bytes:
    """Quantize with these ranges, by tensor index, and with each weight rounded to its nearest step."""
    statistics = _weight_ranges(graph, ranges, bits)
    for index, ends in ranges.items():
        tensor = graph.tensors[index]
        low, high = (np.full((1,) * len(tensor.shape), end) for end in ends)
        statistics[tensor.name] = {"min": low, "max": high}
    original, posing = _read(reference), _read(reference)
    # The first values of states are float here, and are added again afterwards.
    posing.metadata = [entry for entry in posing.metadata or () if not entry.name.startswith(INITIAL_STATE.encode())]
    _pose_as_known(posing)
    rules = recipe.static_wi8_ai8() if bits == 8 else recipe.static_wi8_ai16()
    tool = _Quantizer(flatbuffer_utils.convert_object_to_bytearray(posing), rules)
    if bits == 16:
        for rule in all_rules().values():
            if rule.weights and rule.weights.one_scale_at_16x8:
                per_tensor = qtyping.QuantGranularity.TENSORWISE
                tool.add_static_config(".*", qtyping.TFLOperationName(rule.name), bits, 8, per_tensor)
    result = tool.quantize(statistics, enable_progress_bar=False, enable_progress_report=False)
    model = _read(bytes(result.quantized_model))
    model.operatorCodes[: len(original.operatorCodes)] = original.operatorCodes
    # Where an output is also rescaled for another reader, the quantizer points it at that copy, which unties a state.
    model.subgraphs[0].outputs, model.signatureDefs = original.subgraphs[0].outputs, original.signatureDefs
    for operator in model.subgraphs[0].operators:
        if bits == 16 and hasattr(operator.builtinOptions, "potScaleInt16"):
            # Where the scales happen to be powers of two, LiteRT would take a kernel that refuses most of them.
            operator.builtinOptions.potScaleInt16 = False
    # Writing the file again also brings inside the weights that the quantizer leaves behind the flatbuffer.
    integer = bytes(flatbuffer_utils.convert_object_to_bytearray(model))
    written = read_graph(integer)
    for op in written.operators:
        if all(written.tensors[index].is_float for index in op.outputs) and rule_of(op).evaluate:
            raise refuse(op, f"cannot be quantized to {bits} bits", "Rewrite that layer, or use --float32")
    return integer


def _pose_as_known(model: schema.ModelT) -> None:
    """The quantizer has no rule for some operators. While it works, each poses as one whose rule is the same."""
    stand_ins = {
        getattr(schema.BuiltinOperator, rule.name): getattr(schema.BuiltinOperator, rule.quantizes_as)
        for rule in all_rules().values()
        if rule.quantizes_as
    }
    for code in model.operatorCodes:
        if code.builtinCode in stand_ins:
            code.builtinCode = code.deprecatedBuiltinCode = stand_ins[code.builtinCode]


def _read(tflite: bytes) -> schema.ModelT:
    return flatbuffer_utils.read_model_from_bytearray(bytearray(tflite))


def _weight_ranges(graph: Graph, ranges: dict[int, Range], bits: int) -> dict[str, dict[str, np.ndarray]]:
    """A bias is stored in steps of the input's scale times its channel's. So a channel whose weights are pruned or
    tiny gets a coarser scale than they need, on which its bias still fits."""
    statistics = {}
    for op in graph.operators:
        layout = rule_of(op).weights
        if not layout or op.inputs[0] not in ranges or len(op.inputs) < 3 or op.inputs[2] < 0:
            continue
        weights, bias = (graph.tensors[index].real_data() for index in op.inputs[1:])
        bound = np.abs(weights).max(axis=tuple(set(range(weights.ndim)) - {layout.channel_axis}), keepdims=True)
        least = np.abs(bias) * (127 / _BIAS_STEPS / scale_of(ranges[op.inputs[0]], bits))
        bound = np.maximum(bound, least.reshape(bound.shape))
        if layout.one_scale_at_16x8 and bits == 16:
            bound = bound.max(keepdims=True)
        statistics[graph.tensors[op.inputs[1]].name] = {"min": -bound, "max": bound}
    return statistics
