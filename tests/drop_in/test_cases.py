"""Fault cases 72 to 83. Case 74 is in test_names.py, and case 82 among the rows of inputs.py."""

import json

import pytest
from pyVmomi import vim

from drop_in.inputs import clone, image, linux, small, vm, windows
from drop_in.sources import disk, make_source
from harness import Failed
from harness.images import disk as disk_file
from harness.images import image_files, pack
from harness.outside import Device, boots, devices


@pytest.fixture
def create(site, resource):
    """Creates from a token and a template, and gives the resource and its warnings."""

    def make(token, template):
        made = resource(token)
        return made, "\n".join(made.up(site.program(template)).warnings)

    return make


def assert_settled(site, made):
    with site.lab.recording() as calls:
        assert made.refresh().op == made.up().op == "same"
    assert calls.mutations == []


def disks(site, made):
    return [
        (d.unitNumber, d.capacityInKB >> 20) for d in devices(site.lab, made, Device.VirtualDisk)
    ]


def test_case_72_an_images_lookup_feeds_a_vm(site, create):
    place = {"name": "a", "hostSystemId": "host-37", "resourcePoolId": "$pool"}
    arguments = site.program(place | {"datastoreId": "$datastore", "localOvfPath": "$image"})
    found = site.engine.invoke("getOvfVmTemplate", arguments)
    assert found["numCoresPerSocket"] == 0
    fed = ("numCpus", "numCoresPerSocket", "memory", "guestId", "firmware", "scsiType")
    made, warnings = create(*image(**{name: found[name] for name in fed}))
    assert warnings == ""
    assert_settled(site, made)


def test_case_72_a_lookups_empty_storage_policy_leaves_the_vms_alone(site, create):
    made, _ = create(*vm())
    policy = vim.vm.DefinedProfileSpec(profileId=site.ids["policy"])
    site.lab.reconfigure(made.id, vmProfile=[policy])
    with site.lab.recording() as calls:
        made.up(made.program | {"storagePolicyId": ""})
        made.refresh()
        made.up()
    assert calls.mutations == []


@pytest.mark.parametrize("version", ["7", "8"])
def test_case_72_no_cores_per_socket_is_the_servers_choice(start_lab, new_engine, version):
    lab = start_lab("-vsphere", version)
    program = {"resourcePoolId": lab.pool_id, "clone": {"templateUuid": lab.template_uuid}}
    made = new_engine(lab).create("VirtualMachine", program | {"numCoresPerSocket": 0})
    assert made.refresh().op == made.up().op == "same"
    assert boots(lab, made) == 1


@pytest.mark.parametrize("source", ["image", "library item", "template"])
@pytest.mark.parametrize("first", ["", "web"], ids=["created so", "emptied"])
def test_case_73_an_empty_vapp_property_matches_an_empty_value(site, create, source, first):
    drive = {"cdroms": [{"clientDevice": True}], "vapp": {"properties": {"hostname": first}}}
    if source == "template":
        deployed, _ = create(*image(powerState="off"))
    made, _ = create(
        *image(**drive)
        if source == "image"
        else clone("$item" if source == "library item" else deployed.id, **drive)
    )
    made.up(made.program | {"vapp": {"properties": {"hostname": ""}}})
    stored = {each.id: each for each in site.lab.vm(made.id).config.vAppConfig.property}
    assert (stored["hostname"].value or "", stored["hostname"].defaultValue) == ("", "guest")
    assert_settled(site, made)


def test_case_73_an_empty_extra_config_value_matches_an_absent_key(site, create):
    made, _ = create(*vm(extraConfig={"guestinfo.role": ""}))
    assert_settled(site, made)


@pytest.mark.parametrize("source", ["image", "library item"])
@pytest.mark.parametrize("setting", ["ovfMapping", "ovfNetworkMap"])
def test_case_75_an_unknown_network_is_mapped_by_position(site, create, source, setting):
    def program(network):
        options, adapters = {"ovfNetworkMap": {network: "dvportgroup-12"}}, None
        if setting == "ovfMapping":
            options, adapters = {}, [{"networkId": "dvportgroup-12", "ovfMapping": network}]
        if source == "image":
            return image(options, networkInterfaces=adapters, name="mapped")
        return clone("$item", options, networkInterfaces=adapters, name="mapped")

    made, warnings = create(*program("Ethernet 1"))
    assert "Ethernet 1" in warnings and "VM Network" in warnings
    assert [nic["network"] for nic in site.lab.describe(made.id)["nics"]] == ["DC0_DVPG0"]
    assert_settled(site, made)

    with site.lab.recording() as calls:
        assert made.up(site.program(program("VM Network")[1])).op != "replace"
    assert calls.mutations == []


