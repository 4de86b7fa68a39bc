"""Every input of VirtualMachine takes effect, on creation and as an update."""

import base64

import pytest

from harness import Failed, Secret, plain
from harness.outside import Device, devices

# Each plain setting, a value that is not its default, and where vSphere keeps it.
SETTINGS = {
    "name": ("web 100% <1>", "name", "web 100%25 <1>"),
    "guestId": ("otherGuest64", "guestId"),
    "alternateGuestName": ("Plan 9", "alternateGuestName"),
    "annotation": ("a & b\n<c>", "annotation"),
    "hardwareVersion": (21, "version", "vmx-21"),
    "numCpus": (8, "hardware.numCPU"),
    "numCoresPerSocket": (4, "hardware.numCoresPerSocket"),
    "cpuHotAddEnabled": (True, "cpuHotAddEnabled"),
    "cpuHotRemoveEnabled": (True, "cpuHotRemoveEnabled"),
    "cpuPerformanceCountersEnabled": (True, "vPMCEnabled"),
    "nestedHvEnabled": (True, "nestedHVEnabled"),
    "cpuLimit": (5000, "cpuAllocation.limit"),
    "cpuReservation": (100, "cpuAllocation.reservation"),
    "cpuShareLevel": ("custom", "cpuAllocation.shares.level"),
    "cpuShareCount": (1234, "cpuAllocation.shares.shares"),
    "memory": (3072, "hardware.memoryMB"),
    "memoryHotAddEnabled": (True, "memoryHotAddEnabled"),
    "memoryLimit": (4096, "memoryAllocation.limit"),
    "memoryReservation": (3072, "memoryAllocation.reservation"),
    "memoryReservationLockedToMax": (True, "memoryReservationLockedToMax"),
    "memoryShareLevel": ("custom", "memoryAllocation.shares.level"),
    "memoryShareCount": (4321, "memoryAllocation.shares.shares"),
    "latencySensitivity": ("low", "latencySensitivity.level"),
    "swapPlacementPolicy": ("hostLocal", "swapPlacement"),
    "firmware": ("efi", "firmware"),
    "efiSecureBootEnabled": (True, "bootOptions.efiSecureBootEnabled"),
    "bootDelay": (2000, "bootOptions.bootDelay"),
    "bootRetryEnabled": (True, "bootOptions.bootRetryEnabled"),
    "bootRetryDelay": (7000, "bootOptions.bootRetryDelay"),
    "enableDiskUuid": (True, "flags.diskUuidEnabled"),
    "enableLogging": (True, "flags.enableLogging"),
    "vbsEnabled": (True, "flags.vbsEnabled"),
    "vvtdEnabled": (True, "flags.vvtdEnabled"),
    "syncTimeWithHostPeriodically": (True, "tools.syncTimeWithHost"),
    "toolsUpgradePolicy": ("upgradeAtPowerCycle", "tools.toolsUpgradePolicy"),
    "runToolsScriptsAfterPowerOn": (False, "tools.afterPowerOn"),
    "runToolsScriptsAfterResume": (False, "tools.afterResume"),
    # vSphere never reports it. Case 63's test checks that it is sent.
    "runToolsScriptsBeforeGuestReboot": (True, "tools.beforeGuestReboot", None),
    "runToolsScriptsBeforeGuestShutdown": (False, "tools.beforeGuestShutdown"),
    "runToolsScriptsBeforeGuestStandby": (False, "tools.beforeGuestStandby"),
}


def dig(value, path):
    for step in path.split("."):
        value = getattr(value, step)
    return value


def apply(engine, base, program, how):
    """Brings a VM to `program`. The provider reads back, so every declared value has arrived."""
    vm = engine.create("VirtualMachine", program if how == "create" else base, "vm")
    if how == "update":
        assert vm.up(program).op == "update"
    assert vm.refresh().op == vm.preview().op == "same"
    assert engine.import_("VirtualMachine", vm.id).preview().op == "same"
    return vm


both_ways = pytest.mark.parametrize("how", ["create", "update"])


@both_ways
@pytest.mark.parametrize("source", ["clone", "scratch"])
def test_settings(request, lab, engine, source, how):
    build = request.getfixturevalue(source)
    base = build(hardwareVersion=19)
    vm = apply(engine, base, base | {name: case[0] for name, case in SETTINGS.items()}, how)
    config = lab.vm(vm.id).config
    for name, (value, path, *stored) in SETTINGS.items():
        assert dig(config, path) == (stored[0] if stored else value), name


