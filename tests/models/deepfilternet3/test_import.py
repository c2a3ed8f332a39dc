import tarfile

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgekit.errors import InputError
from edgekit.frontends.keras.convert import to_float_tflite
from edgekit.models.deepfilternet3.family import DeepFilterNet3
from edgekit.models.deepfilternet3.loading import read_deepfilternet3
from edgekit.models.deepfilternet3.params import DeepFilterNet3Params, params_from_ini
from edgekit.models.family import Settings
from edgekit.runners import LiteRTStreamRunner


@pytest.fixture(scope="module")
def members(data):
    with tarfile.open(data / "weights/DeepFilterNet3_onnx.tar.gz") as archive:
        return {member.name.split("/")[-1]: archive.extractfile(member).read() for member in archive}


def unpacked(members, folder):
    for name, content in members.items():
        (folder / name).write_bytes(content)
    return folder


def edited(content, edit):
    model = onnx.load_model_from_string(content)
    edit(model.graph)
    return model.SerializeToString()


def test_an_unpacked_folder_matches_onnxruntime_with_the_pathway_active(members, tmp_path):
    def wake(graph):
        # The released pathway stays below zero, where its ReLU would hide any mistake in its import.
        for tensor in graph.initializer:
            if tensor.name == "df_convp.1.weight" or list(tensor.dims) in ([10, 10, 1, 1], [10]):
                values = np.random.default_rng(0).normal(0, 0.2, tensor.dims).astype(np.float32)
                tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))

    awake = members | {"df_dec.onnx": edited(members["df_dec.onnx"], wake)}
    params, tensors = read_deepfilternet3(unpacked(awake, tmp_path))
    rng = np.random.default_rng(1)
    erb, spec = (rng.normal(0, 0.3, shape).astype(np.float32) for shape in ((1, 1, 40, 32), (1, 2, 40, 96)))

    def run(content, values):
        session = onnxruntime.InferenceSession(content)
        results = session.run(None, {end.name: values[end.name] for end in session.get_inputs()})
        return dict(zip((end.name for end in session.get_outputs()), results, strict=True))

    encoded = run(members["enc.onnx"], {"feat_erb": erb, "feat_spec": spec})
    gains, coefficients = run(members["erb_dec.onnx"], encoded)["m"], run(awake["df_dec.onnx"], encoded)["coefs"]
    assert np.mean(np.abs(coefficients - run(members["df_dec.onnx"], encoded)["coefs"]) > 0.01) > 0.3

    runner = LiteRTStreamRunner(to_float_tflite(DeepFilterNet3(params).network(tensors, Settings())))
    found = runner.run({"erb_features_in": erb.transpose(2, 0, 3, 1), "features_in": spec.transpose(2, 0, 3, 1)})
    np.testing.assert_allclose(found["gains_out"][:, 0], gains[0, 0], atol=1e-4)
    np.testing.assert_allclose(found["coefficients_out"][:, 0], coefficients[0], atol=1e-4)


def test_another_architecture_with_the_same_tensors_is_refused(members, tmp_path):
    def change(graph):
        next(node for node in graph.node if node.op_type == "Tanh").op_type = "Sigmoid"

    with pytest.raises(InputError, match="computes something else"):
        read_deepfilternet3(unpacked(members | {"df_dec.onnx": edited(members["df_dec.onnx"], change)}, tmp_path))


def test_missing_misplaced_and_misshapen_files_are_refused(members, tmp_path):
    cases = {
        "0 files named enc.onnx": {name: content for name, content in members.items() if name != "enc.onnx"},
        "weight tensors; DeepFilterNet3 has": members | {"enc.onnx": members["df_dec.onnx"]},
        "df_out.weight has shape": members | {"config.ini": b"[df]\ndf_order = 3"},
    }
    for index, (message, files) in enumerate(cases.items()):
        (tmp_path / str(index)).mkdir()
        with pytest.raises(InputError, match=message):
            read_deepfilternet3(unpacked(files, tmp_path / str(index)))


def test_a_truncated_archive_and_one_that_unpacks_past_the_limit_are_refused(data, tmp_path):
    (tmp_path / "cut.tar.gz").write_bytes((data / "weights/DeepFilterNet3_onnx.tar.gz").read_bytes()[:3_000_000])
    with pytest.raises(InputError, match="not a whole tar archive"):
        read_deepfilternet3(tmp_path / "cut.tar.gz")
    header = tarfile.TarInfo("enc.onnx")
    header.size = 1 << 32
    (tmp_path / "large.tar").write_bytes(header.tobuf() + bytes(1024))
    with pytest.raises(InputError, match="the limit for weights"):
        read_deepfilternet3(tmp_path / "large.tar")


def test_a_config_saved_on_windows_and_an_empty_one_give_the_release(members):
    windows = b"\xef\xbb\xbf" + members["config.ini"].replace(b"\n", b"\r\n")
    assert params_from_ini(windows, "it") == params_from_ini(b"", "it") == DeepFilterNet3Params()
    assert DeepFilterNet3Params().alpha == 0.99


@pytest.mark.parametrize(
    "line", ["sr = fast", "hop_size = 240", "nb_df = 482", "df_lookahead = 5", "nb_erb = 1", "df_lookahead = 1"]
)
def test_a_bad_config_is_refused_naming_the_key(line):
    with pytest.raises(InputError, match=line.split()[0]):
        params_from_ini(f"[df]\n{line}".encode(), "config.ini")


@given(st.sampled_from([320, 512, 960]), st.integers(2, 40), st.integers(1, 3))
def test_bands_cover_every_bin(size, bands, least):
    widths = DeepFilterNet3Params(fft_size=size, hop_size=size // 2, nb_erb=bands, min_nb_erb_freqs=least).erb_widths
    assert (len(widths), sum(widths)) == (bands, size // 2 + 1)
    assert min(widths) >= least
