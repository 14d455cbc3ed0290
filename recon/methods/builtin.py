"""The built-in methods. Within a modality they are in order of preference."""

from recon.methods.spec import TISSUE_MAPS, MethodSpec

_FIELD_UNET = "recon.networks.field_unet:FieldUNet"
_CAMERA_TRAINER = "recon.training.planar:train_network"
_BORN_OPTIONS = ("iterations", "regularisation", "bounds", "start", "size_m", "centre_m", "pixels")

BUILTIN_METHODS = (
    MethodSpec(
        "field-unet",
        "planar",
        "a U-Net on the refocused field, with a 90 % interval",
        "recon.planar.inference:run_network",
        outputs=(*TISSUE_MAPS, "permittivity_uncertainty", "conductivity_uncertainty"),
        options=("weights", "force"),
        network=_FIELD_UNET,
        trainer=_CAMERA_TRAINER,
    ),
    MethodSpec(
        "spectral-unet",
        "planar",
        "the camera paper's pair of U-Nets",
        "recon.planar.inference:run_network",
        options=("weights", "force"),
        network="recon.networks.spectral_unet:SpectralUNet",
        trainer=_CAMERA_TRAINER,
    ),
    MethodSpec(
        "backprop",
        "planar",
        "induced currents only, for any geometry",
        "recon.planar.backprop:backpropagate",
        outputs=("currents",),
    ),
    MethodSpec(
        "field-unet",
        "volume",
        "the fused cross-sections of all views",
        "recon.volume.section_fusion:fuse_sections",
        options=("weights", "force"),
        network=_FIELD_UNET,
    ),
    MethodSpec(
        "volume-unet",
        "volume",
        "a 3D U-Net on all views",
        "recon.volume.unet_method:run_volume_unet",
        outputs=(*TISSUE_MAPS, "tumour"),
        options=("weights", "force"),
        network="recon.networks.volume_unet:VolumeUNet",
        trainer=_CAMERA_TRAINER,
    ),
    MethodSpec(
        "full-wave",
        "volume",
        "a fit of the wave equation to all views, which takes minutes",
        "recon.volume.full_wave.method:run_full_wave",
        outputs=(*TISSUE_MAPS, "detections"),
        options=("weights", "progress", "on_iteration", "cancel"),
    ),
    MethodSpec(
        "unet-dbim",
        "ring",
        "qp-bim-unet, then dbim from its image",
        "recon.ring.unet_method:run_unet_dbim",
        outputs=(*TISSUE_MAPS, "tumour"),
        options=("weights",),
    ),
    MethodSpec(
        "dbim",
        "ring",
        "the distorted Born iterative method",
        "recon.ring.born_methods:run_dbim",
        options=_BORN_OPTIONS,
    ),
    MethodSpec(
        "qp-bim-unet",
        "ring",
        "a U-Net on the images of qp-bim and dbim",
        "recon.ring.unet_method:run_unet",
        outputs=(*TISSUE_MAPS, "tumour"),
        options=("weights",),
        network="recon.ring.network:RingNetwork",
        trainer="recon.training.ring:train",
    ),
    MethodSpec(
        "qp-bim",
        "ring",
        "the ring paper's Born iterative method",
        "recon.ring.born_methods:run_qp_bim",
        options=_BORN_OPTIONS,
    ),
)
