"""Plot heights on the real soybean flight, against exactextract: `python -m benchmarks.canopy_heights`."""

import numpy as np

from evaluation.canopy_heights import height_errors_m

if __name__ == "__main__":
    errors_mm = 1000 * np.abs(height_errors_m())
    print(
        f"{len(errors_mm)} plots: mean difference {errors_mm.mean():.2f} mm, largest {errors_mm.max():.2f} mm"
    )
