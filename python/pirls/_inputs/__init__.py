"""From the arguments of a call to all that a fit needs, and what its result must remember."""