@pytest.mark.parametrize("source", ["image", "library item"])
def test_case_75_correcting_a_mapping_replaces_nothing(site, create, source):
    """The bridged provider leaves such a state, since it never looks at the name."""
    adapters = [{"networkId": "$network", "ovfMapping": "VM Network"}]
    made, _ = create(
        *image(networkInterfaces=adapters)
        if source == "image"
        else clone("$item", networkInterfaces=adapters)
    )
    made.drop_private_inputs()
    for side in (made.inputs, made.outputs):
        side["networkInterfaces"][0]["ovfMapping"] = "Ethernet 1"
    with site.lab.recording() as calls:
        assert made.up().op != "replace"
    assert calls.mutations == []


def entries(*units):
    return [{"label": f"disk{n}", "size": 10 + n, "unitNumber": at} for n, at in enumerate(units)]


@pytest.mark.parametrize(
    ("source", "declared"),
    [((0, 2), (0, 1)), ((1, 4), (0, 2)), ((0, 1), (0, 3)), ((0, 2), (0, 1, 3))],
    ids=str,
)
def test_case_76_leftover_entries_pair_with_leftover_disks(site, create, source, declared):
    own = [disk(unit, 10 + n) for n, unit in enumerate(source)]
    uuid = make_source(site.lab, site.unused_name(), {("pvscsi", 0): own}).config.uuid
    with site.lab.recording() as calls:
        made, _ = create(*clone(uuid, disks=entries(*declared)))
    assert sorted(disks(site, made)) == [(unit, 10 + n) for n, unit in enumerate(declared)]
    edits = calls.of("ReconfigVM_Task")
    operations = [op.text for call in edits for op in call.xml.iter("fileOperation")]
    assert operations == ["create"] * (len(declared) - len(source))
    assert_settled(site, made)


def test_case_76_in_an_image(site, create, tmp_path):
    files = image_files(disk_file(), disk_file(seed=1))
    del files["cloud.mf"]
    files["cloud.ovf"] = files["cloud.ovf"].replace(b"OnParent>1<", b"OnParent>2<")
    (tmp_path / "gapped.ova").write_bytes(pack(files))
    made, _ = create(*image({"localOvfPath": str(tmp_path / "gapped.ova")}, disks=entries(0, 1)))
    assert sorted(disks(site, made)) == [(0, 10), (1, 11)]
    assert_settled(site, made)


@pytest.mark.parametrize("bus", ["nvme", "sata", "ide"])
@pytest.mark.parametrize("scsi", [{("pvscsi", 0): []}, {}], ids=["idle SCSI", "no SCSI"])
def test_case_77_a_plain_entry_for_a_disk_on_another_bus(site, create, bus, scsi):
    uuid = make_source(site.lab, site.unused_name(), {(bus, 0): [disk(1, 10)]} | scsi).config.uuid
    made, warnings = create(*clone(uuid, disks=[{"label": "disk0", "size": 10}]))
    assert len(disks(site, made)) == 1 or "controllerType" in warnings
    assert_settled(site, made)


@pytest.mark.parametrize("how", ["clone", "scratch", "update"])
def test_case_78_a_path_without_attach_leaves_that_file_alone(site, create, how):
    place = {"datacenter": "DC0", "datastore": "LocalDS_0", "type": "thin"}
    other, _ = create("VirtualDisk", place | {"vmdkPath": "$name.vmdk", "size": 1})
    path = other.program["vmdkPath"]
    both = [*entries(0), {"label": "data", "size": 2, "unitNumber": 1, "path": path}]
    if how == "update":
        made, _ = create(*vm(disks=both[:1]))
        warnings = "\n".join(made.up(made.program | {"disks": both}).warnings)
    else:
        made, warnings = create(*(clone if how == "clone" else vm)(disks=both))
    assert "attach" in warnings
    assert disks(site, made) == [(0, 10), (1, 2)]
    assert_settled(site, made)
    made.destroy()
    assert other.refresh().op == "same"


def test_case_79_a_long_computer_name_is_cut(site, create):
    made, warnings = create(*windows(computerName="build-agent-eu-001"))
    assert "computerName" in warnings and "build-agent-eu-" in warnings
    assert site.lab.vm(made.id).guest.hostName == "build-agent-eu-"
    assert_settled(site, made)


@pytest.mark.parametrize("how", ["clone", "scratch", "added", "ejected"])
def test_case_80_a_client_drive_is_connected_at_boot(site, create, how):
    client = {"cdroms": [{"clientDevice": True}]}
    first = {"added": {}, "ejected": {"cdroms": [{"datastoreId": "$datastore", "path": "a.iso"}]}}
    made, _ = create(*(clone if how == "clone" else vm)(**first.get(how, client)))
    made.up(made.program | client)
    [drive] = devices(site.lab, made, Device.VirtualCdrom)
    assert isinstance(drive.backing, Device.VirtualCdrom.RemoteAtapiBackingInfo)
    assert (drive.connectable.startConnected, drive.connectable.allowGuestControl) == (True, True)
    assert_settled(site, made)


