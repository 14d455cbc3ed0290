"""The virtual bench: a simpy model of the instruments and the tank, served on the wire protocols."""
