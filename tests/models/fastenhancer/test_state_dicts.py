"""safetensors and PyTorch files, and the explicit mapping. test_options.py checks the folding's arithmetic."""

import hashlib

import numpy as np
import pytest
from safetensors.numpy import save_file

from edgekit.errors import InputError
from edgekit.importers import import_weights, locate_weights
from edgekit.models import ModelSpec, build, resolve_fastenhancer
from edgekit.models.fastenhancer.config import params_from_config
from edgekit.models.fastenhancer.loading import read_fastenhancer
from edgekit.models.fastenhancer.mapping import fastenhancer_mapping
from edgekit.models.fastenhancer.tensors import fastenhancer_weight_shapes
from tests.models.fastenhancer.reference import Reference, config, write_config
from tests.models.fastenhancer.streams import model_with
from tests.needs import require_module


def random_tensors(params):
    rng = np.random.default_rng(0)
    return {name: rng.standard_normal(shape, np.float32) for name, shape in fastenhancer_weight_shapes(params).items()}


def save(tensors, path):
    if path.suffix == ".safetensors":
        save_file({name: np.array(value, order="C") for name, value in tensors.items()}, path)
    else:
        require_module("torch")
        import torch

        state = {name: torch.tensor(value) for name, value in tensors.items()}
        checkpoint = {"model": state, "optim": {"state": {0: torch.ones(3)}}, "metrics": {"best": np.float32(3)}}
        torch.save(checkpoint if path.suffix == ".pth" else state, path)
    return path


@pytest.fixture
def params(tmp_path):
    return params_from_config(write_config(tmp_path / "small.yaml", config()))


@pytest.fixture
def trained():
    return Reference(config()).state


@pytest.mark.parametrize("name", ["folded.safetensors", "folded.pt"])
def test_folded_tensors_come_back_as_they_are(params, tmp_path, name):
    tensors = random_tensors(params)
    np.testing.assert_equal(read_fastenhancer(params, save(tensors, tmp_path / name)), (params, tensors))


def test_a_folded_state_dict_has_its_gates_reordered_and_its_matrices_transposed(params, tmp_path):
    tensors = random_tensors(params)
    state = {name: value.T if value.ndim == 2 and "weight" in name else value for name, value in tensors.items()}
    for k in range(2):
        (w,), (r,), (b,) = (state.pop(f"rf_block.{k}.rnn.{part}") for part in "WRB")
        for name, zrh in {"weight_ih": w, "weight_hh": r, "bias_ih": b[:24], "bias_hh": b[24:]}.items():
            state[f"rf_block.{k}.rnn.{name}_l0"] = zrh[np.r_[8:16, 0:8, 16:24]]
    np.testing.assert_equal(read_fastenhancer(params, save(state, tmp_path / "state.safetensors"))[1], tensors)


@pytest.mark.parametrize("prefix", ["", "module.", "_orig_mod."])
def test_a_training_checkpoint_is_its_state_dict(params, trained, tmp_path, prefix):
    checkpoint = save({prefix + name: value for name, value in trained.items()}, tmp_path / "00500.pth")
    expected = read_fastenhancer(params, save(trained, tmp_path / "state.safetensors"))
    np.testing.assert_equal(read_fastenhancer(params, checkpoint), expected)


def test_pre_norm_gives_the_params_a_qkv_bias(params, tmp_path):
    path = save(Reference(config({"pre_norm": True})).state, tmp_path / "state.safetensors")
    decided, tensors = read_fastenhancer(params, path)
    assert decided.rnnformer.attn_bias
    assert {name: value.shape for name, value in tensors.items()} == fastenhancer_weight_shapes(decided)