SECURITY = {
    "allowPromiscuous": "allowPromiscuous",
    "allowForgedTransmits": "forgedTransmits",
    "allowMacChanges": "macChanges",
}


@pytest.mark.parametrize("declared", [None, *SECURITY])
def test_case_81_a_new_port_group_allows_only_what_it_declares(site, create, declared):
    switch, _ = create(*small("HostVirtualSwitch", **dict.fromkeys(SECURITY, True)))
    wishes = {"virtualSwitchName": switch.program["name"]} | ({declared: True} if declared else {})
    group, _ = create(*small("HostPortGroup", **wishes))

    def allowed():
        groups = site.lab.object("HostSystem", "host-37").configManager.networkSystem.networkInfo
        [live] = (it for it in groups.portgroup if it.spec.name == group.program["name"])
        security = live.computedPolicy.security
        return [name for name, field in SECURITY.items() if getattr(security, field)]

    assert allowed() == ([declared] if declared else [])
    assert_settled(site, group)
    group.up(group.program | dict.fromkeys(SECURITY))
    assert allowed() == []


def test_case_82_a_static_mac_that_is_empty_is_generated_once(site, create):
    adapter = {"networkId": "$network", "useStaticMac": True, "macAddress": ""}
    made, _ = create(*clone(networkInterfaces=[adapter]))
    [card] = devices(site.lab, made, Device.VirtualEthernetCard)
    assert card.macAddress == made.outputs["networkInterfaces"][0]["macAddress"] != ""
    assert_settled(site, made)


def test_case_82_a_dns_server_is_sent_without_its_spaces(site, create):
    with site.lab.recording() as calls:
        create(*linux(dnsServerLists=["192.0.2.53", " 192.0.2.54", ""]))
    sent = calls.of("CustomizeVM_Task")[0].xml.iterfind("spec/globalIPSettings/dnsServerList")
    assert [server.text for server in sent] == ["192.0.2.53", "192.0.2.54"]


IN_CLUSTER = {"compute_cluster_path": "/DC0/host/DC0_C0"}
ABSENT = [
    ("ComputeCluster", "/DC0/host/absent"),
    ("ComputeClusterVmGroup", json.dumps(IN_CLUSTER | {"name": "absent"})),
    ("ComputeClusterVmGroup", json.dumps({"compute_cluster_path": "/DC0/host/no", "name": "a"})),
    ("ConfigurationProfile", "/DC0/host/absent"),
    ("CustomAttribute", "absent"),
    ("Datacenter", "/absent"),
    ("DatastoreCluster", "/DC0/datastore/absent"),
    ("DistributedPortGroup", "/DC0/network/absent"),
    ("DistributedVirtualSwitch", "/DC0/network/absent"),
    ("DrsVmOverride", json.dumps(IN_CLUSTER | {"virtual_machine_path": "/DC0/vm/absent"})),
    ("EntityPermissions", "/DC0/vm/absent"),
    ("Folder", "/DC0/vm/absent"),
    ("Folder", "/absent/vm/absent"),
    ("Host", "/DC0/host/DC0_C0/absent"),
    ("NasDatastore", "/DC0/datastore/absent"),
    ("NetworkProtocolProfile", "datacenter-1:absent"),
    ("ResourcePool", "/DC0/host/DC0_C0/Resources/absent"),
    ("Role", "absent"),
    ("SupervisorV2", "absent"),
    ("Tag", json.dumps({"category_name": "tier", "tag_name": "absent"})),
    ("TagCategory", "absent"),
    ("VappContainer", "/DC0/vm/absent"),
    ("VirtualDisk", "/DC0/[LocalDS_0] absent.vmdk"),
    ("VirtualMachine", "/DC0/vm/absent"),
    ("VirtualMachine", "vm-99999"),
    ("VmStoragePolicy", "absent"),
    ("VmfsDatastore", "/DC0/datastore/absent"),
]
EMPTY_REPLY = "^resource '.*' does not exist$"


@pytest.mark.parametrize(("token", "id"), ABSENT)
def test_case_83_reading_what_is_absent_gives_an_empty_reply(site, token, id):
    for read in (site.engine.get, site.engine.import_):
        with pytest.raises(Failed, match=EMPTY_REPLY):
            read(token, id)


def test_case_83_a_failed_search_is_no_absence(lab, engine):
    lab.fault("fault", method="FindByInventoryPath", fault="NoPermission", count=-1)
    with pytest.raises(Failed, match="lacks the privilege"):
        engine.get("Folder", "/DC0/vm/absent")
