"""The data sets of Alsabti, Ranka and Singh, as far as their paper lets one rebuild them."""

import numpy as np

NAMES = ("DS1", "DS2", "DS3", "R4", "R8", "R12")


def paper_points(name: str, seed: int = 0) -> np.ndarray:
    """In random order."""
    rng = np.random.default_rng(seed)
    if name.startswith("R"):
        return cubes(256_000, int(name[1:]) // 2, 0.05, seed)
    steps = np.arange(100)
    sizes, radii = np.full(100, 1000), np.full(100, np.sqrt(2))
    if name == "DS1":
        centres = 1 + 4 * np.column_stack(np.divmod(steps, 10))
    elif name == "DS2":
        centres = np.column_stack((2 * np.pi * steps, 25 * np.sin(2 * np.pi * steps / 25)))
    else:
        centres, sizes, radii = (
            rng.uniform(0, 100, (100, 2)),
            rng.uniform(0, 2000, 100),
            rng.uniform(0, 4, 100),
        )
    homes = rng.choice(100, 100_000, p=sizes / sizes.sum())
    return centres[homes] + rng.normal(size=(len(homes), 2)) * radii[homes, None] / np.sqrt(2)


def cubes(n_points: int, dimensions: int, spread: float, seed: int = 0) -> np.ndarray:
    """128 uniform cubes around random places in the unit cube. The size of the i-th goes as i."""
    rng = np.random.default_rng(seed)
    sizes = np.arange(1, 129)
    homes = rng.choice(128, n_points, p=sizes / sizes.sum())
    return rng.random((128, dimensions))[homes] + rng.uniform(-spread, spread, (n_points, dimensions))


def random_start(points: np.ndarray, k: int) -> np.ndarray:
    return points[np.random.default_rng(k).choice(len(points), k, replace=False)]
