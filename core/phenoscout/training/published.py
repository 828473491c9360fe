"""Published weights to start from."""

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

from phenoscout.errors import ModelError


def load_published(body: nn.Module, name: str) -> None:
    """Give `body` its share of the weights of this name on the Hugging Face hub."""
    try:
        published = load_file(hf_hub_download(name, "model.safetensors"))
    except OSError as error:
        raise ModelError(
            f"The ImageNet weights {name} can't be downloaded. Check the network, or give --start a model."
        ) from error
    body.load_state_dict({key: published[key] for key in body.state_dict()})
