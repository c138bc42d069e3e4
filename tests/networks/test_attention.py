import numpy as np
import onnxruntime
import torch
from torch.utils.flop_counter import FlopCounterMode
from truth import spots

import lumecho
from lumecho.networks.adversaries import critic
from lumecho.networks.attention import CNormAttention
from lumecho.networks.normalisation import Normalised
from lumecho.restoration.exporting import standalone
from lumecho.training.export import save_bundle
from lumecho.training.recipe import Recipe


def attend(layer, features):
    return layer(features, layer.context(features, 1))


def test_it_equals_its_quadratic_form():
    torch.manual_seed(0)
    layer, features = CNormAttention(6), torch.randn(1, 6, 5, 7)
    layer.gains.data = torch.tensor([0.7, 1.9])
    q, k, v = (part(features)[0].flatten(1).T.detach().numpy() for part in (layer.query, layer.key, layer.value))
    scores = 0.7 * q / np.sqrt((q**2).sum(1, keepdims=True) + 1e-8) @ k.T  # Every pixel against every other.
    expected = 1.9 * scores @ v / np.sqrt(((k.T @ v) ** 2).sum(0) + 1e-8)
    np.testing.assert_allclose(attend(layer, features).detach()[0].flatten(1).T, expected, atol=1e-5)


def test_it_is_finite_on_zeros():
    layer, zeros = CNormAttention(4), torch.zeros(2, 4, 8, 8, requires_grad=True)
    (result := attend(layer, zeros)).sum().backward()
    assert not result.any() and all(p.grad.isfinite().all() for p in (zeros, *layer.parameters()))


def test_work_and_memory_grow_linearly():
    def cost(side):
        held = []
        with FlopCounterMode(display=False) as work, torch.autograd.graph.saved_tensors_hooks(held.append, id):
            attend(CNormAttention(8), torch.rand(1, 8, side, side))
        return np.array([work.get_total_flops(), sum(values.numel() for values in held)])

    np.testing.assert_allclose(cost(128) / cost(32), 16, rtol=0.02)


def test_tiles_share_the_whole_frames_attention(tmp_path, rng):
    torch.manual_seed(0)
    choice = {"name": "aru", "options": {"width": 8, "depth": 1}}
    model = Normalised(lumecho.networks.create("aru", **choice["options"]))
    model.network.head.weight.data *= 10
    model.network.attention.gains.data[:] = 1
    save_bundle(tmp_path / "b", model, Recipe.checked({"network": choice}, "test"))
    frame = (spots((560, 90)) * np.linspace(-1, 1, 560)[:, None] + rng.normal(0, 0.02, (560, 90))).astype("f4")
    limits, image = torch.tensor([[frame.min(), frame.max()]]), torch.from_numpy(frame)[None, None]
    whole = model.eval()(image, limits).detach()[0, 0]
    np.testing.assert_allclose(lumecho.enhance(frame, tmp_path / "b", tile=64), whole, atol=4e-3)
    exported = onnxruntime.InferenceSession(standalone(tmp_path / "b")).run(None, {"image": image.numpy()})[0]
    np.testing.assert_allclose(exported[0, 0], whole, atol=4e-3)
    assert (model(image[:, :, :200], limits)[0, 0, :64] - whole[:64]).abs().max() > 0.04


def test_the_critic_is_the_papers():
    layers = [layer for layer in critic((128, 128)) if isinstance(layer, torch.nn.Conv2d)]
    assert [tuple(layer.weight.shape) for layer in layers] == [
        (b, a, 4, 4) for a, b in zip((2, 64, 128, 256, 512, 1024), (64, 128, 256, 512, 1024, 2048), strict=True)
    ]
    assert abs(layers[3].weight.std() - 0.02) < 1e-3 and critic((37, 20), 4)(torch.rand(3, 2, 37, 20)).shape == (3, 1)
