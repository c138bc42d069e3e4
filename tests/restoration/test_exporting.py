import numpy as np
import onnx
import onnxruntime
import pytest
from truth import rician, spots

from lumecho import enhance


@pytest.mark.parametrize("model", ["denoise", "maet"])
def test_plain_onnx_runtime_gives_what_enhance_gives(cli, rng, model):
    assert cli(f"export {model} -o m.onnx").code == 0
    onnx.checker.check_model("m.onnx", full_check=True)
    session = onnxruntime.InferenceSession("m.onnx")
    for shape in ((5, 5), (1, 64), (37, 53), (130, 96)):
        frames = np.array(
            [1e-6 * rician(spots(shape, 1 + min(shape) // 4), 0.2, rng), 900 * rng.normal(size=shape), np.zeros(shape)],
            "f4",
        )
        (restored,) = session.run(["restored"], {"image": frames[:, None]})
        for result, frame in zip(restored[:, 0], frames, strict=True):
            np.testing.assert_allclose(result, enhance(frame, model), atol=1e-4 * np.abs(frame).max())
    assert "exists" in cli("export -o m.onnx").err and "destreak" in cli("export sparse-view -o s.onnx").err
