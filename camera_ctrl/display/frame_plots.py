"""The plots of one frame of the camera."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

import simulator
from camera_ctrl.display.image_plot import Axis, ImagePlot, Quantity
from camera_ctrl.display.quantities import QUANTITIES
from camera_ctrl.files.images import ImageFile
from camera_ctrl.files.result_file import TISSUE_MAPS
from camera_ctrl.files.run_reader import Run
from recon.errors import InputError
from recon.geometry import Geometry
from recon.planar.backprop import compute_spectral_density_db
from recon.planar.result import Image
from recon.waves.angular_spectrum import compute_spectral_axes

FORCED_WARNING = "FORCED: not to be trusted"

_SPECTRUM_EXTENT = 1.15
type _Parts = dict[str, Callable[[np.ndarray], np.ndarray]]
_FIELD_PARTS: _Parts = {
    "amplitude": np.abs,
    "amplitude_db": lambda field: 20 * np.log10(np.abs(field)),
    "phase": lambda field: np.angle(field, deg=True),
    "real": np.real,
    "imaginary": np.imag,
}
# These apply after a reference has been subtracted from the complex currents.
_CURRENT_PARTS: _Parts = {"currents": np.abs, "currents_real": np.real, "currents_imaginary": np.imag}
_CURRENT_QUANTITIES = (*_CURRENT_PARTS, "spectrum")


@dataclass(frozen=True, eq=False)
class Scene:
    """One frame and what is known about it. Maps are [z, x].

    Attributes:
        scattered: The measured Es/Ei.
        image: Its reconstruction.
        truth: The ground truth's permittivity and conductivity.
        reference: A scene to subtract from the field, the complex currents and the tissue maps. Uncertainty
            and ground truth are not affected.
        depth_m: The plane y on which the currents are focused.
        is_change: `image` is already a difference.
    """

    geometry: Geometry
    scattered: np.ndarray | None = None
    image: Image | None = None
    truth: tuple[np.ndarray, np.ndarray] | None = None
    reference: Scene | None = None
    depth_m: float = 0.0
    is_change: bool = False

    def picture(self, name: str) -> ImagePlot | None:
        """Build the plot of one quantity.

        Args:
            name: A key of `QUANTITIES`.

        Returns:
            The plot, or None if the scene lacks the data; `get_unavailable_reason` then says why.

        Raises:
            InputError: `name` is unknown.
        """
        if name not in QUANTITIES:
            raise InputError(f"there is no quantity {name!r}: choose from {', '.join(QUANTITIES)}")
        reference = self.reference if name in (*_FIELD_PARTS, *TISSUE_MAPS, *_CURRENT_QUANTITIES) else None
        with np.errstate(divide="ignore", invalid="ignore"):
            values, reference_values = self._get_values(name), reference._get_values(name) if reference else 0
            if values is None or reference_values is None:
                return None
            values = values - reference_values
            quantity = _build_change_quantity(name) if reference or self.is_change else QUANTITIES[name]
            if name == "spectrum":
                return _build_spectrum_plot(values, self.geometry, quantity)
        if reference and quantity.cyclic:
            values = (values + 180) % 360 - 180
        is_forced = name.startswith(TISSUE_MAPS) and any(
            scene and scene.forced for scene in (self, reference)
        )
        return ImagePlot(
            _CURRENT_PARTS[name](values) if name in _CURRENT_PARTS else values,
            Axis.from_metres("x", self.geometry.x_m),
            Axis.from_metres("z", self.geometry.z_m),
            quantity,
            warning=FORCED_WARNING if is_forced else "",
            subtitle=self._format_subtitle(name),
        )

    def with_reference(self, reference: Scene) -> Scene:
        """Return this scene as its change from `reference`.

        Raises:
            InputError: The geometries differ in more than the coupling medium.
        """
        if mismatch := self.geometry.find_mismatch(reference.geometry):
            raise InputError(f"the reference cannot be subtracted: its {mismatch}. Take a new one.")
        return replace(self, reference=reference)

    @property
    def forced(self) -> bool:
        return self.image is not None and bool(np.any(self.image.forced))

    def get_unavailable_reason(self, name: str) -> str:
        """Return a sentence that says why `picture(name)` is None."""
        if self._get_values(name) is not None:
            return "The reference has no such image to subtract."
        if name in _FIELD_PARTS:
            return "This file holds images, not the measured field."
        if self.truth is None and needs_ground_truth(name):
            return "The ground truth is known only for a simulated phantom."
        if self.image is None:
            return "Not reconstructed yet."
        if self.image.permittivity is not None:
            return f"{self.image.method} gives no uncertainty."
        return f"No quantitative image: {self.image.reason}"

    def _get_values(self, name: str) -> np.ndarray | None:
        if name in _FIELD_PARTS:
            return None if self.scattered is None else _FIELD_PARTS[name](self.scattered)
        if name.startswith("true_"):
            return None if self.truth is None else self.truth[TISSUE_MAPS.index(name.removeprefix("true_"))]
        if name.endswith("_error"):
            tissue_map = name.removesuffix("_error")
            estimate, truth = self._get_values(tissue_map), self._get_values(f"true_{tissue_map}")
            return None if estimate is None or truth is None else estimate - truth
        return getattr(self.image, "currents" if name in _CURRENT_QUANTITIES else name, None)

    def _format_subtitle(self, name: str) -> str:
        if name in _CURRENT_PARTS and self.depth_m:
            return f"y = {1e3 * self.depth_m:g} mm"
        object_depth_m = self.image.object_depth_m if self.image and name == "permittivity" else None
        if object_depth_m is not None and np.isfinite(object_depth_m):
            return f"object at y = {1e3 * object_depth_m.item():z.0f} mm"
        return ""


def needs_ground_truth(name: str) -> bool:
    """Return whether the quantity `name` is computed from the ground truth."""
    return name.startswith("true_") or name.endswith("_error")


def read_scene(file: Run | ImageFile, index: int, phantom: simulator.Phantom | None = None) -> Scene:
    """Read frame `index` of a run or an image file, with the ground truth of `phantom` if one is given."""
    geometry, truth = file.geometry_at(index), None
    if phantom is not None:
        truth = _compute_truth(
            phantom, geometry, file.phantom_angle_deg + file.read_column("angle_deg", index)
        )
    if isinstance(file, Run):
        return Scene(geometry, file.scattered[index], truth=truth)
    depth_m = file.reconstruction.get("depth_m") or 0.0
    return Scene(
        geometry, image=file.image(index), truth=truth, depth_m=depth_m, is_change=file.is_difference
    )


@lru_cache(maxsize=1)  # consecutive frames usually share it
def _compute_truth(
    phantom: simulator.Phantom, geometry: Geometry, angle_deg: float
) -> tuple[np.ndarray, np.ndarray]:
    return simulator.section(phantom, geometry, angle_deg)


def _build_change_quantity(name: str) -> Quantity:
    quantity = QUANTITIES[name]
    title = f"Change in {quantity.title[0].lower()}{quantity.title[1:]}"
    return replace(quantity, title=title) if name in _CURRENT_QUANTITIES else quantity.as_difference(title)


def _build_spectrum_plot(currents: np.ndarray, geometry: Geometry, quantity: Quantity) -> ImagePlot:
    """Use axes in units of the wavenumber, so that the half and the visible disc have radii 0.5 and 1."""
    kx, kz = (axis / geometry.wavenumber.real for axis in compute_spectral_axes(geometry))
    columns, rows = np.abs(kx) <= _SPECTRUM_EXTENT, np.abs(kz) <= _SPECTRUM_EXTENT
    axes = Axis.from_centres("kx", "k", kx[columns]), Axis.from_centres("kz", "k", kz[rows])
    return ImagePlot(
        compute_spectral_density_db(currents)[rows][:, columns], *axes, quantity, circles=(0.5, 1.0)
    )
