"""The exported graphs against torch, and our steps between the stages against torchvision's."""

import datetime
import os
import platform
import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import MultiScaleRoIAlign, nms

import phenoscout
from phenoscout.errors import GpuWarning, ModelError, SettingError
from phenoscout.models import devices, export
from phenoscout.models.architectures import LEAF_LAYOUTS
from phenoscout.models.boxes import channel_groups, non_maximum_suppression, roi_align
from phenoscout.models.card import read_card, read_model, save_model, starter_path
from phenoscout.models.engines import OnnxStage, choose_engine
from phenoscout.models.flower_model import FlowerModel, as_batch
from phenoscout.models.leaf_model import LeafModel
from phenoscout.models.leaf_network import add_damaged_class, build_leaf_network, leaf_stages
from phenoscout.models.lesion_network import lesion_stages
from phenoscout.models.loading import ModelChoice, load_detector, load_pixel_classifier
from phenoscout.models.torch_engine import TorchStage, load_network, open_in_torch
from phenoscout.raster.flight import Flight
from phenoscout.raster.grid import Box
from phenoscout.raster.view import View
from phenoscout.simulation.paddy import paddy_frames
from phenoscout.vector.reading import read_rows
from tests import paddy


@pytest.fixture(scope="module")
def beet(demo):
    """A patch of the demo's field, as the starters see it."""
    card = read_card(starter_path("leaves"))
    with ExitStack() as stack:
        rasters = Flight(ortho=demo[0] / "ortho.tif").open(stack)
        return View(rasters.mosaic, rasters.grid, card.bands, card.composite).patch(Box(0, 0, 192, 256))


def assert_close(ours, theirs):
    theirs = theirs.numpy()
    assert np.abs(ours.reshape(theirs.shape) - theirs).max() < 1e-3 * theirs.std()


@pytest.mark.parametrize("architecture", LEAF_LAYOUTS)
@torch.no_grad()
def test_the_stages_compute_what_torchvision_does(architecture):
    torch.manual_seed(0)
    network = build_leaf_network(architecture).eval()
    add_damaged_class(network)
    stages = {name: stage.eval() for name, stage in leaf_stages(network).items()}
    heads = network.roi_heads
    picture = torch.randn(1, 3, 64, 96)
    maps = list(network.backbone(picture).values())
    expected = [part for level in zip(*network.rpn.head(maps), strict=True) for part in level] + maps[:-1]
    for ours, theirs in zip(stages["trunk"](picture), expected, strict=True):
        assert_close(ours.numpy(), theirs.permute(0, 2, 3, 1))

    bins = torch.randn(5, 7, 7, maps[0].shape[1])
    logits, shifts = heads.box_predictor(heads.box_head(bins.permute(0, 3, 1, 2)))
    expected = logits.softmax(dim=1)[:, 1:].sum(dim=1), shifts[:, 4:8]
    for ours, theirs in zip(stages["box_head"](bins), expected, strict=True):
        assert_close(ours.numpy(), theirs)

    bins = torch.randn(2, 14, 14, maps[0].shape[1])
    masks = heads.mask_predictor(heads.mask_head(bins.permute(0, 3, 1, 2)))[:, 1].sigmoid()
    assert_close(stages["mask_head"](bins)[0].numpy(), masks)


@torch.inference_mode()
def test_the_pixel_networks_stage_gives_what_the_network_does():
    network = load_network(read_model(starter_path("pixels")))
    picture = torch.rand(1, 3, 48, 80, generator=torch.manual_seed(0))
    assert_close(lesion_stages(network)["unet"].eval()(picture)[0].numpy(), network(picture)[0])


def random_boxes(rng, count, side):
    corners = rng.uniform(0, side, (count, 2))
    return np.hstack([corners, (corners + rng.lognormal(3.5, 1, (count, 2))).clip(0, side)]).astype(
        np.float32
    )


