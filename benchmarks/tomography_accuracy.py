"""The accuracy of the ring methods, with no options, on the circular model and on measured Fresnel data.

python benchmarks/tomography_accuracy.py [FRESNEL_DIRECTORY]
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_fill_holes, label

import recon
from camera_ctrl import tomography
from recon.methods.registry import list_methods

FOAM, PLASTIC = 1.45, 3.0
TARGETS = {  # x, y and radius in mm, and permittivity; later discs cover earlier ones
    "dielTM_dec8f": [(1, 26, 15, PLASTIC)],
    "FoamDielIntTM": [(0, 0, 40, FOAM), (-5, 0, 15.5, PLASTIC)],
    "FoamDielExtTM": [(0, 0, 40, FOAM), (-55.5, 0, 15.5, PLASTIC)],
}


def score_circular_model() -> None:
    data = tomography.simulate_scan("circular")
    assert data.truth is not None
    tumour = data.truth.grid.compute_distances_m((0.01, 0.01)) < 0.004
    for spec in list_methods("ring"):
        image = tomography.invert_scan(data, method=spec.name)
        error = tomography.compute_permittivity_error(image, data.truth)
        peak = image.resample(data.truth.grid).permittivity[tumour].max()
        print(f"circular, {spec.name}: error {error:.3f}, residual {image.residual:.3f}, tumour {peak:.0f}")


def find_centre_mm(image: tomography.Tomogram, permittivity: float, excluded: np.ndarray) -> np.ndarray:
    """Return the centroid of the largest region that is over halfway from air to `permittivity`."""
    regions, _ = label((image.permittivity > (1 + permittivity) / 2) & ~excluded)
    rows, columns = np.nonzero(binary_fill_holes(regions == 1 + np.bincount(regions.ravel())[1:].argmax()))
    return 1e3 * np.array([image.x_m[columns].mean(), image.y_m[rows].mean()])


def score_measured_scan(path: Path) -> None:
    image = tomography.invert_scan(tomography.read_scan(path))
    print(f"{path.stem}: {len(image.residuals)} iterations, residual {image.residual:.3f}")
    targets = TARGETS[path.stem]
    discs = [image.grid.compute_distances_m((x / 1e3, y / 1e3)) < radius / 1e3 for x, y, radius, _ in targets]
    for index, (x, y, _, permittivity) in enumerate(targets):
        is_covered = np.any([np.zeros_like(discs[0]), *discs[index + 1 :]], axis=0)
        is_denser = (image.permittivity > (FOAM + PLASTIC) / 2) & (permittivity == FOAM)
        offset_mm = np.linalg.norm(find_centre_mm(image, permittivity, is_denser) - (x, y))
        mean = image.permittivity[discs[index] & ~is_covered].mean()
        print(f"  permittivity {permittivity:g}: mean {mean:.2f}, centre error {offset_mm:.1f} mm")


def main() -> None:
    recon.configure_process()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, nargs="?")
    directory = parser.parse_args().directory
    for path in sorted(directory.iterdir()) if directory else []:
        if path.stem in TARGETS:
            score_measured_scan(path)
    score_circular_model()


if __name__ == "__main__":
    main()