def test_numa(lab, engine, clone):
    program = clone(hardwareVersion=20, numCpus=8)
    with lab.recording() as calls:
        apply(engine, program, program | {"numCoresPerNumaNode": 4}, "update")
    assert calls.of("ReconfigVM_Task")[-1].xml.findtext("spec/virtualNuma/coresPerNumaNode") == "4"


@both_ways
def test_the_clock_can_be_left_alone(lab, engine, clone, how):
    vm = apply(engine, clone(), clone(syncTimeWithHost=False), how)
    assert lab.vm(vm.id).config.tools.syncTimeWithHostAllowed is False
    vm.up(clone())
    assert lab.vm(vm.id).config.tools.syncTimeWithHostAllowed is True


@both_ways
def test_disks_and_controllers(lab, engine, clone, how):
    io = {"ioLimit": 500, "ioReservation": 10, "ioShareLevel": "custom", "ioShareCount": 77}
    modes = {
        "diskMode": "independent_persistent",
        "diskSharing": "sharingMultiWriter",
        "writeThrough": True,
    }
    disks = [
        {"label": "os", "size": 25} | io,
        {"label": "data", "unitNumber": 1, "datastoreId": "datastore-61"},
        {"label": "shared", "size": 1, "unitNumber": 22, "eagerlyScrub": True} | modes,
        {
            "label": "sata",
            "size": 1,
            "controllerType": "sata",
            "unitNumber": 31,
            "thinProvisioned": False,
        },
        {"label": "nvme", "size": 1, "controllerType": "nvme", "path": "web-1/fast.vmdk"},
        {"label": "ide", "size": 1, "controllerType": "ide", "unitNumber": 1},
    ]
    counts = {
        "scsiControllerCount": 2,
        "sataControllerCount": 2,
        "nvmeControllerCount": 1,
        "ideControllerCount": 1,
    }
    program = clone(disks=disks, scsiType="lsilogic", scsiBusSharing="virtualSharing", **counts)
    vm = apply(engine, clone(), program | {"bootOrder": ["cdrom", "disk:nvme", "ethernet"]}, how)

    addresses = {disk["label"]: disk["deviceAddress"] for disk in vm.outputs["disks"]}
    assert list(map(addresses.get, ("shared", "sata", "nvme", "ide"))) == [
        "scsi:1:8",
        "sata:1:1",
        "nvme:0:0",
        "ide:0:1",
    ]
    live = {disk.key: disk for disk in devices(lab, vm, Device.VirtualDisk)}
    named = {disk["label"]: live[disk["key"]] for disk in vm.outputs["disks"]}
    assert (named["os"].capacityInKB, named["os"].storageIOAllocation.shares.shares) == (
        25 << 20,
        77,
    )
    assert named["data"].backing.fileName.startswith("[LocalDS_1]")
    assert (named["shared"].backing.eagerlyScrub, named["shared"].backing.sharing) == (
        True,
        "sharingMultiWriter",
    )
    assert [c.sharedBus for c in devices(lab, vm, Device.VirtualLsiLogicController)] == [
        "virtualSharing"
    ] * 2
    assert lab.vm(vm.id).config.bootOptions.bootOrder[1].deviceKey == named["nvme"].key

    vm.up(
        clone(disks=disks[:2], scsiControllerCount=1, sataControllerCount=0, nvmeControllerCount=0)
    )
    assert len(devices(lab, vm, Device.VirtualSCSIController)) == 1
    assert not devices(lab, vm, Device.VirtualAHCIController)
    assert not lab.vm(vm.id).config.bootOptions.bootOrder


def test_a_clone_converts_its_disks(lab, engine, clone):
    vm = engine.create(
        "VirtualMachine", clone(disks=[{"label": "os", "thinProvisioned": False}]), "vm"
    )
    assert [disk.backing.thinProvisioned for disk in devices(lab, vm, Device.VirtualDisk)] == [
        False,
        True,
    ]


@both_ways
def test_adapters(lab, engine, clone, how):
    bandwidth = {
        "bandwidthLimit": 100,
        "bandwidthReservation": 5,
        "bandwidthShareLevel": "custom",
        "bandwidthShareCount": 9,
    }
    nics = [
        {
            "networkId": lab.network_id,
            "adapterType": "e1000e",
            "useStaticMac": True,
            "macAddress": "00:50:56:00:AB:cd",
        },
        {"networkId": "dvportgroup-12", "connected": False, "externalPortId": "port-7"} | bandwidth,
        {"networkId": lab.network_id, "adapterType": "sriov", "physicalFunction": "0000:5e:00.0"},
    ]
    vm = apply(
        engine, clone(), clone(networkInterfaces=nics, memoryReservationLockedToMax=True), how
    )
    [static], [sriov] = (
        devices(lab, vm, kind) for kind in (Device.VirtualE1000e, Device.VirtualSriovEthernetCard)
    )
    [distributed] = devices(lab, vm, Device.VirtualVmxnet3)
    assert (static.addressType, static.macAddress.lower()) == ("manual", "00:50:56:00:ab:cd")
    assert (distributed.backing.port.portgroupKey, distributed.externalId) == (
        "dvportgroup-12",
        "port-7",
    )
    assert (
        distributed.connectable.startConnected,
        distributed.resourceAllocation.share.shares,
    ) == (False, 9)
    assert sriov.sriovBacking.physicalFunctionBacking.id == "0000:5e:00.0"


