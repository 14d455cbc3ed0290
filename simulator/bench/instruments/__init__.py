"""Each instrument as its manual describes it, implemented independently of the drivers."""
