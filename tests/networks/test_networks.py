import numpy as np
import pytest
import torch

import lumecho
from lumecho.networks.normalisation import Normalised, frame_range
from lumecho.restoration.models import load_restorer
from lumecho.restoration.tensors import load_model
from lumecho.training.export import save_bundle
from lumecho.training.recipe import Recipe

TABLE_1 = {
    "conv-ae": 27_891_584,
    "unet-1": 403_328,
    "unet-2": 1_861_504,
    "unet": 31_025_024,
    "unet++": 36_158_083,
    "dense-unet": 38_961_027,
    "res-unet": 33_158_351,
    "attention-unet": 37_334_803,
    "attention-res-unet": 39_090_515,
    "double-unet": 3_760_899,
}


@pytest.mark.parametrize(("name", "count"), [*TABLE_1.items(), ("r2-unet", 35_666_883)])
def test_parameter_counts_are_the_papers_or_as_stated(name, count):
    with torch.device("meta"):
        network = lumecho.networks.create(name, channels=3)
    running = sum(2 * layer.num_features for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d))
    assert sum(parameter.numel() for parameter in network.parameters()) + running == count == network.stored_values()


@pytest.mark.parametrize(
    ("name", "count"),
    [("hd-unet", 17_376_737), ("danet", 9_152_417), ("cbdnet", 4_361_794), ("ridnet", 1_497_041), ("vdn", 7_809_860)],
)
def test_one_channel_networks_have_their_authors_counts(name, count):
    with torch.device("meta"):
        assert lumecho.networks.create(name).stored_values() == count


@pytest.mark.parametrize("name", lumecho.networks.names())
def test_contract(name, tmp_path):
    torch.manual_seed(0)
    options = {} if name == "compact" else {"width": 16, "depth": 2}
    assert lumecho.networks.create(name, 2, **options)(torch.rand(2, 2, 37, 53)).shape == (2, 2, 37, 53)
    model = Normalised(lumecho.networks.create(name, **options))
    optimiser = torch.optim.Adam(model.parameters(), 1e-3)
    for _ in range(3):
        optimiser.zero_grad()
        frames = torch.rand(2, 1, 37, 53)
        (model(frames, frame_range(frames)) - frames.flip(2)).square().mean().backward()
        optimiser.step()
    used = [p for key, p in model.named_parameters() if not key.startswith("network.noise")]  # VDN's loss trains those.
    assert all(p.grad.isfinite().all() and (p.grad.any() or p.ndim == 1) for p in used)

    save_bundle(tmp_path / "b", model, Recipe.checked({"network": {"name": name, "options": options}}, "test"))
    loaded = load_model(tmp_path / "b")
    for shape in ((1, 1, 5, 5), (3, 1, 1, 64), (1, 1, 37, 53), (1, 1, 32, 48)):
        frames = 100 * torch.rand(shape) - 20
        expected = model(frames, frame_range(frames)).detach()
        torch.testing.assert_close(loaded(frames, frame_range(frames)), expected)
        np.testing.assert_allclose(lumecho.enhance(frames.numpy(), tmp_path / "b"), expected, atol=0.01)
    assert load_restorer(tmp_path / "b").reach == model.network.reach
    assert b"site-packages" not in (tmp_path / "b/model.onnx").read_bytes()


@pytest.mark.parametrize("name", lumecho.networks.names())
def test_nothing_beyond_the_reach_matters(name):
    torch.manual_seed(0)
    network = (
        lumecho.networks.create(name, **({} if name == "compact" else {"width": 16 if "d-unet" in name else 8}))
        .double()
        .eval()
    )
    for parameter in network.parameters():
        parameter.data += 0.02 * torch.rand_like(parameter)
    length = 2 * (network.reach // 16 + 4) * 16
    frames = torch.rand(16, 1, 16, length, dtype=torch.float64, requires_grad=True)
    places = length // 2 + torch.arange(16)
    context = [network.context(frames, 1).detach()] if network.is_global else []
    network(frames, *context)[torch.arange(16), 0, :, places].sum().backward()
    frame, column = frames.grad.abs().amax((1, 2)).nonzero().T
    assert 0 < (column - places[frame]).abs().max() <= network.reach


def test_wrong_names_and_options_list_the_choices():
    with pytest.raises(lumecho.InputError, match="dense-unet"):
        lumecho.networks.create("densenet")
    with pytest.raises(lumecho.InputError, match="depth"):
        lumecho.networks.create("unet", depth=40)
