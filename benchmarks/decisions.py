"""How safe and how thrifty the rule is on every route: `python -m benchmarks.decisions [--fields 200]`.

Fields, cameras and counts are drawn as numbers, by `made_up_fields`.
Settings were chosen on the seeds 1 and 2.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor

import pandas

from evaluation.decisions import JUST_OVER, ROUTES, figures
from evaluation.made_up_fields import KINDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", type=int, default=200)
    parser.add_argument("--seed", type=int, default=4)
    parser.add_argument("--routes", nargs="+", default=list(ROUTES), choices=list(ROUTES))
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.workers) as pool:
        for route in options.routes:
            rows = {}
            for kind in (*KINDS, JUST_OVER):
                counts = ROUTES[route][:2] if kind == JUST_OVER else None
                for count, row in figures(
                    kind, route, options.fields, options.seed, counts, pool.map
                ).items():
                    rows[kind, count] = row
            table = pandas.DataFrame(rows).T.rename_axis(["kind", "counts"])
            print(f"\n{route}\n{table.round(1).to_string(na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