def test_a_new_clone_gets_exactly_the_declared_adapters(lab, engine, clone):
    vm = engine.create("VirtualMachine", clone(networkInterfaces=[]), "none")
    assert lab.describe(vm.id)["nics"] in ([], None)
    vm = engine.create("VirtualMachine", clone(name="web-2", networkInterfaces=None), "inherited")
    assert len(lab.describe(vm.id)["nics"]) == 1


@both_ways
def test_other_devices(lab, engine, clone, how, tmp_path):
    (tmp_path / "a.iso").write_bytes(b"iso")
    iso = {
        "datacenter": "DC0",
        "datastore": "LocalDS_1",
        "sourceFile": str(tmp_path / "a.iso"),
        "destinationFile": "a.iso",
    }
    engine.create("File", iso, "iso")
    ports = [
        {
            "type": "network",
            "target": "telnet://:7000",
            "direction": "client",
            "proxyUri": "telnet://vspc:13370",
        },
        {"type": "file", "target": "[LocalDS_0] web-1/console.log"},
    ]
    program = clone(
        cdroms=[{"datastoreId": "datastore-61", "path": "a.iso"}, {"clientDevice": True}],
        serialPorts=ports,
        usbControllers=["usb3", "usb2"],
        pciDeviceIds=["0000:3b:00.0"],
        memoryReservationLockedToMax=True,
        firmware="efi",
        vtpm={"version": "2.0"},
        videoCard={
            "numDisplays": 2,
            "totalVideoMemory": 16,
            "graphics3ds": [{"memory": 512, "renderer": "software"}],
        },
    )
    vm = apply(engine, clone(), program, how)
    assert devices(lab, vm, Device.VirtualCdrom)[0].backing.fileName == "[LocalDS_1] a.iso"
    assert devices(lab, vm, Device.VirtualSerialPort)[0].backing.proxyURI == "telnet://vspc:13370"
    assert devices(lab, vm, Device.VirtualVideoCard)[0].graphicsMemorySizeInKB == 512 << 10
    for kind in (Device.VirtualPCIPassthrough, Device.VirtualTPM, Device.VirtualUSBXHCIController):
        assert len(devices(lab, vm, kind)) == 1

    ejected = vm.up(program | {"cdroms": [{"clientDevice": True}] * 2})
    assert ejected.preview.warnings == [] and vm.outputs["cdroms"][0]["path"] == ""
    vm.up(
        program
        | {
            "cdroms": [],
            "serialPorts": ports[:1],
            "usbControllers": [],
            "pciDeviceIds": [],
            "vtpm": None,
        }
    )
    remaining = (
        Device.VirtualCdrom,
        Device.VirtualSerialPort,
        Device.VirtualPCIPassthrough,
        Device.VirtualTPM,
    )
    assert [len(devices(lab, vm, kind)) for kind in remaining] == [0, 1, 0, 1]


def test_a_drive_with_neither_image_nor_client_is_refused_at_preview(engine, clone):
    neither = {"clientDevice": False}
    refusal = r"cdroms\[1\].path is required when clientDevice is false"
    loaded = {"path": "a.iso"}
    vm = engine.resource("VirtualMachine", "web")
    with pytest.raises(Failed, match=refusal):
        vm.preview(clone(cdroms=[loaded, neither]))
    vm.up(clone(cdroms=[loaded, {"clientDevice": True}]))
    with pytest.raises(Failed, match=refusal):
        vm.preview(clone(cdroms=[loaded, neither]))
    assert vm.preview(clone(cdroms=[loaded | neither, {"clientDevice": True}])).op == "same"


