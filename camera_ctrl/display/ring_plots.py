"""The plots of ring tomography."""

from dataclasses import replace

import numpy as np

from camera_ctrl.display.image_plot import Axis, ImagePlot
from camera_ctrl.display.quantities import QUANTITIES, VOLUME_QUANTITIES
from recon.ring.cross_section import CrossSection
from recon.ring.result import Tomogram

# The camera's colour maps suit a background of water. A ring's is low in both maps, and these draw it dark.
_COLOUR_MAPS = {"permittivity": "viridis", "conductivity": "magma"}
# Otherwise the residual conductivity of a lossless object would be stretched into apparent structure.
_MIN_UPPER_LIMIT = 0.1


def build_ring_plots(estimate: CrossSection | None, truth: CrossSection | None) -> dict[str, ImagePlot]:
    """Build the plots of a tomogram and of its ground truth, on shared colour limits that follow the data.

    Returns:
        By name: "permittivity", "conductivity" and a validated "tumour" score of `estimate`, and
        "true_permittivity" and "true_conductivity" of `truth`.
    """
    sections = {prefix: section for prefix, section in (("", estimate), ("true_", truth)) if section}
    plots = {}
    for prefix, section in sections.items():
        axes = Axis.from_metres("x", section.x_m), Axis.from_metres("y", section.y_m)
        for name, colour_map in _COLOUR_MAPS.items():
            maxima = np.array(
                [_MIN_UPPER_LIMIT, *(np.max(getattr(other, name)) for other in sections.values())]
            )
            quantity = replace(QUANTITIES[prefix + name], colour_map=colour_map, limits=(0.0, None))
            plot = ImagePlot(getattr(section, name), *axes, quantity)
            plots[prefix + name] = plot.with_limits(quantity.compute_limits(maxima))
        if isinstance(section, Tomogram) and section.tumour is not None and section.tumour_validated:
            plots["tumour"] = ImagePlot(section.tumour, *axes, VOLUME_QUANTITIES["tumour"])
    return plots