@given(seed=st.integers(0, 1000), bins=st.sampled_from([7, 14]), samples=st.integers(1, 2))
def test_pooling_is_torchvisions(seed, bins, samples):
    rng = np.random.default_rng(seed)
    maps = [rng.random((64 >> level, 64 >> level, 70), np.float32) for level in range(3)]
    boxes = random_boxes(rng, 30, 256)
    levels = {str(n): torch.from_numpy(level).permute(2, 0, 1)[None] for n, level in enumerate(maps)}
    pool = MultiScaleRoIAlign(list(levels), bins, samples, canonical_scale=128)
    theirs = pool(levels, [torch.from_numpy(boxes)], [(256, 256)])
    ours = roi_align([channel_groups(level) for level in maps], boxes, bins, samples, 128)
    # OpenCV rounds a place to a 32nd of a cell, along each axis, and the maps span 1.
    assert np.abs(ours - theirs.permute(0, 2, 3, 1).numpy()).max() <= 1 / 32


@given(seed=st.integers(0, 1000), count=st.sampled_from([0, 1, 2, 50, 2000]))
def test_suppression_is_torchvisions(seed, count):
    rng = np.random.default_rng(seed)
    boxes = random_boxes(rng, count, 500)
    scores = rng.uniform(0.1, 1, count).astype(np.float32)
    theirs = nms(torch.from_numpy(boxes), torch.from_numpy(scores), 0.5).numpy()
    sound = (boxes[theirs, 2:] - boxes[theirs, :2] >= 0.01).all(axis=1)
    assert non_maximum_suppression(boxes, scores, 0.5).tolist() == theirs[sound].tolist()


def test_int8_is_the_default_and_finds_what_float_finds(tmp_path, demo):
    folder = demo[0]
    exact = phenoscout.measure_leaves(
        folder / "ortho.tif", tmp_path / "f.gpkg", dsm=folder / "dsm.tif", engine="float", tile_px=512
    )
    rows = [fields for _, fields in read_rows(folder / "leaves.gpkg", "leaves")]
    lesions = [fields["lesions"] for fields in rows if fields["lesions"] is not None]
    assert phenoscout.read_record(tmp_path / "f.gpkg")["settings"]["engines"] == ["float", "float"]
    assert phenoscout.read_record(folder / "leaves.gpkg")["settings"]["engines"] == ["int8", "int8"]
    assert len(rows) == pytest.approx(exact.leaves, rel=0.03)
    assert np.mean(np.array(lesions) > 0) == pytest.approx(exact.with_lesions / exact.scored, abs=0.015)


@pytest.mark.parametrize("name", ["leaves", "pixels", "flowers"])
def test_each_starters_graphs_are_in_integers_and_of_its_own_weights(beet, name):
    path = starter_path(name)
    card = read_card(path)
    exact = open_in_torch(read_model(path), "float")
    if name == "leaves":
        inputs = LeafModel(card, exact).stage_inputs(beet.pixels)
    else:
        windows = beet.pixels[:, :, :64].reshape(3, 3, 64, 64).swapaxes(0, 1)
        inputs = {"unet": beet.pixels[None].copy(), "cells": windows.copy()}
    assert read_model(path).graphs.keys() == exact.run.keys()
    for stage, graph in read_model(path).graphs.items():
        rounded = OnnxStage(graph)
        assert rounded.is_quantised
        assert b"phenoscout" not in graph, "The exporter's notes hold paths."
        # The last output is the largest, or as large as any.
        ours, theirs = (run(inputs[stage])[-1].ravel() for run in (rounded, exact.run[stage]))
        assert np.corrcoef(ours, theirs)[0, 1] > 0.98


def test_a_network_that_strays_in_integers_is_stored_in_float(tmp_path, monkeypatch, beet):
    monkeypatch.setattr(export, "MAX_QUANTISATION_ERROR", 0)
    path = Path(shutil.copy(starter_path("pixels"), tmp_path))
    export.add_graphs(path, [beet.pixels[:, :64, :96]])
    ours, theirs = (load_pixel_classifier(path, engine) for engine in ("int8", "float"))
    assert ours.engine == "int8, with float unet"
    assert ours.scores(beet) == pytest.approx(theirs.scores(beet), abs=1e-3)


def test_a_file_without_graphs_runs_in_torch(tmp_path):
    starter = starter_path("pixels")
    save_model(tmp_path / "m", read_card(starter), read_model(starter).weights)
    model = load_pixel_classifier(tmp_path / "m", "int8")
    assert (model.engine, model.fingerprint) == ("float", load_pixel_classifier(starter).fingerprint)


