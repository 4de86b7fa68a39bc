"""What the end-to-end tests are written with. docs/testing.md shows it by example."""

from .checkout import EXAMPLES, ROOT, shared
from .engine import Engine
from .events import CommandFailed, Run
from .hosts import Host
from .lab import Lab
from .plugin import Failed
from .resource import Resource, Result
from .schema import schema
from .stack import Stack
from .values import UNKNOWN, Archive, Asset, Secret, Unknown, from_state, plain, walk
from .waiting import wait_until

__all__ = [
    "EXAMPLES",
    "ROOT",
    "UNKNOWN",
    "Archive",
    "Asset",
    "CommandFailed",
    "Engine",
    "Failed",
    "Host",
    "Lab",
    "Resource",
    "Result",
    "Run",
    "Secret",
    "Stack",
    "Unknown",
    "from_state",
    "plain",
    "schema",
    "shared",
    "wait_until",
    "walk",
]
