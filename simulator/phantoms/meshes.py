"""Closed STL surfaces, filled with one medium."""

from pathlib import Path

import numpy as np
import scipy

from recon.errors import InputError, format_missing_extra
from recon.media import Medium
from simulator.phantoms.voxels import Voxels

VOXEL_MM = 0.5
MAX_SIDE_MM = 300
MAX_FILE_BYTES = 100 << 20
_TRIANGLES_PER_BATCH = 64


def read_mesh(path: Path, medium: Medium, scale: float, offset_m: tuple[float, ...]) -> Voxels:
    """Voxelise the union of the bodies of an STL file. A surface with inward normals encloses a cavity.

    Args:
        path: The STL file. Its coordinates are kept, so the meshes of one model stay aligned.
        medium: The filling.
        scale: Millimetres per unit of the file.
        offset_m: A translation (x, y, z), in metres.

    Raises:
        InputError: The file is unreadable, exceeds a size limit, or encloses no volume.
    """
    try:
        import trimesh
    except ImportError as error:
        raise InputError(format_missing_extra("STL files", "stl")) from error
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
        mesh = trimesh.load_mesh(path, file_type="stl")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the mesh {path}: {error}") from error
    if mesh.is_empty:
        raise InputError(f"{path} is not a closed STL surface: it has no triangles")
    low, high = mesh.bounds * scale
    if not 2 * VOXEL_MM <= (high - low).max() <= MAX_SIDE_MM:
        raise InputError(
            f"{path} measures {(high - low).max():.3g} mm with scale = {scale:g}, "
            f"outside 1 to {MAX_SIDE_MM} mm: set scale to the millimetres per unit"
        )
    counts = np.ceil((high - low) / VOXEL_MM).astype(int)
    centre = (low + high) / 2
    triangles = (mesh.triangles * scale - centre) / VOXEL_MM + (counts - 1) / 2
    is_inside = _fill_bodies(path, triangles, np.asarray(mesh.faces), counts)
    if not is_inside.any():
        raise InputError(f"{path} encloses no voxel of {VOXEL_MM} mm: its bodies are too thin")
    return Voxels(is_inside.view(np.uint8), VOXEL_MM / 1e3, (medium,), tuple(centre / 1e3 + offset_m))


def _fill_bodies(path: Path, triangles: np.ndarray, faces: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the mask [z, y, x] of the interior. `faces` holds the vertex indices of `triangles`."""
    edges = scipy.sparse.csr_array(
        (np.ones(faces.size, int), (faces.ravel(), np.roll(faces, -1, axis=1).ravel()))
    )
    # A closed surface has an even number of triangles at each edge; two bodies that touch there have four.
    if open_edge_count := np.count_nonzero((edges + edges.T).data % 2) // 2:
        raise InputError(
            f"{path} is not a closed STL surface: {open_edge_count} edges border a hole. "
            "Repair it in your CAD program"
        )
    body_indices = scipy.sparse.csgraph.connected_components(edges, directed=False)[1][faces[:, 0]]
    if (edges != edges.T).nnz:
        if np.ptp(body_indices):
            raise InputError(
                f"{path} has several bodies and inconsistent normals, so a cavity cannot be distinguished "
                "from an overlap: recalculate the normals in your CAD program"
            )
        return _compute_winding(triangles, counts) % 2 == 1
    signed_volumes = np.bincount(body_indices, np.linalg.det(triangles))
    # The largest body is not a cavity, so it defines "outward", also in a mirrored file.
    is_outward = (signed_volumes * signed_volumes[abs(signed_volumes).argmax()] >= 0)[body_indices]
    outward = abs(_compute_winding(triangles[is_outward], counts))
    if is_outward.all():
        return outward > 0
    inward = abs(_compute_winding(triangles[~is_outward], counts))
    # An inward body that protrudes from the others is a solid with inverted normals.
    return (outward > inward) | scipy.ndimage.binary_propagation(inward > outward, mask=inward > 0)


def _compute_winding(triangles: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return int8 [z, y, x]: the signed count of `triangles` [n, corner, (x, y, z)] below each voxel."""
    crossings = np.zeros((counts[2] + 1, counts[1], counts[0]), np.int8)
    # The irregular shift keeps every ray off the edges that triangles share.
    triangles = triangles + np.array([1.1e-5, 2.9e-5, 0])
    for batch in np.array_split(triangles, len(triangles) // _TRIANGLES_PER_BATCH + 1):
        first = np.ceil(batch[..., :2].min(axis=1)).astype(int)
        spans = np.floor(batch[..., :2].max(axis=1)).astype(int) - first + 1
        ray_counts = spans.prod(axis=1)
        face = np.repeat(np.arange(len(batch)), ray_counts)
        ray_indices = np.arange(len(face)) - (ray_counts.cumsum() - ray_counts)[face]
        row, column = np.divmod(ray_indices, spans[face, 0])
        x, y = first[face, 0] + column, first[face, 1] + row
        dx, dy = batch[face, :, 0] - x[:, None], batch[face, :, 1] - y[:, None]
        areas = np.roll(dx, -1, 1) * np.roll(dy, -2, 1) - np.roll(dy, -1, 1) * np.roll(dx, -2, 1)
        signs = (areas < 0).all(axis=1).astype(np.int8) - (areas > 0).all(axis=1)
        hit = signs != 0
        z = (areas[hit] * batch[face[hit], :, 2]).sum(axis=1) / areas[hit].sum(axis=1)
        np.add.at(crossings, (np.ceil(z).astype(int), y[hit], x[hit]), signs[hit])
    return np.cumsum(crossings[:-1], axis=0, dtype=np.int8)
