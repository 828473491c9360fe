"""Trains a starter model from a recipe: `python -m phenoscout.training.starter --help`."""

import logging
import tomllib
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from torch import nn

from phenoscout.models import leaf_network, pixel_network
from phenoscout.models.card import Card, Task, save_model
from phenoscout.models.weights import weights_of
from phenoscout.raster.composite import Composite
from phenoscout.training.cutouts import read_photo
from phenoscout.training.leaves import imagenet_start, train_leaf_network
from phenoscout.training.loop import Schedule
from phenoscout.training.materials import gather_materials, labelled_photos
from phenoscout.training.pixels import train_pixel_network


class Starter(StrEnum):
    """The models that ship."""

    leaves = "leaves"
    pixels = "pixels"


def starter_card(recipe: dict[str, Any], task: Task) -> Card:
    """The card that a recipe gives its model. It has no scores until they are measured."""
    table = recipe[task]
    return Card(
        name=table["name"],
        task=task,
        architecture={"leaves": leaf_network, "pixels": pixel_network}[task].ARCHITECTURE,
        bands=("red", "green", "blue"),
        composite=Composite(),
        resolution_mm=recipe["resolution_mm"],
        licence=recipe["licence"],
        training_data=[recipe["sources"][name] for name in table["sources"]],
        settings=table.get("settings", {}),
        limits=recipe["limits"],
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
    materials = gather_materials(recipe, recipe_file.parent, data, work)
    table, checkpoint = recipe[model], work / f"{model}.checkpoint"
    schedule = Schedule(**table["schedule"])
    network: nn.Module
    if model is Starter.leaves:
        network = train_leaf_network(imagenet_start(table["backbone"]), materials, schedule, checkpoint)
    else:
        photos, every = (
            labelled_photos(data / recipe["materials"]["lesions"]),
            recipe["materials"]["hold_out_every"],
        )
        lesions = [photo for number, photo in enumerate(photos) if number % every]
        healthy = [read_photo(data / picture) for picture in table["healthy"]]
        network = train_pixel_network(materials, lesions, healthy, schedule, checkpoint)
    save_model(work / f"{model}.safetensors", starter_card(recipe, model.value), weights_of(network))


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    typer.run(train_starter)
