"""How each fixture's lab and stack came about, and what its state must still mean.

A scenario runs with the released binary to record its fixture, and with the binary under test to
prepare the lab. So it uses no hidden key, and matches no message while it builds.
"""

from migration.released.scene import SCENARIOS

from . import finished, guests, half_failed, machines, shared_objects

__all__ = ["SCENARIOS", "finished", "guests", "half_failed", "machines", "shared_objects"]
