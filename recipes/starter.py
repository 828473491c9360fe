"""Trains a starter model from a recipe: `python -m recipes.starter --help`."""

import logging
import tomllib
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from torch import nn

from phenoscout.models.architectures import COMPACT_MASK_RCNN, DENSE_RESNET, LESION_UNET
from phenoscout.models.card import Card, Task, read_model, save_model
from phenoscout.models.engines import Floats
from phenoscout.models.export import add_graphs
from phenoscout.models.leaf_network import build_leaf_network
from phenoscout.models.lesion_network import LesionNetwork
from phenoscout.models.torch_engine import load_network, weights_of
from phenoscout.raster.composite import Composite
from phenoscout.training.loop import Schedule
from phenoscout.training.published import load_published
from recipes.batches import LoaderSettings
from recipes.materials import Materials, gather_materials
from recipes.starter_flowers import train_flower_network
from recipes.starter_leaves import leaf_example, leaf_sources, train_leaf_network
from recipes.starter_pixels import pixel_example, pixel_sources, train_pixel_network

_ARCHITECTURES = {"leaves": COMPACT_MASK_RCNN, "pixels": LESION_UNET, "flowers": DENSE_RESNET}
_TILES_OF_A_KIND = 10


class Starter(StrEnum):
    """These are the models that ship."""

    leaves = "leaves"
    pixels = "pixels"
    flowers = "flowers"


def starter_card(recipe: dict[str, Any], task: Task) -> Card:
    """Return the card that a recipe gives its model. It has no scores until they are measured."""
    table = recipe[task]
    return Card(
        name=table["name"],
        task=task,
        architecture=_ARCHITECTURES[task],
        bands=("red", "green", "blue"),
        composite=Composite(**table.get("composite", {})),
        resolution_mm=table.get("resolution_mm", recipe["resolution_mm"]),
        licence=recipe["licence"],
        training_data=[recipe["sources"][name] for name in table["sources"]],
        settings=table.get("settings", {}),
        limits=table.get("limits", recipe["limits"]),
    )


def train_starter(
    model: Starter,
    recipe_file: Path,
    data: Annotated[Path, typer.Argument(help="The folder that the recipe's paths start from.")],
    work: Annotated[
        Path, typer.Argument(help="Gets the checkpoint, from which a run resumes, and the model.")
    ],
) -> None:
    """Train one starter model, and write it to WORK/MODEL.safetensors."""
    recipe = tomllib.loads(recipe_file.read_text(encoding="utf-8"))
    work.mkdir(parents=True, exist_ok=True)
    network: nn.Module
    if model is Starter.flowers:
        network, pictures = train_flower_network(recipe["flowers"], data, work)
    else:
        materials = gather_materials(recipe, recipe_file.parent, data, work)
        network = _beet_network(model, recipe[model], materials, work)
        pictures = calibration_tiles(model, materials)
    path = work / f"{model}.safetensors"
    save_model(path, starter_card(recipe, model.value), weights_of(network))
    add_graphs(path, pictures)


def calibration_tiles(model: Starter, materials: Materials) -> list[Floats]:
    """Return tiles to calibrate the quantisation of the leaf or the pixel model.

    They are like those that it learned from, with as many of each kind of scene.
    """
    rng = np.random.default_rng(0)
    sources = leaf_sources(materials) if model is Starter.leaves else pixel_sources(materials)
    example = leaf_example if model is Starter.leaves else pixel_example
    scenes = (
        source.vary(source.make(rng), rng)
        for source in sources
        if source.weight
        for _ in range(_TILES_OF_A_KIND)
    )
    return [example(scene, rng)[0] for scene in scenes]


def _beet_network(model: Starter, table: dict[str, Any], materials: Materials, work: Path) -> nn.Module:
    """Train the leaf or the pixel network, from the table's `start`, a model file in `work`, if any."""
    is_leaves = model is Starter.leaves
    if "start" in table:
        start = work / table["start"]
        network = load_network(read_model(start, model.value))
    else:
        network = build_leaf_network() if is_leaves else LesionNetwork()
        load_published(network.get_submodule("backbone.body" if is_leaves else "body"), table["backbone"])
    schedule = Schedule(**table["schedule"])
    train = train_leaf_network if is_leaves else train_pixel_network
    return train(network, materials, schedule, LoaderSettings(**table["feed"]), work / f"{model}.checkpoint")


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    typer.run(train_starter)
