"""How `next_visit` does on real epidemics, beside weekly visits: `python -m benchmarks.next_visits`."""

from evaluation.next_visits import fields, growth_of, scores

if __name__ == "__main__":
    print(f"All the fields give {growth_of(fields())}")
    for name, figures in scores().items():
        print(f"{name}: " + "; ".join(f"{what} {figure:.3g}" for what, figure in figures.items()))
