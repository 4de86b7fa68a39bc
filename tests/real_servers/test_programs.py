"""Programs that people commonly write, from the first `up` to `destroy`, under the real CLI."""

import base64
import json
import re

import pytest

from harness import shared
from harness.images import descriptor, disk, pack
from real_servers.checks import unexpected

PASSWORD = "open-Sesame1"


@pytest.fixture
def whole_life(lab, new_stack):
    """Runs up, refresh, a restart, a preview and destroy. Returns what each boot found."""

    def run(properties, check=lambda: None):
        def program(memory):
            declared = {k: v for k, v in properties.items() if v is not None} | {"memory": memory}
            return {"resources": {"web": {"type": "VirtualMachine", "properties": declared}}}

        files = lab.files()
        stack = new_stack(program(2048))
        runs = [stack.up(), stack.refresh()]
        check()
        runs += [stack.use(program(1024)).up(), stack.preview()]
        check()
        boots = lab.boots("web")
        runs.append(stack.destroy())
        changes = [each.changes.get("web") for each in runs]
        assert changes == ["create", None, "update", None, "delete"]
        assert [unexpected(each.warnings) for each in runs] == [[]] * 5
        assert [boot["memory"] for boot in boots] == [2048, 1024]
        assert lab.files() == files
        return boots

    return run


@pytest.mark.parametrize("source", ["real", "generated"])
def test_ubuntu_cloud_image(clone, whole_life, tmp_path, source):
    content = disk()
    if source == "real":
        text = shared("real/ovf/ubuntu24.10.ovf").read_text()
    else:
        # Unlike Ubuntu, this image marks its password as one, so the server hides it.
        text = descriptor({"disk.vmdk": 0})
        text = text.replace('ovf:key="password"', 'ovf:key="password" ovf:password="true"')
    [name] = re.findall(r'ovf:href="(.+?)"', text)
    text = re.sub(r'ovf:size="\d+"', f'ovf:size="{len(content)}"', text)
    (tmp_path / "ubuntu.ova").write_bytes(pack({"ubuntu.ovf": text.encode(), name: content}))
    program = clone(
        ovfDeploy={"localOvfPath": str(tmp_path / "ubuntu.ova")},
        cdroms=[{"clientDevice": True}],
        vapp={"properties": {"hostname": "web", "password": {"fn::secret": PASSWORD}}},
    )
    boots = whole_life(program | {"clone": None})
    found = [(boot["environmentDisc"], boot["properties"]["password"]) for boot in boots]
    assert found == [(True, PASSWORD)] * 2


def test_ignition_guest(clone, whole_life):
    key = "guestinfo.ignition.config.data"
    config = base64.b64encode(json.dumps({"ignition": {"version": "3.4.0"}}).encode()).decode()
    program = clone("ignition-template", extraConfig={key: config, f"{key}.encoding": "base64"})
    first, _ = whole_life(program)
    assert first["guestinfo"][key] == config


def test_pinned_clone_with_an_attached_disk_on_vsan(lab, clone, whole_life, busy_host, vsan_id):
    data = {"attach": True, "datastoreId": vsan_id, "path": "volumes/pv1.vmdk", "unitNumber": 1}
    disks = [{"label": "os", "size": 20}, {"label": "data"} | data]
    program = clone("vsan-template", hostSystemId=busy_host, datastoreId=vsan_id, disks=disks)

    def check():
        described = lab.describe("web")
        assert (described["host"], len(described["disks"])) == (busy_host, 2)

    whole_life(program, check)
