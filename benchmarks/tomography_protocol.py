"""The ring paper's own protocol, and the bundled network's tumour detections on the same anatomies.

    python benchmarks/tomography_protocol.py UWCEM_DIRECTORY

The paper adds tumours of three sizes at nine positions to four anatomies, and trains and tests on those 108
images. Each test image has about twenty near duplicates in training, so the score says little about a new
patient.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np
import torch

from camera_ctrl.evaluation.report import Table
from camera_ctrl.evaluation.ring import tabulate_detections, tabulate_errors
from camera_ctrl.importers.uwcem import read_uwcem
from recon.networks.serialisation import load_network
from recon.networks.weights import choose_weights, read_weights
from recon.ring.born import QP_BIM
from recon.ring.cross_section import PAPER_GRID, CrossSection
from recon.ring.network import NETWORK_NAME, RingNetwork, deserialise_configs
from recon.training.loop import Schedule
from recon.training.ring import fit_examples
from simulator.database.ring import TUMOUR_DIAMETERS_M, RingSample, compute_examples
from simulator.ring.shapes import add_tumours
from ui.cli.terminal import print_table

ANATOMIES = ("class_1_1_3", "class_2_1_3", "class_3_2_3", "class_4_1_3")
TUMOURS = list(itertools.product((0, 0.019, -0.019), (0, 0.019, -0.019), TUMOUR_DIAMETERS_M))


def create_samples(sections: list[CrossSection]) -> list[RingSample]:
    """Return each of `sections` with each of TUMOURS."""
    return [
        RingSample(add_tumours(section, [tumour]), np.random.default_rng(index), [tumour])
        for index, (section, tumour) in enumerate(itertools.product(sections, TUMOURS))
    ]


def score_protocol(sections: dict[str, CrossSection], schedule: Schedule) -> Table:
    """Train the paper's network, on qp-bim alone, with four fifths of the images, and test on the others."""
    samples = create_samples([sections[name] for name in ANATOMIES])
    examples = compute_examples(samples, [QP_BIM])
    is_test = np.random.default_rng(0).permutation(len(samples)) < len(samples) // 5
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "protocol.safetensors"
        fit_examples(examples, is_test, path, schedule, {"commands": []}, input_count=1, augment=False)
        network = load_network(RingNetwork, read_weights(path))
    names = np.repeat(ANATOMIES, len(TUMOURS))[is_test]
    estimates = {
        "memorised healthy slice": np.array(
            [[sections[name].resample(PAPER_GRID).permittivity] for name in names]
        ),
        "qp-bim": examples["feeds"][is_test, 0].astype(float),
        "qp-bim + U-Net": network.predict(torch.from_numpy(examples["feeds"][is_test]), False)[0].numpy(),
    }
    truth = np.array([[sample.section.resample(PAPER_GRID).permittivity] for sample in samples])[is_test]
    return tabulate_errors("The paper's protocol: training and test SHARE anatomies", names, truth, estimates)


def score_detections(sections: dict[str, CrossSection]) -> Table:
    """Score the bundled weights on tumours in the two fatty anatomies, and on every healthy slice."""
    weights = choose_weights([NETWORK_NAME])
    samples = create_samples([sections[name] for name in ANATOMIES[:2]])
    samples += [RingSample(section, np.random.default_rng(0)) for section in sections.values()]
    examples = compute_examples(samples, deserialise_configs(weights.card))
    _, logits = load_network(RingNetwork, weights).predict(torch.from_numpy(examples["feeds"]))
    return tabulate_detections("Tumours in fatty UWCEM slices", examples["tumours"], logits.sigmoid().numpy())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("directory", type=Path)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--only", choices=("protocol", "tumours"))
    arguments = parser.parse_args()
    sections = {path.stem: read_uwcem(path) for path in sorted(arguments.directory.glob("*.mat"))}
    tables = []
    if arguments.only != "tumours":
        tables.append(score_protocol(sections, Schedule(arguments.steps)))
    if arguments.only != "protocol":
        tables.append(score_detections(sections))
    for table in tables:
        print_table(table.header, table.format_cells(), title=table.title)


if __name__ == "__main__":
    main()
