import json
from dataclasses import replace

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

from phenoscout.errors import ModelError
from phenoscout.models.card import read_card, read_model, save_model, starter_path
from phenoscout.models.loading import load_pixel_classifier

STARTER = starter_path("pixels")


def test_the_starters_fit_a_plugin_zip():
    assert sum(starter_path(task).stat().st_size for task in ("leaves", "pixels")) < 20e6


def test_editing_the_card_keeps_the_weights_and_their_fingerprint(tmp_path):
    card = replace(read_card(STARTER), name="Rüben <b>")
    save_model(tmp_path / "m.safetensors", card, read_model(STARTER).weights)
    edited = load_pixel_classifier(tmp_path / "m.safetensors")
    assert (edited.card, edited.fingerprint) == (card, load_pixel_classifier(STARTER).fingerprint)


def test_a_file_that_is_cut_short_or_someone_elses_is_refused(tmp_path):
    (tmp_path / "short").write_bytes(STARTER.read_bytes()[:-100])
    save_file(read_model(STARTER).weights, tmp_path / "cardless")
    for name in ("short", "cardless"):
        with pytest.raises(ModelError, match="not a Phenoscout model, or is damaged"):
            read_card(tmp_path / name)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with safe_open(STARTER, "numpy") as file:
        card = json.loads(file.metadata()["phenoscout"]) | {"format_version": 99}
    save_file(read_model(STARTER).weights, tmp_path / "m", {"phenoscout": json.dumps(card)})
    with pytest.raises(ModelError, match="Upgrade"):
        read_card(tmp_path / "m")


@pytest.mark.parametrize("bias", [np.full(4, np.nan, np.float32), np.zeros(5, np.float32)])
def test_damaged_weights_are_refused(tmp_path, bias):
    save_model(tmp_path / "m", read_card(STARTER), read_model(STARTER).weights | {"head.1.bias": bias})
    with pytest.raises(ModelError, match="damaged"):
        load_pixel_classifier(tmp_path / "m")


def test_a_pixel_model_without_thresholds_is_refused(tmp_path):
    save_model(tmp_path / "m", replace(read_card(STARTER), settings={}), read_model(STARTER).weights)
    with pytest.raises(ModelError, match="lesion_extent"):
        load_pixel_classifier(tmp_path / "m")
