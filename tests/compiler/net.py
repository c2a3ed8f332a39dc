"""Builds a .tflite directly with the schema's object API, with random weights and scales."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.compiler.harness import random_values

SAME, VALID = 0, 1


class Net:
    """Tensors are indices. With `extreme`, scales stray by orders of magnitude and zero points sit at the ends."""

    def __init__(self, dtype, seed=0, extreme=False):
        self.dtype, self.rng, self.extreme = np.dtype(dtype), np.random.default_rng(seed), extreme
        self.tensors, self.operators, self.codes, self.buffers = [], [], [], [schema.BufferT()]
        self.inputs, self.outputs = {}, {}

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def shape(self, x):
        return tuple(self.tensors[x].shape)

    def quantization(self, x):
        q = self.tensors[x].quantization
        return (float(q.scale[0]), int(q.zeroPoint[0])) if q else (1.0, 0)

    def magnitude(self, x):
        """The real value of a full-scale element."""
        return self.quantization(x)[0] * np.iinfo(self.dtype).max if self.dtype.kind == "i" else 1.0

    def near(self, magnitude, dtype=None):
        """A scale and a zero point for values of about this size. Powers of two bring exact ties."""
        dtype = np.dtype(dtype or self.dtype)
        if dtype.kind == "f":
            return 1.0, 0
        scale = np.clip(magnitude, 0.02, 50) / np.iinfo(dtype).max * 2 ** self.rng.normal(0, 3 if self.extreme else 0.5)
        scale = 2 ** np.round(np.log2(scale)) if self.rng.random() < 0.25 else scale
        zero_point = self.pick(-128, 127, 0) if self.extreme else self.between(-60, 60)
        return scale, zero_point if dtype == np.int8 else 0

    def tensor(self, shape, quantization=None, dtype=None, data=None, axis=0):
        tensor, dtype = schema.TensorT(), np.dtype(dtype or self.dtype)
        tensor.name, tensor.shape = f"t{len(self.tensors)}", [int(n) for n in shape]
        tensor.type = getattr(schema.TensorType, dtype.name.upper())
        if quantization and dtype.kind != "f":
            tensor.quantization = q = schema.QuantizationParametersT()
            q.scale = np.atleast_1d(quantization[0]).astype(np.float32)
            q.zeroPoint, q.quantizedDimension = np.full(q.scale.size, quantization[1], np.int64), axis
        if data is not None:
            tensor.buffer = len(self.buffers)
            self.buffers.append(schema.BufferT())
            self.buffers[-1].data = np.frombuffer(np.asarray(data, dtype).tobytes(), np.uint8)
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def input(self, shape, quantization=None, name=None):
        index = self.inputs[name or f"x{len(self.inputs)}"] = self.tensor(shape, quantization or self.near(4))
        return index

    def output(self, x, name=None):
        self.outputs[name or f"y{len(self.outputs)}"] = x

    def constant(self, shape):
        return self.tensor(shape, self.near(1), data=random_values(self.rng, shape, self.dtype))

    def ints(self, values):
        return self.tensor(np.shape(values), dtype=np.int32, data=values)

    def op(self, name, inputs, outputs, options=None, **fields):
        operator, code = schema.OperatorT(), schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, name)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        operator.opcodeIndex, operator.inputs, operator.outputs = (
            len(self.codes),
            inputs,
            np.atleast_1d(outputs).tolist(),
        )
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")()
            vars(operator.builtinOptions).update(fields)
        self.codes.append(code)
        self.operators.append(operator)
        return outputs

    def like(self, x, shape):
        return self.tensor(shape, self.quantization(x))

    def weights(self, x, shape, axis=0, per_channel=True, biases=(np.int64, np.int32, None), out=None):
        """The weights, the bias or -1, and the output's quantization. Extreme weights have dead channels."""
        channels = shape[axis]
        depth = np.prod(shape) // channels
        bias_type = self.pick(*biases)
        if self.dtype.kind == "f":
            w = self.tensor(shape, data=self.rng.normal(size=shape) / depth**0.5)
            return w, self.tensor([channels], data=self.rng.normal(size=channels)) if bias_type else -1, None
        scales = 2 ** self.rng.normal(0, 0.5, channels if per_channel else 1) / 127 / depth**0.5
        values = np.maximum(random_values(self.rng, shape, np.int8), -127)
        bias_type = np.int32 if bias_type and self.dtype == np.int8 else bias_type
        if self.extreme and per_channel:
            scales[self.rng.random(channels) < 0.1] *= 2.0 ** -self.between(8, 24)
        w = self.tensor(shape, (scales, 0), np.int8, values, axis)
        bias, limit = -1, 2**45 if bias_type == np.int64 else 2**29
        if bias_type:
            steps = self.rng.normal(size=channels) * self.magnitude(x) / 4 / (self.quantization(x)[0] * scales)
            bias_scales = self.quantization(x)[0] * scales
            bias = self.tensor([channels], (bias_scales, 0), bias_type, np.clip(steps, -limit, limit))
        return w, bias, out or self.near(self.magnitude(x) / 2)

    def positions(self, x, window, stride, dilation, padding):
        spans = [1 if padding == SAME else (k - 1) * d + 1 for k, d in zip(window, dilation, strict=True)]
        return [(n - span) // s + 1 for n, span, s in zip(self.shape(x)[1:3], spans, stride, strict=True)]

    def conv(self, x, channels, window=(1, 1), stride=(1, 1), dilation=(1, 1), padding=SAME, groups=1, **rest):
        """`groups` = 0 makes it depthwise."""
        shape = [self.shape(x)[0], *self.positions(x, window, stride, dilation, padding), channels]
        fields = {"padding": padding, "strideH": stride[0], "strideW": stride[1]}
        fields |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
        fields["fusedActivationFunction"] = rest.pop("activation", 0)
        if groups:
            w, bias, out = self.weights(x, (channels, *window, self.shape(x)[3] // groups), **rest)
            return self.op("CONV_2D", [x, w, bias][: 2 + (bias >= 0)], self.tensor(shape, out), "Conv2D", **fields)
        w, bias, out = self.weights(x, (1, *window, channels), 3, biases=(np.int64, None), **rest)
        fields["depthMultiplier"] = channels // self.shape(x)[3]
        inputs = [x, w, bias][: 2 + (bias >= 0)]
        return self.op("DEPTHWISE_CONV_2D", inputs, self.tensor(shape, out), "DepthwiseConv2D", **fields)

    def dense(self, x, channels, activation=0, **rest):
        w, bias, out = self.weights(x, (channels, self.shape(x)[-1]), per_channel=self.pick(True, False), **rest)
        y = self.tensor((*self.shape(x)[:-1], channels), out)
        fields = {"fusedActivationFunction": activation, "keepNumDims": True}
        return self.op("FULLY_CONNECTED", [x, w, bias], y, "FullyConnected", **fields)

    def matmul(self, a, b, adjoint_a=False, adjoint_b=False):
        left, right = self.shape(a), self.shape(b)
        shape = (*np.broadcast_shapes(left[:-2], right[:-2]), left[-2 + adjoint_a], right[-1 - adjoint_b])
        y = self.tensor(shape, self.near(self.magnitude(a) * self.magnitude(b)))
        return self.op("BATCH_MATMUL", [a, b], y, "BatchMatMul", adjX=adjoint_a, adjY=adjoint_b)

    def binary(self, name, a, b, activation=0, out=None):
        magnitude = (
            self.magnitude(a) * self.magnitude(b) / 2 if name == "MUL" else max(self.magnitude(a), self.magnitude(b))
        )
        y = self.tensor(np.broadcast_shapes(self.shape(a), self.shape(b)), out or self.near(magnitude))
        fields = {} if name == "MUL" else {"potScaleInt16": False}
        return self.op(name, [a, b], y, name.title(), fusedActivationFunction=activation, **fields)

    def unary(self, name, x, out=None):
        fixed = {"LOGISTIC": (1 / 256, -128), "SOFTMAX": (1 / 256, -128), "TANH": (1 / 128, 0)}.get(name)
        fixed = (2**-15, 0) if fixed and self.dtype == np.int16 else fixed
        y = self.tensor(self.shape(x), fixed or out or self.near(self.magnitude(x)))
        if name == "SOFTMAX":
            return self.op(name, [x], y, "Softmax", beta=self.pick(1.0, 1.0, 0.37))
        if name == "LEAKY_RELU":
            return self.op(name, [x], y, "LeakyRelu", alpha=self.pick(0.2, 0.01, -0.5, 1.5))
        return self.op(name, [x], y)

    def requantized(self, x, target):
        """x with the scale and zero point of another tensor."""
        same = self.quantization(x) == self.quantization(target)
        return x if same else self.unary("QUANTIZE", x, self.quantization(target))

    def pool(self, name, x, window, stride, padding, activation=0):
        y = self.like(x, [self.shape(x)[0], *self.positions(x, window, stride, (1, 1), padding), self.shape(x)[3]])
        fields = {"filterHeight": window[0], "filterWidth": window[1], "strideH": stride[0], "strideW": stride[1]}
        return self.op(name, [x], y, "Pool2D", padding=padding, fusedActivationFunction=activation, **fields)

    def reduce(self, name, x, axes, keep=True):
        shape = np.zeros(self.shape(x)).sum(tuple(axes), keepdims=keep).shape
        y = self.tensor(shape, self.near(self.magnitude(x) / 2)) if name == "MEAN" else self.like(x, shape)
        return self.op(name, [x, self.ints(axes)], y, "Reducer", keepDims=keep)

    def reshape(self, x, *shape):
        shape = np.zeros(self.shape(x)).reshape(shape).shape
        return self.op("RESHAPE", [x, self.ints(shape)], self.like(x, shape))

    def transpose(self, x, *order):
        return self.op("TRANSPOSE", [x, self.ints(order)], self.like(x, [self.shape(x)[k] for k in order]))

    def concat(self, parts, axis):
        parts = [self.requantized(part, parts[0]) for part in parts]
        shape = np.concatenate([np.zeros(self.shape(part)) for part in parts], axis).shape
        return self.op("CONCATENATION", parts, self.like(parts[0], shape), "Concatenation", axis=axis)

    def pad(self, x, widths):
        return self.op("PAD", [x, self.ints(widths)], self.like(x, np.sum(widths, axis=1) + self.shape(x)))

    def slice(self, x, *key):
        """STRIDED_SLICE, from NumPy's slices and indices."""
        key = (*key, *[slice(None)] * (len(self.shape(x)) - len(key)))
        y = self.like(x, np.zeros(self.shape(x))[key].shape)
        spans = [k if isinstance(k, slice) else slice(k, k + 1) for k in key]
        ends = [[s.start or 0 for s in spans], [s.stop or 0 for s in spans], [s.step or 1 for s in spans]]
        masks = {
            "beginMask": [s.start is None for s in spans],
            "endMask": [s.stop is None for s in spans],
            "shrinkAxisMask": [not isinstance(k, slice) for k in key],
        }
        fields = {name: sum(bit << k for k, bit in enumerate(bits)) for name, bits in masks.items()}
        return self.op("STRIDED_SLICE", [x, *map(self.ints, ends)], y, "StridedSlice", **fields)

    def split(self, x, sizes, axis):
        shapes = [part.shape for part in np.split(np.zeros(self.shape(x)), np.cumsum(sizes)[:-1], axis)]
        parts = [self.like(x, shape) for shape in shapes]
        if len(set(sizes)) == 1:
            return self.op("SPLIT", [self.ints(axis), x], parts, "Split", numSplits=len(sizes))
        return self.op("SPLIT_V", [x, self.ints(sizes), self.ints(axis)], parts, "SplitV", numSplits=len(sizes))

    def model(self):
        model, subgraph, signature = schema.ModelT(), schema.SubGraphT(), schema.SignatureDefT(signatureKey="main")
        subgraph.tensors, subgraph.operators = self.tensors, self.operators
        for side in ("inputs", "outputs"):
            ends = getattr(self, side)
            setattr(subgraph, side, list(dict.fromkeys(reversed(ends.values()))))
            setattr(signature, side, [schema.TensorMapT(name, index) for name, index in ends.items()])
        model.version, model.subgraphs, model.signatureDefs = 3, [subgraph], [signature]
        model.operatorCodes, model.buffers = self.codes, self.buffers
        return model

    def tflite(self, model=None):
        builder = flatbuffers.Builder()
        builder.Finish((model or self.model()).Pack(builder), b"TFL3")
        return bytes(builder.Output())