@both_ways
def test_guest_data(lab, engine, clone, how):
    base = clone(clone={"templateUuid": lab.find("DC0/vm/vapp-template").config.uuid}, disks=None)
    data = {
        "extraConfig": {"guestinfo.token": Secret("hunter2-token"), "tools.flag": "true"},
        "cloudInit": {"userData": "#cloud-config\nhostname: wéb\n", "metaData": "instance-id: 1"},
        "vapp": {"properties": {"hostname": "web"}},
    }
    vm = apply(engine, base, base | data, how)
    stored = lab.describe(vm.id)["extraConfig"]
    assert base64.b64decode(stored["guestinfo.userdata"]).decode() == data["cloudInit"]["userData"]
    assert (stored["guestinfo.metadata.encoding"], stored["guestinfo.token"]) == (
        "base64",
        "hunter2-token",
    )
    assert {p.id: p.value for p in lab.vm(vm.id).config.vAppConfig.property}["hostname"] == "web"
    for side in (vm.state.inputs, vm.state.outputs):
        assert isinstance(side["cloudInit"]["userData"], Secret)
        assert isinstance(side["extraConfig"]["guestinfo.token"], Secret)
        assert plain(side["extraConfig"]).keys() == data["extraConfig"].keys()

    result = vm.up(base | data | {"cloudInit": None})
    assert "reads it only when it boots" in result.preview.warnings[0]
    assert "guestinfo.userdata" not in lab.describe(vm.id)["extraConfig"]
    with pytest.raises(Failed, match="build is not a property.*hostname"):
        vm.up(base | {"vapp": {"properties": {"build": "2"}}})


@both_ways
def test_placement_policy_and_evc(lab, engine, scratch, how):
    policy = engine.invoke("getPolicy", {"name": "vSAN Default Storage Policy"})["id"]
    pod = lab.find("DC0/datastore/DC0_POD0")._moId

    program = scratch(
        resourcePoolId="resgroup-27",
        hostSystemId="host-37",
        datacenterId=lab.datacenter_id,
        datastoreId=None,
        datastoreClusterId=pod,
        folder="Templates",
        storagePolicyId=policy,
        evcMode="intel-haswell",
        disks=[{"label": "os", "size": 2, "storagePolicyId": policy}],
    )
    vm = apply(engine, scratch(resourcePoolId="resgroup-23"), program, how)
    live = lab.vm(vm.id)
    assert (live.resourcePool._moId, live.runtime.host._moId, live.parent.name) == (
        "resgroup-27",
        "host-37",
        "Templates",
    )
    assert [datastore.parent._moId for datastore in live.datastore] == [pod]
    assert live.runtime.featureMask
    assert vm.outputs["storagePolicyId"] == vm.outputs["disks"][0]["storagePolicyId"] == policy


def test_a_directory_for_a_vm_built_from_nothing(engine, scratch):
    vm = engine.create("VirtualMachine", scratch(datastorePath="teams/db"), "vm")
    assert vm.outputs["vmxPath"] == "teams/db/db-1/db-1.vmx"


def test_a_linked_clone_shares_its_disk_and_cannot_grow_it(lab, engine, clone):
    source = {"templateUuid": lab.find("DC0/vm/linked-source").config.uuid, "linkedClone": True}
    with pytest.raises(Failed, match="cannot grow in a linked clone"):
        engine.resource("VirtualMachine", "big").preview(
            clone(clone=source, disks=[{"label": "os", "size": 900}])
        )
    before = lab.files()
    vm = engine.create("VirtualMachine", clone(clone=source, disks=[{"label": "os"}]), "vm")
    assert "linked-source" in devices(lab, vm, Device.VirtualDisk)[0].backing.parent.fileName
    vm.destroy()
    assert lab.files() == before


def test_a_sources_value_gives_way_to_a_declared_one(lab, engine, clone):
    source = engine.create(
        "VirtualMachine", clone(numCpus=4, numCoresPerSocket=4, memoryReservation=2048), "a"
    )
    vm = engine.create(
        "VirtualMachine",
        clone(name="b", clone={"templateUuid": source.id}, numCpus=2, memory=1024),
        "b",
    )
    assert (vm.outputs["numCoresPerSocket"], vm.outputs["memoryReservation"]) == (1, 0)


def test_a_guest_that_cannot_shut_down_is_stopped_only_with_force(lab, engine, clone):
    lab.guest(story="no-tools")
    vm = engine.create("VirtualMachine", clone(waitForGuestNetTimeout=0), "vm")
    with pytest.raises(Failed, match="forcePowerOff is not true.*Tools is not running"):
        vm.up(vm.program | {"memory": 1024, "forcePowerOff": False})
    assert lab.describe(vm.id)["powerOffs"] == 0
    vm.up(vm.program | {"memory": 1024, "forcePowerOff": True})
    assert lab.describe(vm.id)["powerOffs"] == 1
