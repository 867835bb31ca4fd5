"""The labelling loop: unattended, simulated, and as a demonstration."""
