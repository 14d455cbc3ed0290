"""The simulated instrument for each model name of `Equipment`."""

from simulator.bench.instruments import generators, pna, retina, switch_matrix, znb
from simulator.bench.instruments.analyser import SimulatedAnalyser
from simulator.bench.instruments.base import SimulatedEmitter
from simulator.bench.instruments.copper_mountain import SimulatedCopperMountain
from simulator.bench.instruments.librevna import SimulatedLibreVna
from simulator.bench.instruments.synthhd import SimulatedSynthHd

SOURCES: dict[str, type[SimulatedEmitter]] = {
    "mxg": generators.SimulatedMxg,
    "smb": generators.SimulatedSmb,
    "sgs": generators.SimulatedSgs,
    "synthhd": SimulatedSynthHd,
}
ANALYSERS: dict[str, type[SimulatedAnalyser]] = {
    "pna": pna.SimulatedPna,
    "pna-l": pna.SimulatedPnaL,
    "e836x": pna.SimulatedE836x,
    "znb": znb.SimulatedZnb,
    "zva": znb.SimulatedZva,
    "cmt": SimulatedCopperMountain,
    "librevna": SimulatedLibreVna,
}
RETINAS: dict[str, type[retina.SimulatedLatchRetina]] = {
    "standard": retina.SimulatedStandardRetina,
    "basic": retina.SimulatedBasicRetina,
    "latch": retina.SimulatedLatchRetina,
}
SWITCHES: dict[str, type[switch_matrix.SimulatedSwitch]] = {
    "minicircuits": switch_matrix.SimulatedZtvx,
    "scpi": switch_matrix.SimulatedScpiMultiplexer,
    "scpi-matrix": switch_matrix.SimulatedScpiMatrix,
}
