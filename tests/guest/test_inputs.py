"""What is refused before anything connects."""

import pytest

from harness import UNKNOWN, Asset, Failed

SSH = {"host": "127.0.0.1", "password": "secret"}
WINRM = SSH | {"type": "winrm"}
TOOLS = {"type": "tools", "user": "root", "password": "secret"}
FILE = {"connection": SSH, "remotePath": "/file"}


@pytest.mark.parametrize(
    ("token", "inputs", "message"),
    [
        ("Ready", {"connection": SSH | {"host": ""}}, "connection.host is required"),
        ("Ready", {"connection": SSH | {"host": "web:22"}}, "the port goes in `port`"),
        ("Ready", {"connection": SSH | {"hostKey": "SHA256:abc"}}, "must be a public key"),
        ("Ready", {"connection": SSH | {"https": True}}, 'https has no meaning for type "ssh"'),
        ("Ready", {"connection": SSH | {"proxy": {"port": 22}}}, "proxy.host is required"),
        ("Ready", {"connection": WINRM | {"privateKey": "key"}}, "privateKey has no meaning"),
        ("Ready", {"connection": WINRM | {"password": None}}, "password is required"),
        ("Ready", {"connection": WINRM | {"insecure": True}}, "insecure needs https"),
        ("Ready", {"connection": WINRM | {"serverName": "web"}}, "serverName needs https"),
        ("Ready", {"connection": WINRM | {"https": True, "thumbprint": "ab"}}, "40 or 64"),
        ("Command", {"connection": WINRM, "create": "x", "sudo": True}, "sudo has no meaning"),
        ("Copy", FILE | {"content": "", "owner": "a", "connection": WINRM}, "owner has no meaning"),
        ("Copy", FILE | {"content": "", "owner": "--reference=x"}, "user:group"),
        ("Copy", FILE | {"content": "", "owner": "a:b:c"}, "user:group"),
        ("Ready", {"connection": TOOLS}, "virtualMachineId is required"),
        ("Ready", {"connection": TOOLS | {"virtualMachineId": "web"}}, "id of a virtual machine"),
        ("Ready", {"connection": WINRM, "cloudInit": True}, "cloudInit does not work"),
        ("Ready", {"connection": SSH, "stableFor": 600}, "stableFor must be less than timeout"),
        ("Command", {"connection": SSH}, "at least one script"),
        ("Command", {"connection": SSH, "create": "x", "reboot": "yes"}, "must be one of"),
        ("Command", {"connection": SSH, "create": "x", "timeout": 0}, "timeout must be at least"),
        ("Command", {"connection": SSH, "create": "x", "environment": {"a=b": ""}}, "cannot name"),
        ("Copy", FILE, "source is missing"),
        ("Copy", FILE | {"source": "./folder"}, "source must be an asset or an archive"),
        ("Copy", FILE | {"source": Asset(uri="https://example.com", hash="h")}, "remote asset"),
        ("Copy", FILE | {"source": Asset(text="a"), "content": "b"}, "together with source"),
        ("Copy", FILE | {"content": "", "mode": "rw"}, "octal digits"),
        ("Copy", FILE | {"content": "", "mode": 0o644}, "octal digits in quotes"),
        ("Copy", FILE | {"content": "", "mode": "0600", "connection": WINRM}, "no meaning"),
    ],
)
def test_refusals(engine, token, inputs, message):
    with pytest.raises(Failed, match=message):
        engine.resource(token).preview(inputs)


def test_unknowns_are_not_refused(engine):
    with engine.shared():
        for connection in (UNKNOWN, SSH | {"host": UNKNOWN}, TOOLS | {"virtualMachineId": UNKNOWN}):
            inputs = FILE | {"connection": connection, "source": UNKNOWN}
            assert engine.resource("Copy").preview(inputs).op == "create"


def test_import_is_refused(engine):
    with pytest.raises(Failed, match="cannot be imported"):
        engine.import_("Command", "anything")
