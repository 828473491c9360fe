"""These are all the models that Phenoscout may download from the Hugging Face hub."""

from phenoscout.errors import ModelError

SAM_MODEL = "facebook/sam2.1-hiera-tiny"
REVISIONS = {
    SAM_MODEL: "de431c4043854a71d8101e17995dfe596bf101a5",  # pragma: allowlist secret
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",  # pragma: allowlist secret
    "facebook/detr-resnet-101": "main",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",  # pragma: allowlist secret
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",  # pragma: allowlist secret
    "timm/resnet101.a1_in1k": "main",
}
"""This maps each model to the commit that was tested. The two ResNet-101s are untested, and so unpinned."""


def download_error(name: str, error: OSError) -> ModelError:
    """Return the error for a model that couldn't be downloaded, with the first cause of the failure."""
    cause: BaseException = error
    while cause.__cause__:
        cause = cause.__cause__
    reason = str(cause).strip().partition("\n")[0].rstrip(".")
    return ModelError(
        f"{name} can't be downloaded from the Hugging Face hub: {reason}. Mend that, and retry."
    )
