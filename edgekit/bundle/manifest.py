"""manifest.json: what a bundle is and how it was made. Every fact about a tensor is read back from the .tflite."""

import hashlib
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, NotRequired, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PlainSerializer,
    PositiveInt,
    model_validator,
)
from typing_extensions import TypedDict

from edgekit.audio.pipeline import Pipeline
from edgekit.bundle.targets import Target
from edgekit.graph.model import Graph
from edgekit.graph.tensor import Tensor
from edgekit.models.family import Settings
from edgekit.models.presets import Params, Precision
from edgekit.runners.compiled import CSources

FORMAT_VERSION = 2
Engine = Literal["native", "tflm"]


def _inside(path: str) -> str:
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts or {"\\", ":", "\0"} & set(path):
        raise ValueError("a file must lie inside the bundle")
    return path


def _in_utf8(name: object) -> object:
    """A file's name may hold bytes that no text can."""
    return name.encode(errors="replace").decode() if isinstance(name, str) else name


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class _TensorJson(TypedDict):
    """How the manifest spells a `Tensor`. `index` is its position among the model's inputs or outputs."""

    index: int
    shape: tuple[PositiveInt, ...]
    dtype: Literal["int8", "uint8", "int16", "int32", "float32"]
    scale: Annotated[float, Field(gt=0)]
    zero_point: int
    initial: NotRequired[list[float]]


def _tensor_from_json(fields: _TensorJson) -> Tensor:
    quantization = (fields["scale"],), (fields["zero_point"],)
    shape, dtype = fields["shape"], np.dtype(fields["dtype"])
    initial = np.reshape(fields["initial"], shape).astype(dtype) if "initial" in fields else None
    return Tensor("", shape, dtype, *quantization, initial=initial, position=fields["index"])


def _tensor_to_json(tensor: Tensor) -> dict[str, Any]:
    quantization = {"scale": tensor.scale, "zero_point": tensor.zero_point}
    initial = {} if tensor.initial is None else {"initial": tensor.initial.ravel().tolist()}
    return {"index": tensor.position, "shape": tensor.shape, "dtype": tensor.dtype.name, **quantization, **initial}


_StoredTensor = Annotated[
    Tensor,
    GetPydanticSchema(lambda _, schema_of: schema_of(_TensorJson)),
    AfterValidator(_tensor_from_json),
    PlainSerializer(_tensor_to_json),
]


class Interface(_Record):
    """A model's inputs and outputs by signature name: the signals in name order, then the states in numeric order."""

    inputs: dict[str, _StoredTensor]
    outputs: dict[str, _StoredTensor]
    state_pairs: list[tuple[str, str]]

    @classmethod
    def of(cls, graph: Graph) -> "Interface":
        inputs = {name: _tensor_to_json(tensor) for name, tensor in graph.input_tensors.items()}
        outputs = {name: _tensor_to_json(tensor) for name, tensor in graph.output_tensors.items()}
        return cls.model_validate({"inputs": inputs, "outputs": outputs, "state_pairs": graph.state_pairs})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Interface) and self.model_dump() == other.model_dump()


class WeightSource(_Record):
    """`name` is a release's, or the name of the user's file."""

    name: Annotated[str, BeforeValidator(_in_utf8)]
    sha256: str | None = None
    url: str | None = None
    terms: str | None = None


class AudioInfo(_Record):
    """`delay` is the samples by which output lags input; `latency` adds the wait for a hop of input."""

    sample_rate: PositiveInt
    hop: PositiveInt
    n_fft: PositiveInt
    delay: int
    latency: int

    @classmethod
    def of(cls, pipeline: Pipeline) -> "AudioInfo":
        framing, delay = pipeline.stft, pipeline.delay
        sizes = {"sample_rate": framing.sample_rate, "hop": framing.hop, "n_fft": framing.n_fft}
        return cls(**sizes, delay=delay, latency=delay + framing.hop)


