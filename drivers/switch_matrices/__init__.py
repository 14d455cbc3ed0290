"""RF switch matrices between a two-port analyser and a ring of antennas."""
