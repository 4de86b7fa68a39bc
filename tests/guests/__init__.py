"""Guests for the tests: real servers on loopback, each in a temporary folder of its own."""

from .machine import Machine
from .sshd import SshGuest, generate_key
from .tools import ToolsGuest
from .winrm import WinRmGuest

__all__ = ["Machine", "SshGuest", "ToolsGuest", "WinRmGuest", "generate_key"]