def test_the_class_activation_map_is_grad_cam():
    path = starter_path("flowers")
    day = datetime.date(2026, 8, 20)
    frame = np.array(list(paddy_frames(day, 1, day, 0))[2][1])
    squares = [frame[top : top + 140, left : left + 140] for top in (0, 140) for left in (0, 140, 280)]
    window = squares[FlowerModel(path).chances(squares).argmax()]
    network = load_network(read_model(path))
    features = network.features(torch.from_numpy(as_batch([window], 64)))
    (gradient,) = torch.autograd.grad(network.head(features.mean(dim=(2, 3))).sum(), features)
    heat = (gradient.mean(dim=(2, 3), keepdim=True) * features).sum(dim=1)[0].relu().detach().numpy()
    assert heat.max() > 0
    assert FlowerModel(path, "float").grad_cam(window) == pytest.approx(heat / heat.max(), abs=1e-3)


def test_measuring_and_heading_never_load_torch(tmp_path, ortho):
    paddy.camera(Path(f"{ortho}-camera"))
    code = (
        "import sys, phenoscout; phenoscout.measure_leaves(*sys.argv[1:], engine='int8');"
        "phenoscout.estimate_heading(sys.argv[1] + '-camera', sys.argv[1] + '.gpkg'); print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, ortho, tmp_path / "l.gpkg"], capture_output=True, text=True
    )
    assert "onnxruntime" in done.stdout.split()
    assert "torch" not in done.stdout.split()


@pytest.mark.skipif(
    not shutil.which("qemu-x86_64") or platform.machine() != "x86_64", reason="Needs qemu-user on x86."
)
def test_a_processor_without_avx512_or_vnni_gives_the_same_integers():
    """There, products of 8-bit weights would overflow. QEMU plays a Haswell."""
    code = """if True:
        import hashlib, numpy as np
        from phenoscout.models.card import read_model, starter_path
        from phenoscout.models.engines import OnnxStage
        picture = np.random.default_rng(0).choice([-2, 2.6], (1, 3, 32, 32)).astype(np.float32)
        trunk = OnnxStage(read_model(starter_path("leaves")).graphs["trunk"], 1)
        print(hashlib.sha256(trunk(picture)[-1]).hexdigest())
    """
    here, there = (
        subprocess.run([*emulator, sys.executable, "-c", code], capture_output=True, check=True).stdout
        for emulator in ([], ["qemu-x86_64", "-cpu", "Haswell"])
    )
    assert here == there


def test_half_precision_finds_what_float_does(beet):
    card = read_card(path := starter_path("leaves"))
    patch = beet.part(Box(0, 0, 96, 192))
    full, half = (
        LeafModel(card, open_in_torch(read_model(path), engine)).detect(patch, 0.7)
        for engine in ("float", "half")
    )
    assert len(full.confidences) > 3
    assert ((full.labels > 0) == (half.labels > 0)).mean() > 0.97


@pytest.mark.skipif(torch.cuda.is_available(), reason="There is a GPU.")
def test_half_without_a_gpu_is_refused(tmp_path, ortho):
    with pytest.raises(SettingError, match="needs a CUDA device"):
        phenoscout.measure_leaves(ortho, tmp_path / "l.gpkg", engine="half")


