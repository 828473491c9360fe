"""The tuned path against torch."""

import os
import platform
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import MultiScaleRoIAlign, nms

import phenoscout
from phenoscout.errors import ModelError, SettingError
from phenoscout.models import leaf_graphs, tuning
from phenoscout.models.boxes import pooled, unrivalled
from phenoscout.models.card import read_card, read_weights, save_model, starter_path
from phenoscout.models.graph import Graph, building
from phenoscout.models.leaf_layouts import LAYOUTS
from phenoscout.models.leaf_model import LeafModel
from phenoscout.models.leaf_network import add_damaged_class, build_leaf_network
from phenoscout.models.pixel_model import PixelModel
from phenoscout.models.tuned_leaf_model import TunedLeafModel
from phenoscout.raster.grid import Box
from phenoscout.raster.mosaic import Patch
from phenoscout.vector.geopackage import read_rows


def patch_of(pixels):
    return Patch(Box(0, 0, *pixels.shape[1:]), np.ascontiguousarray(pixels), np.ones(pixels.shape[1:], bool))


def in_float(wiring, weights, batch):
    graph = Graph(weights)
    return graph.session(wiring(graph, "input"), 1).run(None, {"input": batch})


def assert_close(ours, theirs):
    theirs = theirs.numpy()
    assert np.abs(ours.reshape(theirs.shape) - theirs).max() < 1e-3 * theirs.std()


@pytest.mark.parametrize("architecture", LAYOUTS)
@torch.no_grad()
def test_the_graphs_compute_what_torchvision_does(architecture):
    torch.manual_seed(0)
    network = build_leaf_network(architecture).eval()
    add_damaged_class(network)
    for norm in (layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)):
        for values in (norm.running_var, norm.weight):
            values.uniform_(0.5, 0.9)
        for values in (norm.running_mean, norm.bias):
            values.normal_(0, 0.1)
    weights, heads = {name: value.numpy() for name, value in network.state_dict().items()}, network.roi_heads
    picture = torch.randn(1, 3, 64, 96)
    maps = list(network.backbone(picture).values())
    expected = [part for level in zip(*network.rpn.head(maps), strict=True) for part in level] + maps[:-1]
    for ours, theirs in zip(in_float(leaf_graphs.trunk, weights, picture.numpy()), expected, strict=True):
        assert_close(ours, theirs.permute(0, 2, 3, 1))

    bins = torch.randn(5, 7, 7, maps[0].shape[1])
    logits, shifts = heads.box_predictor(heads.box_head(bins.permute(0, 3, 1, 2)))
    for ours, theirs in zip(
        in_float(leaf_graphs.box_head, weights, bins.numpy()), (logits, shifts[:, :8]), strict=True
    ):
        assert_close(ours, theirs)

    bins = torch.randn(2, 14, 14, maps[0].shape[1])
    masks = heads.mask_predictor(heads.mask_head(bins.permute(0, 3, 1, 2)))[:, 1].sigmoid()
    (quarters,) = in_float(leaf_graphs.mask_head, weights, bins.numpy())
    assert_close(quarters.reshape(2, 14, 14, 2, 2).swapaxes(2, 3), masks)


def random_boxes(rng, count, side):
    corners = rng.uniform(0, side, (count, 2))
    return np.hstack([corners, (corners + rng.lognormal(3.5, 1, (count, 2))).clip(0, side)]).astype(
        np.float32
    )


@given(seed=st.integers(0, 1000), bins=st.sampled_from([7, 14]), samples=st.integers(1, 2))
def test_pooling_is_torchvisions(seed, bins, samples):
    rng = np.random.default_rng(seed)
    maps = [rng.random((64 >> level, 64 >> level, 3), np.float32) for level in range(3)]
    boxes = random_boxes(rng, 30, 256)
    levels = {str(n): torch.from_numpy(level).permute(2, 0, 1)[None] for n, level in enumerate(maps)}
    pool = MultiScaleRoIAlign(list(levels), bins, samples, canonical_scale=128)
    theirs = pool(levels, [torch.from_numpy(boxes)], [(256, 256)])
    assert_close(pooled(maps, boxes, bins, samples, 128), theirs.permute(0, 2, 3, 1))


@given(seed=st.integers(0, 1000), count=st.sampled_from([0, 1, 2, 50, 2000]))
def test_suppression_is_torchvisions(seed, count):
    rng = np.random.default_rng(seed)
    boxes, scores = random_boxes(rng, count, 500), rng.uniform(0.1, 1, count).astype(np.float32)
    theirs = nms(torch.from_numpy(boxes), torch.from_numpy(scores), 0.5).numpy()
    sound = (boxes[theirs, 2:] - boxes[theirs, :2] >= 0.01).all(axis=1)
    assert unrivalled(boxes, scores, 0.5).tolist() == theirs[sound].tolist()


