"""Names with `%`, `/` and `\\`. Fault case 74."""

import pytest

from drop_in.inputs import clone, image, small, vm
from harness import schema

PLAIN, ESCAPED = r"a/b\c 5%", "a%2fb%5cc 5%25"
both_spellings = pytest.mark.parametrize("name", [PLAIN, ESCAPED], ids=["plain", "escaped"])

# vSphere escapes these names, so both spellings are one name. By the folder that they are made in.
IN_INVENTORY = {
    "ComputeCluster": ("/DC0/host", *small("ComputeCluster")),
    "Datacenter": ("", *small("Datacenter")),
    "DatastoreCluster": ("/DC0/datastore", *small("DatastoreCluster")),
    "DistributedPortGroup": ("/DC0/network", *small("DistributedPortGroup")),
    "DistributedVirtualSwitch": ("/DC0/network", *small("DistributedVirtualSwitch")),
    "NasDatastore": ("/DC0/datastore", *small("NasDatastore", remotePath="/export")),
    "ResourcePool": ("/DC0/host/DC0_C0/Resources", *small("ResourcePool")),
    "VappContainer": ("/DC0/vm", *small("VappContainer")),
    "VirtualMachine": ("/DC0/vm", *vm()),
    "VirtualMachine, cloned": ("/DC0/vm", *clone()),
    "VirtualMachine, from an image": ("/DC0/vm", *image()),
    "VirtualMachine, from a library": ("/DC0/vm", *clone("$item")),
    "VmfsDatastore": ("/DC0/datastore", *small("VmfsDatastore")),
}
# These keep their names as written.
ELSEWHERE = {
    token: small(token)
    for token in """ComputeClusterHostGroup ComputeClusterVmAffinityRule
        ComputeClusterVmAntiAffinityRule ComputeClusterVmDependencyRule ComputeClusterVmGroup
        ComputeClusterVmHostRule ContentLibrary ContentLibraryItem CustomAttribute
        DatastoreClusterVmAntiAffinityRule GuestOsCustomization HostPortGroup HostVirtualSwitch
        NetworkProtocolProfile Role SupervisorV2 Tag TagCategory VmStoragePolicy""".split()  # noqa: SIM905
} | {"Alarm": small("Alarm", description="Busy")}
DNS_LABELS = {"Namespace", "VirtualMachineClass", "Zone"}
ACCOUNTS = {"SsoGroup", "SsoUser"}


def test_every_resource_with_a_name_is_covered():
    resources = schema()["resources"].items()
    named = {token.rpartition(":")[2] for token, it in resources if "name" in it["inputProperties"]}
    assert named - IN_INVENTORY.keys() - ELSEWHERE.keys() == DNS_LABELS | ACCOUNTS


def assert_quiet(site, made, *programs):
    with site.lab.recording() as calls:
        assert made.refresh().op == "same"
        for program in programs:
            assert made.up(program).diff == {}
            assert made.refresh().op == "same"
    assert calls.mutations == []


@both_spellings
@pytest.mark.parametrize(("folder", "token", "template"), IN_INVENTORY.values(), ids=IN_INVENTORY)
def test_both_spellings_are_one_name(site, resource, folder, token, template, name):
    made = resource(token)
    made.up(site.program(template, name), preview=False)
    stored = site.lab.find(f"{folder}/{ESCAPED}")
    assert stored is not None and stored.name == ESCAPED
    assert made.outputs["name"] == name
    assert_quiet(site, made, *(site.program(template, each) for each in (name, PLAIN, ESCAPED)))

    imported = site.engine.import_(token, f"{folder}/{ESCAPED}")
    assert imported.preview().op == "same"
    assert imported.preview(imported.program | {"name": name}).op == "same"

    if token != "Datacenter":  # A new name replaces it.
        assert made.up(site.program(template, f"{name} b"), preview=False).op == "update"
        assert stored.name == f"{ESCAPED} b"


@both_spellings
@pytest.mark.parametrize(("token", "template"), ELSEWHERE.values(), ids=ELSEWHERE)
def test_a_name_outside_the_inventory_round_trips(site, resource, token, template, name):
    if token == "ContentLibraryItem" and name == PLAIN:
        name = "5% a"  # The simulator refuses both slashes there.
    made = resource(token)
    made.up(site.program(template, name), preview=False)
    assert made.outputs["name"] == name
    assert_quiet(site, made, made.program)

    id = f"datacenter-1:{name}" if token == "NetworkProtocolProfile" else made.id
    imported = site.engine.import_(token, id)
    assert imported.preview().op == "same"
    assert imported.preview(imported.program | {"name": name}).op == "same"


@pytest.mark.parametrize("path", [r"a%2fb\c 5%", ESCAPED, "a%2Fb%5Cc 5%"])
def test_a_folder_and_what_is_in_it(site, resource, path):
    """A plain slash in a path starts another folder."""
    folder, machine = resource("Folder"), resource("VirtualMachine")
    program = site.program({"type": "vm", "datacenterId": "$datacenter"})
    folder.up(program | {"path": path})
    machine.up(site.program(vm(folder=path)[1]), preview=False)
    assert site.lab.vm(machine.id).parent.name == ESCAPED
    assert_quiet(site, folder, folder.program, program | {"path": ESCAPED})
    assert_quiet(site, machine, machine.program, machine.program | {"folder": ESCAPED})
    imported = site.engine.import_("Folder", f"/DC0/vm/{path}")
    assert imported.preview().op == imported.preview(program | {"path": path}).op == "same"


@both_spellings
def test_a_snapshot(site, resource, name):
    made = resource("VirtualMachineSnapshot")
    settings = {"description": "Before", "memory": False, "quiesce": False}
    made.up({"virtualMachineUuid": site.ids["podVm0"], "snapshotName": name} | settings)
    assert_quiet(site, made, made.program)
    imported = site.engine.import_("VirtualMachineSnapshot", made.id)
    assert imported.preview().op == "same"
    assert imported.preview(imported.program | {"snapshotName": name}).op == "same"


@both_spellings
def test_files_on_a_datastore_with_such_a_name(site, resource, name):
    """A file's own name is never escaped."""
    datastore, file, disk = (resource(token) for token in ("NasDatastore", "File", "VirtualDisk"))
    datastore.up(site.program(IN_INVENTORY["NasDatastore"][2], PLAIN), preview=False)
    place = {"datacenter": "DC0", "datastore": name}
    file.up(place | {"sourceFile": site.ids["iso"], "destinationFile": "5% a%2fb.iso"})
    disk.up(place | {"vmdkPath": "5% a%2fb.vmdk", "size": 1, "type": "thin"})
    names = {path.partition("] ")[2] for path in site.lab.files()}
    assert {"5% a%2fb.iso", "5% a%2fb.vmdk"} <= names
    for made in (file, disk):
        assert_quiet(site, made, made.program)


def test_case_74_the_bridged_spelling_survives_a_switch(site, resource):
    token, template = small("DistributedPortGroup")
    group = resource(token)
    group.up(site.program(template, "net-10.1.0.0/24"))
    # The bridged provider settles only if the program spells the name as the server does.
    group.drop_private_inputs()
    group.inputs["name"] = group.outputs["name"] = "net-10.1.0.0%2f24"
    assert_quiet(site, group, site.program(template, "net-10.1.0.0%2f24"))