@pytest.mark.skipif(torch.cuda.is_available() or not torch.version.cuda, reason="Needs CUDA without a GPU.")
def test_a_gpu_that_is_reported_but_cannot_run_falls_back_to_the_processor(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(devices, "best_device", devices.best_device.__wrapped__)
    with pytest.warns(GpuWarning, match="can't run on the GPU"):
        assert choose_engine("auto", "maskrcnn-resnet50") == "int8"


def pretend_a_gpu(monkeypatch, free_gb):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(devices, "best_device", lambda: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (free_gb * 10**9, 10**11))


def test_by_default_only_a_large_network_runs_on_a_gpu(tmp_path, monkeypatch):
    pretend_a_gpu(monkeypatch, 8)
    card = replace(read_card(starter_path("leaves")), architecture="maskrcnn-resnet50")
    save_model(tmp_path / "large", card, {})
    assert ModelChoice(tmp_path / "large").absolute().engine == "half"
    assert ModelChoice().load().engines == ["int8", "int8"]
    assert FlowerModel(starter_path("flowers")).engine == "int8"


@pytest.mark.parametrize(
    ("engine", "free_gb", "workers"), [("half", 80, 6), ("half", 7, 2), ("float", 5, 1), ("auto", 1, 6)]
)
def test_a_gpu_gets_the_workers_that_it_has_room_for(monkeypatch, engine, free_gb, workers):
    pretend_a_gpu(monkeypatch, free_gb)
    assert ModelChoice(engine=engine).workers_that_fit(6) == workers


def test_a_full_gpu_is_named_with_its_cures(tmp_path, ortho, monkeypatch):
    def overflow(*_):
        if torch.cuda.is_available():
            torch.empty(10**13, device="cuda")
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(TorchStage, "__call__", overflow)
    with pytest.raises(SettingError, match=r"GPU's memory is full.*lower `workers`.*CUDA_VISIBLE_DEVICES"):
        phenoscout.measure_leaves(ortho, tmp_path / "l.gpkg", engine="float")


@pytest.mark.parametrize("chosen", ["tf32", "ieee"])
def test_float_keeps_its_precision_and_leaves_a_scripts_own_choice(request, chosen):
    conv = torch.backends.cudnn.conv
    request.addfinalizer(partial(setattr, conv, "fp32_precision", conv.fp32_precision))
    conv.fp32_precision = chosen
    seen = []
    layer = torch.nn.Conv2d(1, 1, 1)
    layer.register_forward_pre_hook(lambda *_: seen.append(conv.fp32_precision))
    TorchStage(layer)(np.ones((1, 1, 2, 2), np.float32))
    assert (seen, conv.fp32_precision) == (["ieee"], chosen)


def test_a_device_that_computes_wrongly_fails_its_trial(monkeypatch):
    devices.try_out(torch.device("cpu"))
    monkeypatch.setattr(devices.functional, "conv2d", lambda pixels, kernel: pixels * torch.nan)
    with pytest.raises(RuntimeError, match="wrong results"):
        devices.try_out(torch.device("cpu"))


@pytest.mark.parametrize("damage", ["missing", "reshaped", "not a number", "other architecture"])
def test_damaged_weights_are_named(tmp_path, damage):
    card = read_card(starter_path("leaves"))
    weights = dict(read_model(starter_path("leaves")).weights)
    kernel = weights.pop(name := "roi_heads.box_head.fc7.weight")
    if damage != "missing":
        weights[name] = {"reshaped": kernel[:, :7], "not a number": kernel * np.nan}.get(damage, kernel)
    if damage == "other architecture":
        card = replace(card, architecture="maskrcnn-resnet50")
    save_model(tmp_path / "m.safetensors", card, weights)
    with pytest.raises(ModelError, match="damaged"):
        load_detector(tmp_path / "m.safetensors")


def test_one_changed_byte_in_a_graph_is_noticed(tmp_path):
    data = bytearray(starter_path("pixels").read_bytes())
    data[-5000] ^= 1
    (tmp_path / "m").write_bytes(data)
    with pytest.raises(ModelError, match="damaged"):
        load_pixel_classifier(tmp_path / "m")


def test_a_failure_of_the_runtime_is_not_blamed_on_the_weights(tmp_path):
    starter = starter_path("pixels")
    later = onnx.load_from_string(read_model(starter).graphs["unet"])
    later.ir_version = 999
    save_model(
        tmp_path / "m", read_card(starter), read_model(starter).weights, {"unet": later.SerializeToString()}
    )
    with pytest.raises(ModelError, match=r"(?s)couldn't load.*IR version"):
        load_pixel_classifier(tmp_path / "m", "int8")


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_a_process_that_was_given_one_core_runs_one_thread():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        session = OnnxStage(read_model(starter_path("pixels")).graphs["unet"]).session
    finally:
        os.sched_setaffinity(0, cores)
    assert session.get_session_options().intra_op_num_threads == 1
