"""A tank holds one or two products, whose doses are held against their labels at every rate of a map."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from phenoscout.delivery.edits import EditedMap, checked_edits
from phenoscout.errors import SettingError, require_choice, require_range
from phenoscout.spray.map_file import SprayMap
from phenoscout.spray.rates import MAX_RATE_L_HA, MIN_RATE_L_HA, Label, check_dose
from phenoscout.vector.isoxml import Names, Product, checked_name, short_name

Given = tuple[str | None, float | None, str, str | None]
"""These are a product's name, dose, unit and label's range, as the options give them."""


@dataclass(frozen=True)
class Tank:
    """A tank has its `products`, and each one's range. The first may take its dose and range from the map."""

    products: list[Product]
    ranges: list[str | None]
    water_l_ha: float | None

    @classmethod
    def of(cls, given: Sequence[Given], water_l_ha: float | None) -> "Tank":
        """Check the options of the first product and of the second, which may be left out."""
        products = []
        for name, dose, unit, _ in given:
            require_choice("`dose_unit`", unit, ("l", "kg"))
            products.append(Product(checked_name("`product`", name), dose, unit))
        ranges = [own[3] for own in given]
        if not (products[1].name or products[1].dose or ranges[1]):
            return cls(products[:1], ranges[:1], water_l_ha)
        names = {short_name(own.name) for own in products if own.name}
        if len(names) < 2 or products[1].dose is None:
            raise SettingError("A mix needs `product`, another name as `second_product`, and `second_dose`.")
        return cls(products, ranges, water_l_ha)

    def applied_to(
        self, spray_map: SprayMap, field: str, people: Mapping[str, str | None]
    ) -> tuple[Names, list[Label | None], EditedMap]:
        """Return the names of a map's task, each product's label, and the map's checked edits."""
        settings = spray_map.settings
        first, *others = self.products
        first = replace(first, dose=settings["dose"]) if first.dose is None else first
        if others and first.dose is None:
            raise SettingError("A mix needs the `dose` of its first product too.")
        names = Names(
            field=field,
            rate_l_ha=self.water_l_ha or settings["rate_l_ha"],
            products=(first, *others),
            **people,
        )
        doses = [own.dose for own in names.products if own.dose is not None]
        for dose in (*doses, *[sum(doses)] * bool(others)):
            check_dose(dose, names.rate_l_ha)
        water = names.rate_l_ha / settings["rate_l_ha"]
        # A range that the map has for its tank mix says nothing of a dose that is given only now.
        label_dose = first.dose if self.ranges[0] or settings["dose"] else None
        label = Label.parse(self.ranges[0] or settings["label_range"], settings["rate_l_ha"], label_dose)
        labels = [label and replace(label, water=water)]
        edited = checked_edits(spray_map, labels[0])
        rates_l_ha = set(edited.rates_l_ha.tolist()) - {0}
        for product, text in zip(others, self.ranges[1:], strict=True):
            labels.append(second := Label.parse(text, settings["rate_l_ha"], product.dose))
            for breach in filter(None, map(second.breach, rates_l_ha) if second else ()):
                raise SettingError(f"Of {product.name}, the rate of {breach}.")
        for rate_l_ha in rates_l_ha:
            require_range("With `water_l_ha`, each rate", rate_l_ha * water, MIN_RATE_L_HA, MAX_RATE_L_HA)
        return names, labels, edited
