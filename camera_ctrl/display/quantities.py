"""The title, unit and colour scale of each quantity that can be plotted."""

from camera_ctrl.display.image_plot import Quantity

# Of one frame of the camera.
QUANTITIES = {
    "permittivity": Quantity("Relative permittivity", "", "YlGnBu", (0.0, 80.0)),
    "conductivity": Quantity("Conductivity", "S/m", "cividis", (0.0, 2.0)),
    "amplitude": Quantity("Amplitude", "Es/Ei", "cividis"),
    "amplitude_db": Quantity("Amplitude in dB", "dB", "cividis", (None, None)),
    "phase": Quantity("Phase", "deg", "twilight", (-180.0, 180.0), cyclic=True),
    "real": Quantity("Real part", "Es/Ei", "RdBu_r", (None, None), signed=True),
    "imaginary": Quantity("Imaginary part", "Es/Ei", "RdBu_r", (None, None), signed=True),
    "currents": Quantity("Currents", "1/m", "inferno"),
    "currents_real": Quantity("Currents, real part", "1/m", "RdBu_r", (None, None), signed=True),
    "currents_imaginary": Quantity("Currents, imaginary part", "1/m", "RdBu_r", (None, None), signed=True),
    "spectrum": Quantity("Spectrum", "dB", "inferno", (-60.0, 0.0)),
    "permittivity_uncertainty": Quantity("Permittivity, ± 90 % interval", "", "plasma"),
    "conductivity_uncertainty": Quantity("Conductivity, ± 90 % interval", "S/m", "plasma"),
    "true_permittivity": Quantity("True permittivity", "", "YlGnBu", (0.0, 80.0)),
    "true_conductivity": Quantity("True conductivity", "S/m", "cividis", (0.0, 2.0)),
    "permittivity_error": Quantity("Permittivity error", "", "RdBu_r", (None, None), signed=True),
    "conductivity_error": Quantity("Conductivity error", "S/m", "RdBu_r", (None, None), signed=True),
}

# Of volumes, changes and tomograms only.
VOLUME_QUANTITIES = {
    "tumour": Quantity("Tumour score", "", "inferno", (0.0, 1.0)),
    "strength": Quantity("Significance of change", "σ", "inferno"),
}