def test_the_config_beside_a_checkpoint_is_heeded(params, trained, tmp_path):
    path = save(trained, tmp_path / "state.safetensors")
    default = read_fastenhancer(params, path)[1]["dec_post.2.weight"]
    write_config(tmp_path / "config.yaml", config(normalize_final_conv=False))
    heeded = read_fastenhancer(params, path)[1]["dec_post.2.weight"]
    np.testing.assert_allclose(heeded, default * np.linalg.norm(trained["dec_post.3.weight"]), rtol=1e-5)
    write_config(tmp_path / "config.yaml", config(resnet=True))
    with pytest.raises(InputError, match="Add --config"):
        read_fastenhancer(params, path)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("encoder.0.1.running_mean", None, "encoder.0.1.running_mean is missing"),
        ("encoder.0.1.running_mean", np.ones(5), "shapes do not agree"),
        ("encoder.0.1.running_var", -np.ones(6), "encoder.0.0.weight has non-finite"),
        ("rf_block.0.frnn.weight", np.ones(3), "rf_block.0.frnn.weight is unexpected"),
        ("enc_pre.0.weight", None, "is not a FastEnhancer"),
    ],
)
def test_a_faulty_checkpoint_is_refused(params, trained, tmp_path, name, value, message):
    state = {name: value for name, value in (trained | {name: value}).items() if value is not None}
    with pytest.raises(InputError, match=message):
        read_fastenhancer(params, save(state, tmp_path / "state.safetensors"))


@pytest.mark.parametrize("bands", [64, 72])
def test_the_file_decides_the_bands_of_the_48_khz_m(tmp_path, bands):
    actual = resolve_fastenhancer("fastenhancer_m_48k", {"rnnformer.freq": bands}).params
    path = save(random_tensors(actual), tmp_path / "m.safetensors")
    assert read_fastenhancer(resolve_fastenhancer("fastenhancer_m_48k").params, path)[0] == actual
    with pytest.raises(InputError, match="it fits fastenhancer_m_48k"):
        read_fastenhancer(resolve_fastenhancer("fastenhancer_m").params, path)


def test_the_starter_weights_are_shipped_and_fit_t():
    params = resolve_fastenhancer("fastenhancer_t", {"features": "levels", "mask": "sigmoid"}).params
    located = locate_weights("fastenhancer_t", "starter", print)
    assert read_fastenhancer(params, located.path)[0] == params


def mapping_for(params, path, **options):
    return fastenhancer_mapping(params, "mine", hashlib.sha256(path.read_bytes()).hexdigest(), **options)


@pytest.mark.parametrize("name", ["mine.safetensors", "mine.pt"])
def test_a_mapping_renames_and_ignores_tensors(params, tmp_path, name):
    tensors = random_tensors(params)
    stored = {"bank" if name == "rf_pre.0.weight" else name: value for name, value in tensors.items()}
    path = save(stored | {"window": np.ones(4)}, tmp_path / name)
    model = build(ModelSpec(params=params), batch_size=1)
    import_weights(model, mapping_for(params, path, tensor_names={"rf_pre.0.weight": "bank"}, unused=["window"]), path)
    np.testing.assert_equal(model.get_weights(), model_with(params, tensors).get_weights())


def test_an_import_lists_every_fault_and_assigns_nothing(params, tmp_path):
    tensors = random_tensors(params) | {"extra": np.ones(2), "rf_pre.1.bias": np.ones(3)}
    del tensors["enc_pre.0.bias"]
    tensors["dec_post.2.bias"][0] = np.inf
    path = save(tensors, tmp_path / "faulty.safetensors")
    model = build(ModelSpec(params=params), batch_size=1)
    before = model.get_weights()
    with pytest.raises(InputError) as caught:
        import_weights(model, mapping_for(params, path), path)
    assert [line.strip() for line in str(caught.value).splitlines()[1:-1]] == [
        "enc_pre.0.bias is missing",
        "rf_pre.1.bias has shape (3,), not (8,)",
        "dec_post.2.bias has non-finite values",
        "extra is unexpected",
    ]
    with pytest.raises(InputError, match=f"the mapping mine is for {'0' * 64}"):
        import_weights(model, fastenhancer_mapping(params, "mine", "0" * 64), path)
    other = params.model_copy(update={"channels": 5})
    save(random_tensors(other), path)
    with pytest.raises(InputError, match="do not fit the model"):
        import_weights(model, mapping_for(other, path), path)
    np.testing.assert_equal(model.get_weights(), before)


def test_a_mapping_refuses_a_name_that_the_model_lacks(params):
    with pytest.raises(InputError, match=r"Did you mean rf_pre\.0\.weight"):
        fastenhancer_mapping(params, "mine", "0" * 64, tensor_names={"rf_pre.0.wieght": "bank"})
