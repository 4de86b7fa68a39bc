"""The provisioning examples, with VMs in the lab and their guests on loopback."""

import json

from guests import SshGuest, WinRmGuest
from harness import EXAMPLES


def test_windows_gets_a_folder_an_agent_and_a_restart(lab, new_stack, cleanup, tmp_path):
    guest = cleanup.enter_context(WinRmGuest(tmp_path / "guest"))
    guest.environment["ProgramData"] = str(guest.root / "data")
    guest.install("msiexec.exe", 'echo "$@" >>"$HOME/installed"')
    # The service runs only after the restart.
    (guest.root / "modules/Services").mkdir()
    (guest.root / "modules/Services/Services.psm1").write_text(
        "function Get-Service {\n"
        "if ([int](Get-Content $env:TEST_GUEST/boot)) { @{Status='Running'} } }"
    )
    stack = new_stack(EXAMPLES / "windows-agent-ts")
    stack.configure(
        {
            "adminPassword": guest.connection()["password"],
            "agentPackage": "agent package.msi",
            "folder": str(guest.home / "set up"),
            "tunnelPort": guest.port,
        }
    )
    assert stack.up().changes == dict.fromkeys(["vm", "files", "agent", "running"], "create")
    assert (guest.root / "data/PuppetLabs/facter/facts.d/facts.yaml").exists()
    assert stack.refresh().changes == stack.up().changes == {}
    installed = "/qn /norestart /i agent package.msi PUPPET_SERVER=puppet\n"
    assert ((guest.home / "installed").read_text(), guest.boots) == (installed, 1)
    stack.destroy()
    assert not (guest.home / "set up").exists()


def test_etcd_starts_only_once_the_vpn_is_up(lab, new_stack, cleanup, tmp_path):
    names = ["node-1", "node-2", "node-3"]
    guests = {name: cleanup.enter_context(SshGuest(tmp_path / name)) for name in names}
    events = tmp_path / "events"
    public_key = (tmp_path / "node-1/id.pub").read_text().strip()
    for name, guest in guests.items():
        guest.authorize(public_key)
        guest.install("cloud-init", "echo status: done")
        guest.install("wg", f"[ $1 = genkey ] || {{ cat >/dev/null; echo key-of-{name}; }}")
        # It only takes notes, so nothing touches this machine.
        guest.install("sudo", f'echo {name} "$@" >>{events}; [ $1 != tee ] || cat >"${{2##*/}}"')
        # A peer answers once its VPN has started.
        guest.install(
            "ping", f'grep -q "node-${{5##*.}} systemctl restart" {events} && echo pong >>{events}'
        )
    stack = new_stack(EXAMPLES / "vpn-cluster-py")
    login = guests["node-1"].connection()
    ports = json.dumps({name: guest.port for name, guest in guests.items()})
    keys = {"publicKey": public_key, "privateKey": login["privateKey"]}
    stack.configure(keys | {"user": login["user"], "tunnelPorts": ports, "stableFor": 1})
    stack.up()

    lines = events.read_text().splitlines()
    installs = [index for index, line in enumerate(lines) if "etcd-server" in line]
    assert len(installs) == 3 and "pong" in lines and "pong" not in lines[installs[0] :]
    settings = (guests["node-1"].home / "wg0.conf").read_text()
    assert f"key-of-node-2\nEndpoint = {stack.outputs()['addresses']['node-2']}:51820" in settings
    assert stack.up().changes == {}
