"""Loads published weights to start from. Only safetensors files are read, so nothing is unpickled."""

from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from phenoscout.errors import ModelError, require_choice
from phenoscout.models.hub import REVISIONS, download_error

PUBLISHED = {
    ("compact", "imagenet"): "timm/resnet18.a1_in1k",
    ("resnet50", "imagenet"): "timm/resnet50.a1_in1k",
    ("resnet101", "imagenet"): "timm/resnet101.a1_in1k",
    ("resnet50", "coco"): "facebook/detr-resnet-50",
    ("resnet101", "coco"): "facebook/detr-resnet-101",
}
"""These weights on the Hugging Face hub are all under Apache-2.0. DETR's backbones learned from COCO."""


def load_published(body: nn.Module, name: str) -> None:
    """Load the backbone `body` from the weights of this name on the Hugging Face hub."""
    _load_body(body, load_file(_download(name)), name)


def load_start(network: nn.Module, backbone: str, weights: str) -> dict[str, str]:
    """Load `coco`, `imagenet` or a file into a Mask R-CNN, and return the entry for its card."""
    body = network.get_submodule("backbone.body")
    if name := PUBLISHED.get((backbone, weights)):
        load_published(body, name)
        return {"name": name, "labels": f"{weights} weights to start from", "licence": "Apache-2.0"}
    if weights == "coco":
        raise ModelError("There are no COCO weights for the compact backbone. Give `weights='imagenet'`.")
    try:
        tensors = load_file(weights)
    except (OSError, SafetensorError) as error:
        raise ModelError(
            f"`weights` takes coco, imagenet or a safetensors file, and {weights} is none."
        ) from error
    _load_body(body, tensors, weights)
    own = network.state_dict()
    fitting = {key: value for key, value in tensors.items() if key in own and value.shape == own[key].shape}
    network.load_state_dict(fitting, strict=False)
    return {"name": Path(weights).name, "labels": "weights to start from", "licence": ""}


def _download(name: str) -> str:
    require_choice("The published weights", name, REVISIONS)
    try:
        return str(hf_hub_download(name, "model.safetensors", revision=REVISIONS[name]))
    except OSError as error:
        raise download_error(name, error) from error


def _load_body(body: nn.Module, tensors: dict[str, Tensor], origin: str) -> None:
    """Load a ResNet from `tensors`, where it may lie under any prefix, as it does inside a detector."""
    first = min((key for key in tensors if key.endswith("conv1.weight")), key=len, default="")
    prefix = first.removesuffix("conv1.weight")
    own = body.state_dict()
    wanted = [key for key in own if not key.endswith("num_batches_tracked")]
    if not all(prefix + key in tensors and tensors[prefix + key].shape == own[key].shape for key in wanted):
        raise ModelError(f"{origin} doesn't hold this ResNet under torchvision's names. Check `backbone`.")
    body.load_state_dict(own | {key: tensors[prefix + key] for key in wanted})
