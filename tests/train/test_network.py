"""The trainer's network and loss in JAX, against Keras, NumPy and plain differentiation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from edgekit.audio.pipeline import AudioStream
from edgekit.audio.samples import sample_audio
from edgekit.material.speech import builtin_clips
from edgekit.models import fastenhancer_weight_shapes, resolve_fastenhancer
from edgekit.models.family import Settings
from edgekit.models.fastenhancer.family import FastEnhancer
from edgekit.train.attention import attend
from edgekit.train.loss import Loss
from edgekit.train.network import Network, masked, synthesized
from tests.tools import decibels

ODD = {"activation": "relu", "mask": "tanh", "channels": 10, "kernel_size": [6, 5], "stride": 2, "n_fft": 320}


@pytest.mark.parametrize(
    "overrides",
    [
        {"features": "levels", "mask": "sigmoid", "win_size": 400, "hop_size": 160},
        {"features": "levels", "mask": "sigmoid", "synthesis_size": 320, "hop_size": 160},
        ODD | {"hop_size": 100, "resnet": True, "rnnformer": {"post_act": True, "attn_bias": True}},
    ],
    ids=["levels", "asymmetric", "spectrum"],
)
def test_training_hears_what_the_exported_model_gives(overrides):
    family, rng = FastEnhancer(resolve_fastenhancer("fastenhancer_t", overrides).params), np.random.default_rng(0)
    shapes, settings = fastenhancer_weight_shapes(family.params), Settings(state_decay_s=0.1)
    tensors = {name: rng.normal(0, 0.15, shape).astype(np.float32) for name, shape in shapes.items()}
    model, pipeline = family.network(tensors, settings), family.pipeline(settings)
    samples = sample_audio(16000)[8000:][: 6 * pipeline.framing.hop]

    def keras_network(inputs):
        states, masks = {f"state_in_{k}": np.zeros((1, 16, 20), np.float32) for k in range(2)}, []
        for frame in inputs["features_in"]:
            outputs = model({"features_in": frame, **states})
            states = {name: np.asarray(outputs[name.replace("_in_", "_out_")]) for name in states}
            masks.append(outputs["mask_out"])
        return {"mask_out": np.array(masks)}

    expected = AudioStream(pipeline, keras_network).process(samples)
    mask, _ = Network(family, settings, tensors).run(pipeline.features(samples)["features_in"])
    found = synthesized(pipeline.framing, masked(family.params, pipeline.framing.analyze(samples)[None], mask))
    assert decibels(expected, np.asarray(found[0])) > 80


def test_the_written_out_gradient_of_attention_is_the_automatic_one():
    def plain(query, key, value):
        weights = jax.nn.softmax(jnp.einsum("hdis,hdjs->hijs", query, key), axis=2)
        return jnp.einsum("hijs,hdjs->hdis", weights, value)

    *arguments, gradient = np.random.default_rng(0).normal(size=(4, 2, 3, 5, 2)).astype(np.float32)
    found, expected = (jax.vjp(function, *arguments)[1](gradient) for function in (attend, plain))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_loss_prefers_clean_speech_and_faint_noise_to_cut_speech_at_any_level():
    clean = np.concatenate(builtin_clips("verify", 16000).groups[0])[None, :48000]
    noise = np.random.default_rng(0).normal(0, 0.02, clean.shape).astype(np.float32)
    cut = np.where(np.arange(48000) // 3200 % 3, clean, 0)
    loss = jax.jit(Loss(16000).__call__)
    loud, quiet = (
        [float(loss(heard * level, clean * level, np.full_like(clean, level))) for heard in (clean, clean + noise, cut)]
        for level in (0.1, 0.001)
    )
    assert loud[0] < loud[1] < loud[2]
    assert quiet == pytest.approx(loud, abs=1e-3)