class ConditionName(StrEnum):
    """The conditions in which verify listens to a bundle. verify/conditions.py makes the audio for each."""

    CLIPS = "clips"
    STREAM = "stream"
    QUIET = "quiet"
    LOUD = "loud"
    ROOMS = "rooms"
    TRANSIENTS = "transients"
    TALKERS = "talkers"


EVERYDAY_CONDITIONS = (ConditionName.ROOMS, ConditionName.TRANSIENTS, ConditionName.TALKERS)
Margin = Annotated[float, Field(ge=28, allow_inf_nan=False)]


class Gate(_Record):
    """The least spectral margins against float, in dB: of export's short check, and in each of verify's conditions.

    A later release may be stricter with new bundles, or listen in more conditions. That does not fail this one.
    """

    short_check: Margin
    conditions: dict[str, Margin]

    @classmethod
    def of(cls, pipeline: Pipeline) -> "Gate":
        """The gate for a new bundle. docs/quality.md relates the margins to PESQ."""
        # In everyday scenes even the float model is unsure what to keep, which lowers every model's margin.
        conditions = {name.value: 28.0 if name in EVERYDAY_CONDITIONS else 30.5 for name in ConditionName}
        # Input that is brought to one level fills the integer ranges better, so more is expected of it.
        return cls(short_check=32.0 if pipeline.follows_level else 30.5, conditions=conditions)


class LayerInfo(_Record):
    name: str
    kind: str
    macs: int


class Estimate(_Record):
    """Made at export, with no cross compiler. `edgekit profile` measures the same.

    `weight_bytes` are the weights and tables that each call reads. Bundles from before the cycle model lack the last
    two fields, so read them through `fit.estimated_cycles` and `fit.weight_bytes`.
    """

    flash_bytes: int
    ram_bytes: int
    instructions: int
    cycles: int | None = None
    weight_bytes: int | None = None


class Manifest(_Record):
    """`format_version` is that of the files on disk. migration.py fills in what an earlier format lacks.

    `params` and `settings` tell how the bundle was made, and `pipeline` what its C does around the network.
    A bundle without audio stages has no `audio`, `pipeline` or `gate`. One without a model family has no `params`.
    """

    format_version: Literal[1, 2] = 2
    name: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")
    preset: str | None
    precision: Precision
    engine: Engine
    whole_graph: bool
    params: Params | None
    settings: Settings
    weights: WeightSource
    calibration: dict[str, int] | None
    target: Target
    audio: AudioInfo | None
    pipeline: Pipeline | None
    gate: Gate | None
    tensors: Interface
    source_is_integer: bool = False
    """Whether the user gave an integer .tflite. Then reference.tflite is that file, and there is no float model."""
    state_names: list[tuple[str, str]] = []
    """The user's own names for the inputs and outputs that export renamed to state_in_k and state_out_k."""
    layers: list[LayerInfo]
    estimate: Estimate
    files: dict[Annotated[str, AfterValidator(_inside)], str]
    packages: dict[str, str]

    @model_validator(mode="after")
    def _audio_facts_agree(self) -> Self:
        expected = AudioInfo.of(self.pipeline) if self.pipeline else None
        if self.audio != expected or bool(self.gate) != bool(self.audio):
            raise ValueError("the pipeline and the audio facts do not agree")
        return self

    @property
    def macs(self) -> int:
        return sum(layer.macs for layer in self.layers)

    def c_sources(self, folder: Path, interface: Interface) -> CSources:
        """The C of this bundle in `folder`, whose network has this interface."""
        inputs, outputs = interface.inputs, interface.outputs
        hop = self.audio.hop if self.audio else None
        has_probe = self.format_version >= 2
        return CSources(folder / "src", self.name, inputs, outputs, hop, len(self.layers), self.macs, has_probe)


def content_hash(path: str, content: bytes) -> str:
    """The sha256 of a bundle's file. Text counts with Unix line ends, which version control may change."""
    return hashlib.sha256(content if path.endswith(".tflite") else content.replace(b"\r\n", b"\n")).hexdigest()