def test_int8_is_the_default_and_finds_what_float_finds(tmp_path, demo):
    folder = demo[0]
    exact = phenoscout.measure_leaves(
        folder / "ortho.tif", tmp_path / "f.gpkg", dsm=folder / "dsm.tif", engine="float", tile_px=512
    )
    rows = [fields for _, fields in read_rows(folder / "leaves.gpkg", "leaves")]
    lesions = [fields["lesions"] for fields in rows if fields["lesions"] is not None]
    assert phenoscout.read_record(tmp_path / "f.gpkg")["settings"]["engines"] == ["float", "float"]
    if not torch.cuda.is_available():
        assert phenoscout.read_record(folder / "leaves.gpkg")["settings"]["engines"] == ["int8", "int8"]
    assert len(rows) == pytest.approx(exact.leaves, rel=0.03)
    assert np.mean(np.array(lesions) > 0) == pytest.approx(exact.with_lesions / exact.scored, abs=0.015)


def test_a_network_that_strays_in_integers_runs_in_float(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_ROUNDING", 0)
    patch = patch_of(tuning.calibration_picture()[:, :128, :128])
    ours, theirs = (PixelModel(starter_path("pixels"), in_torch=in_torch) for in_torch in (False, True))
    assert ours.engine == "int8, with float unet"
    assert ours.chances(patch) == pytest.approx(theirs.chances(patch), abs=1e-3)


def test_the_default_path_never_loads_torch(tmp_path, ortho):
    code = (
        "import sys, phenoscout; phenoscout.measure_leaves(*sys.argv[1:], engine='int8'); print(*sys.modules)"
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
        from phenoscout.models.graph import Graph
        rng = np.random.default_rng(0)
        graph = Graph({}, {"input": (1 / 255, 0), "sum": (0.5, 128)})
        kernel = rng.choice([-1, 1], (16, 16, 3, 3)).astype(np.float32)
        output = graph.end(graph.convolve(graph.begin("input"), "sum", kernel, np.zeros(16), relu=False))
        picture = rng.integers(0, 2, (1, 16, 8, 8)).astype(np.float32)
        print(hashlib.sha256(graph.session([output], 1).run(None, {"input": picture})[0]).hexdigest())
    """
    here, there = (
        subprocess.run([*emulator, sys.executable, "-c", code], capture_output=True, check=True).stdout
        for emulator in ([], ["qemu-x86_64", "-cpu", "Haswell"])
    )
    assert here == there


def test_a_batch_and_half_precision_find_what_one_float_patch_does():
    picture = tuning.calibration_picture()
    patches = [patch_of(picture[:, :96, left : left + 96]) for left in (0, 96)]
    full, half = (LeafModel(starter_path("leaves"), half=half) for half in (False, True))
    alone = [full.detect(patch, 0.7) for patch in patches]
    assert sum(len(found.confidences) for found in alone) > 3
    for model, least_share in ((full, 0.9999), (half, 0.97)):
        for one, batched in zip(alone, model.detect_all(patches, 0.7), strict=True):
            assert ((one.labels > 0) == (batched.labels > 0)).mean() > least_share


@pytest.mark.skipif(torch.cuda.is_available(), reason="There is a GPU.")
def test_half_without_a_gpu_is_refused(tmp_path, ortho):
    with pytest.raises(SettingError, match="needs a CUDA device"):
        phenoscout.measure_leaves(ortho, tmp_path / "l.gpkg", engine="half")


@pytest.mark.parametrize("damage", ["missing", "reshaped", "not a number", "other architecture"])
def test_damaged_weights_are_named(tmp_path, damage):
    card, weights = read_card(starter_path("leaves")), dict(read_weights(starter_path("leaves")))
    kernel = weights.pop(name := "roi_heads.box_head.fc7.weight")
    if damage != "missing":
        weights[name] = {"reshaped": kernel[:, :7], "not a number": kernel * np.nan}.get(damage, kernel)
    if damage == "other architecture":
        card = replace(card, architecture="maskrcnn-resnet50")
    save_model(tmp_path / "m.safetensors", card, weights)
    with pytest.raises(ModelError, match="damaged"):
        TunedLeafModel(tmp_path / "m.safetensors")


def test_a_failure_of_the_runtime_is_not_blamed_on_the_weights():
    with pytest.raises(ModelError, match=r"couldn't run.*out of memory"), building(starter_path("pixels")):
        raise ValueError("out of memory")


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_a_process_that_was_given_one_core_runs_one_thread():
    graph, cores = Graph({}), os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        session = graph.session([graph.node("Relu", "input")], 0)
    finally:
        os.sched_setaffinity(0, cores)
    assert session.get_session_options().intra_op_num_threads == 1
