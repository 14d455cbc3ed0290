import pytest
import torch
from safetensors.torch import load_file

from recon import InputError
from recon.networks.serialisation import copy_matching_weights, load_network
from recon.networks.unet import UNet
from recon.networks.weights import read_weights
from recon.training import loop
from recon.training.loop import Schedule, fit_network

ARGUMENTS = {"input_count": 2, "output_count": 1, "widths": [4, 8]}


def train_network(path, steps=40, interrupt_fraction=None):
    torch.manual_seed(0)
    network = UNet(**ARGUMENTS)

    def compute_loss(is_validation):
        maps = torch.randn(4, 2, 8, 8)
        return (network(maps) - maps[:, :1]).square().mean()

    def report_progress(done, total):
        if interrupt_fraction and done > interrupt_fraction * total:
            raise KeyboardInterrupt

    metadata = {"method": "toy", "network": ARGUMENTS, "commands": []}
    schedule = Schedule(steps, learning_rate=0.03)
    return network, fit_network(network, compute_loss, schedule, path, metadata, report_progress)


def test_resumed_training_equals_uninterrupted_training(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_INTERVAL_S", 0)
    reference_path, resumed_path = tmp_path / "reference.safetensors", tmp_path / "resumed.safetensors"
    network, history = train_network(reference_path)
    assert history.curves[-1][2] < 0.6 * history.curves[0][2]
    assert len((tmp_path / "reference.loss.csv").read_text().splitlines()) == 1 + len(history.curves)

    with pytest.raises(KeyboardInterrupt):
        train_network(resumed_path, interrupt_fraction=0.5)
    with pytest.raises(InputError, match="other settings"):
        train_network(resumed_path, steps=41)
    train_network(resumed_path)
    torch.testing.assert_close(load_file(reference_path), load_file(resumed_path))
    assert not list(tmp_path.glob("*.checkpoint"))

    maps, loaded = torch.randn(1, 2, 8, 8), load_network(UNet, read_weights(reference_path))
    torch.testing.assert_close(loaded(maps), network(maps), atol=0.01, rtol=0)


def test_fine_tuning_keeps_the_leading_output_channels(tmp_path):
    network, _ = train_network(tmp_path / "toy.safetensors", steps=2)
    extended = UNet(**ARGUMENTS | {"output_count": 3}).eval()
    copy_matching_weights(extended, read_weights(tmp_path / "toy.safetensors"))
    maps = torch.randn(1, 2, 8, 8)
    torch.testing.assert_close(extended(maps)[:, :1], network(maps), atol=0.01, rtol=0)


def test_unrelated_file_at_the_checkpoint_path_is_kept(tmp_path):
    (tmp_path / "toy.safetensors.checkpoint").write_text("notes")
    with pytest.raises(InputError, match="not a valid checkpoint"):
        train_network(tmp_path / "toy.safetensors")
    assert (tmp_path / "toy.safetensors.checkpoint").read_text() == "notes"


def test_invalid_weights_file_is_named(tmp_path):
    (tmp_path / "model.pt").write_bytes(b"\x80\x04 a pickle, never to be loaded")
    with pytest.raises(InputError, match=r"model\.pt"):
        read_weights(tmp_path / "model.pt")
