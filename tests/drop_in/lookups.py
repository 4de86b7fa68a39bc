"""The questions that both providers are asked, and the inventory that they are about.

To record the bridged provider's answers: `python -m drop_in.lookups FOLDER_OF_ITS_BINARY`.
"""

import hashlib
import json
import re
import ssl
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from pyVmomi import vim

from drop_in.bridged import bridged_engine
from drop_in.sources import adapter, disk, make_source
from harness import Engine, Lab, plain
from harness.images import descriptor
from harness.outside import Device
from harness.values import rewrite
from never_twice.other_cases import UPDATES
from never_twice.steps import filled

RECORDING = Path(__file__).with_name("bridged_answers.json")
SERVERS = {"vcenter8": (), "vcenter7": ("-vsphere", "7"), "esxi": ("-esxi",)}

DC = {"datacenterId": "$datacenter"}
HOST = {"hostId": "host-37"}
CLUSTER = {"computeClusterId": "domain-c28"}
ALL_CONTROLLERS = {f"{bus}ControllerScanCount": 2 for bus in ("scsi", "sata", "nvme", "ide")}
PLACE = {"name": "probe", "hostSystemId": "host-37", "resourcePoolId": "resgroup-27"}
DEPLOYABLE = PLACE | {"datastoreId": "datastore-59"}
ALARM = {"entityId": "$datacenter", "entityType": "Datacenter"}

# By server, function and a name for the question. `$word` is an id that `build` gives.
QUESTIONS = {
    "vcenter8": {
        "getAlarm": {
            "metric": ALARM | {"name": "busy"},
            "event": ALARM | {"name": "stopped"},
            "results as arguments": ALARM | {"name": "busy", "snmpActions": []},
        },
        "getComputeCluster": {"name": DC | {"name": "DC0_C0"}},
        "getComputeClusterHostGroup": {"name": CLUSTER | {"name": "rack"}},
        "getConfigurationProfile": {"cluster": {"clusterId": "$imaged"}},
        "getContentLibrary": {"name": {"name": "images"}},
        "getContentLibraryItem": {
            "iso": {"name": "seed", "libraryId": "$library", "type": "iso"},
            "wrong type": {"name": "seed", "libraryId": "$library", "type": "ovf"},
        },
        "getCustomAttribute": {"typed": {"name": "owner"}, "global": {"name": "site"}},
        "getDatacenter": {"name": {"name": "DC0"}, "default": {}},
        "getDatastore": {
            "name": DC | {"name": "LocalDS_0"},
            "in a cluster": DC | {"name": "PodDS_0"},
            "results as arguments": DC | {"name": "LocalDS_0", "stats": {"mine": "1"}},
        },
        "getDatastoreCluster": {"name": DC | {"name": "DC0_POD0"}},
        "getDatastoreStats": {"all": DC},
        "getDistributedVirtualSwitch": {"name": DC | {"name": "core"}},
        "getDynamic": {
            "tag": {"filters": ["$tag"], "type": "VirtualMachine", "nameRegex": "^many"},
            "escaped": {"filters": ["$tag"], "nameRegex": "a%2fb"},
        },
        "getFolder": {
            "whole": {"path": "/DC0/vm/Templates"},
            "relative": {"path": "DC0/vm/Templates/"},
            "bare": {"path": "Templates"},
            "root": {"path": "/"},
        },
        "getGuestOsCustomization": {"linux": {"name": "linux"}, "windows": {"name": "windows"}},
        "getHost": {"member": DC | {"name": "DC0_C0_H0"}, "alone": DC | {"name": "DC0_H0"}},
        "getHostBaseImages": {"all": {}},
        "getHostPciDevice": {
            "first": HOST,
            "name": HOST | {"nameRegex": "PVSCSI"},
            "vendor": HOST | {"vendorId": "15AD", "classId": "0300"},
            "signed vendor": HOST | {"vendorId": "-7f7a"},
            "none": HOST | {"nameRegex": "absent"},
        },
        "getHostThumbprint": {"lab": {"address": "127.0.0.1", "port": "$port", "insecure": True}},
        "getHostVgpuProfile": {"all": HOST, "none": HOST | {"nameRegex": "absent"}},
        "getLicense": {"key": {"licenseKey": "AAAAA-BBBBB-CCCCC-DDDDD-EEEEE"}},
        "getNamespace": {"name": {"name": "team"}},
        "getNetwork": {
            "standard": DC | {"name": "VM Network"},
            "distributed": DC | {"name": "DC0_DVPG0"},
            "escaped": DC | {"name": "v10 10.0.0.0%2f24"},
            "filter": DC | {"name": "shared-name", "filters": [{"networkType": "Network"}]},
            "switch": DC | {"name": "shared-name", "distributedVirtualSwitchUuid": "$switch"},
            "switch and filter": DC
            | {
                "name": "shared-name",
                "distributedVirtualSwitchUuid": "$switch",
                "filters": [{"networkType": "Network"}],
            },
            "project alone": DC | {"name": "VM Network", "vpcProjectId": "default"},
        },
        "getOvfVmTemplate": {
            "plain": DEPLOYABLE | {"localOvfPath": "$plainImage"},
            "rich": DEPLOYABLE | {"localOvfPath": "$richImage", "diskProvisioning": "thin"},
            "unknown network": DEPLOYABLE
            | {"localOvfPath": "$plainImage", "ovfNetworkMap": {"LAN": "network-6"}},
        },
        "getPolicy": {"name": {"name": "vSAN Default Storage Policy"}},
        "getResourcePool": {
            "path": DC | {"name": "DC0_C0/Resources"},
            "bare": DC | {"name": "gold"},
            "child": {"name": "gold", "parentResourcePoolId": "resgroup-27"},
        },
        "getRole": {
            "system": {"label": "Read-only"},
            "custom": {"label": "browser"},
            "results as arguments": {"label": "browser", "name": "other", "description": "x"},
        },
        "getTag": {
            "name": {"name": "fast", "categoryId": "$category"},
            "id": {"id": "$tag"},
        },
        "getTagCategory": {"name": {"name": "tier"}, "id": {"id": "$category"}},
        "getVappContainer": {"name": DC | {"name": "shop"}},
        "getVirtualMachine": {
            "many": DC | {"name": "many"},
            "many, all controllers": DC | {"name": "many"} | ALL_CONTROLLERS,
            "many, no controllers": DC | {"name": "many"} | dict.fromkeys(ALL_CONTROLLERS, 0),
            "many, by uuid": {"uuid": "$manyUuid"},
            "many, by moid": {"moid": "$manyMoid"},
            "one controller of four": DC | {"name": "gapped", "scsiControllerScanCount": 4},
            "tuned": DC | {"name": "tuned"},
            "nvme": DC | {"name": "nvme"},
            "buslogic": DC | {"name": "buslogic"},
            "escaped": DC | {"name": "a%2fb"},
            "escaped, by uuid": {"uuid": "$slashUuid"},
            "path": DC | {"name": "Templates/filed"},
            "folder": DC | {"name": "filed", "folder": "/DC0/vm/Templates/"},
            "vapp": DC | {"name": "appliance"},
            "running": DC | {"name": "DC0_H0_VM0"},
            "results as arguments": DC | {"name": "gapped", "memory": 64, "guestId": "other"},
        },
        "getVmfsDisks": {"filter": {"hostSystemId": "host-37", "filter": "lun", "rescan": True}},
        "getZone": {"name": {"name": "hall"}},
    },
    "vcenter7": {"getVirtualMachine": {"gapped": DC | {"name": "gapped"}}},
    "esxi": {
        "getDatacenter": {"any name": {"name": "other"}},
        "getDatastore": {"name": DC | {"name": "LocalDS_0"}},
        "getHost": {"default": DC},
        "getNetwork": {"standard": DC | {"name": "VM Network"}},
        "getResourcePool": {"any name": DC | {"name": "other"}},
    },
}


def _machines(lab, policy):
    pvscsi = ("pvscsi", 0)
    port = vim.dvs.PortConnection(
        switchUuid=lab.find("DC0/network/DVS0").uuid, portgroupKey="dvportgroup-12"
    )
    function = Device.VirtualPCIPassthrough.DeviceBackingInfo(
        id="0000:5e:00.0", deviceName="", deviceId="0", systemId="BYPASS", vendorId=0
    )
    many = make_source(
        lab,
        "many",
        {
            pvscsi: [disk(0, 1), disk(2, 2.5, thin=False), disk(8, 3, thin=False, eager=True)],
            ("lsilogic-sas", 1): [disk(0, 4), disk(9, 5)],
            ("sata", 0): [disk(4, 6)],
            ("sata", 1): [disk(1, 7)],
            ("nvme", 0): [disk(3, 8)],
            ("nvme", 1): [disk(2, 9)],
            ("ide", 0): [disk(1, 10)],
        },
        [
            adapter(Device.VirtualE1000, unitNumber=9),
            adapter(addressType="manual", macAddress="00:50:56:00:00:01", unitNumber=7),
            adapter(
                Device.VirtualE1000e,
                backing=Device.VirtualEthernetCard.DistributedVirtualPortBackingInfo(port=port),
                unitNumber=8,
                externalId="port-7",
            ),
            adapter(
                Device.VirtualSriovEthernetCard,
                sriovBacking=Device.VirtualSriovEthernetCard.SriovBackingInfo(
                    physicalFunctionBacking=function
                ),
            ),
            Device.VirtualTPM(),
        ],
        firmware="efi",
        vmProfile=[vim.vm.DefinedProfileSpec(profileId=policy)],
        annotation="Ten disks",
        numCPUs=4,
        numCoresPerSocket=2,
        cpuHotAddEnabled=True,
        nestedHVEnabled=True,
        memoryReservationLockedToMax=True,
        extraConfig=[vim.option.OptionValue(key="guestinfo.role", value="db")],
    )
    settable = vim.vApp.PropertyInfo(
        key=1, id="hostname", type="string", userConfigurable=True, defaultValue="a", value="b"
    )
    vapp = vim.vApp.VmConfigSpec(
        property=[vim.vApp.PropertySpec(operation="add", info=settable)],
        ovfEnvironmentTransport=["iso"],
    )
    return {
        "many": many,
        "nvme": make_source(lab, "nvme", {("nvme", 0): [disk(0, 4)]}),
        "buslogic": make_source(
            lab, "buslogic", {("buslogic", 0): []}, [adapter(Device.VirtualPCNet32)]
        ),
        "tuned": make_source(
            lab,
            "tuned",
            {pvscsi: []},
            version="vmx-21",
            numCPUs=4,
            numCoresPerSocket=0,
            cpuAllocation=vim.ResourceAllocationInfo(
                limit=900, shares=vim.SharesInfo(shares=7, level="custom")
            ),
            bootOptions=vim.vm.BootOptions(bootDelay=2000, bootRetryEnabled=True),
            tools=vim.vm.ToolsConfigInfo(syncTimeWithHost=True, beforeGuestReboot=True),
            flags=vim.vm.FlagInfo(diskUuidEnabled=True),
            latencySensitivity=vim.LatencySensitivity(level="low"),
            swapPlacement="hostLocal",
        ),
        "slash": make_source(lab, "a%2fb", {pvscsi: []}),
        "filed": make_source(lab, "filed", {pvscsi: []}, folder="vm/Templates"),
        "appliance": make_source(lab, "appliance", {pvscsi: []}, vAppConfig=vapp),
        "running": lab.find("DC0/vm/DC0_H0_VM0"),
    }


def _images(folder):
    text = descriptor({"disk.vmdk": 2048})
    sata = "<Item><rasd:Address>0</rasd:Address><rasd:ElementName>sata</rasd:ElementName>"
    sata += "<rasd:InstanceID>30</rasd:InstanceID><rasd:ResourceSubType>vmware.sata.ahci"
    sata += "</rasd:ResourceSubType><rasd:ResourceType>20</rasd:ResourceType></Item>"
    settings = {"firmware": "efi", "cpuHotAddEnabled": "true", "vPMCEnabled": "true"}
    extras = "".join(f'<vmw:Config vmw:key="{k}" vmw:value="{v}"/>' for k, v in settings.items())
    end, cpus = "</VirtualHardwareSection>", "<rasd:VirtualQuantity>2</rasd:VirtualQuantity>"
    rich = text.replace(end, sata + extras + end).replace("VirtualSCSI", "lsilogic")
    rich = rich.replace(cpus, f"{cpus}<vmw:CoresPerSocket>2</vmw:CoresPerSocket>")
    for name, content in {"plainImage": text, "richImage": rich}.items():
        (folder / f"{name}.ovf").write_text(content)
        yield name, str(folder / f"{name}.ovf")


def _vcenter_objects(lab, engine, folder, tagged):
    def create(token, **inputs):
        return engine.create(token, inputs).id

    datacenter = {"datacenterId": lab.datacenter_id}
    (folder / "seed.iso").write_bytes(b"iso")
    ids = {
        "category": create(
            "TagCategory", name="tier", cardinality="MULTIPLE", associableTypes=["VirtualMachine"]
        ),
        "owner": create("CustomAttribute", name="owner", managedObjectType="VirtualMachine"),
        "site": create("CustomAttribute", name="site"),
        "library": create("ContentLibrary", name="images", storageBackings=[lab.datastore_id]),
        "imaged": create(
            "ComputeCluster", name="imaged", hostImage={"esxVersion": "0.0.1"}, **datacenter
        ),
        "core": create("DistributedVirtualSwitch", name="core", uplinks=["b", "a"], **datacenter),
        "switch": lab.find("DC0/network/DVS0").uuid,
        "gold": create("ResourcePool", name="gold", parentResourcePoolId=lab.pool_id),
        "shop": create("VappContainer", name="shop", parentResourcePoolId=lab.pool_id),
        "role": create("Role", name="browser", rolePrivileges=["Network.Assign", "Alarm.Edit"]),
        "supervisor": create(
            "SupervisorV2", **UPDATES["SupervisorV2"][0] | {"name": "main", "cluster": "domain-c28"}
        ),
        "busy": create("Alarm", **UPDATES["Alarm"][0] | {"name": "busy", "description": "CPU"}),
    }
    event = {"eventTypeId": "vim.event.VmPoweredOffEvent", "eventType": "VmPoweredOffEvent"}
    ids["stopped"] = create(
        "Alarm",
        **filled(ALARM, {"datacenter": lab.datacenter_id}),
        name="stopped",
        description="Off",
        eventExpressions=[event | {"objectType": "VirtualMachine", "status": "red"}],
        snmpActions=[{"startState": "yellow", "finalState": "red"}],
    )
    ids["tag"] = create("Tag", name="fast", description="Flash", categoryId=ids["category"])
    iso = {"type": "iso", "fileUrl": str(folder / "seed.iso")}
    ids["item"] = create("ContentLibraryItem", name="seed", libraryId=ids["library"], **iso)
    ids["profile"] = create(
        "ConfigurationProfile", clusterId=ids["imaged"], configuration='{"profile":{"esx":{}}}'
    )
    create("ComputeClusterHostGroup", name="rack", hostSystemIds=["host-37"], **CLUSTER)
    create("License", licenseKey="AAAAA-BBBBB-CCCCC-DDDDD-EEEEE", labels={"owner": "ops"})
    create("Namespace", name="team", supervisor=ids["supervisor"])
    create("Zone", name="hall", description="East", clusterIds=[ids["imaged"]])
    static = {"ipv4Address": "192.0.2.10", "ipv4Netmask": 24, "dnsServerLists": ["192.0.2.53"]}
    network = {"networkInterfaces": [static, {}], "ipv4Gateway": "192.0.2.1"}
    network |= {"dnsServerLists": ["192.0.2.54"], "dnsSuffixLists": ["example.test"]}
    linux = {"linuxOptions": {"hostName": "web", "domain": "example.test", "timeZone": "UTC"}}
    windows = {"computerName": "win", "workgroup": "LAB", "runOnceCommandLists": ["dir"]}
    create("GuestOsCustomization", name="linux", type="Linux", spec=network | linux)
    create("GuestOsCustomization", name="windows", type="Windows", spec={"windowsOptions": windows})
    for vm in tagged:
        path = f"/rest/com/vmware/cis/tagging/tag-association/id:{ids['tag']}?~action=attach"
        lab.rest("POST", path, {"object_id": {"type": "VirtualMachine", "id": vm._moId}})
        lab.content.customFieldsManager.SetField(vm, int(ids["owner"]), "ops")
    return ids


def build(lab, engine, server, folder):
    """Fills the lab, and gives what can differ from one lab to the next, by a name."""
    ids = {"datacenter": lab.datacenter_id, "seeds": {vm.name for vm in lab.all("VirtualMachine")}}
    ids["datastore"] = lab.datastore_id
    machines = {"gapped": make_source(lab, "gapped", {("pvscsi", 0): [disk(0, 4), disk(2, 6)]})}
    if server == "vcenter8":
        policy = engine.invoke("getPolicy", {"name": "vSAN Default Storage Policy"})["id"]
        machines |= _machines(lab, policy)
        lab.wait(lab.find("DC0/datastore/DC0_POD0/PodDS_1").Rename_Task("pod/1"))
        for n, address in enumerate(machines["running"].guest.net[0].ipConfig.ipAddress):
            ids[f"address{n}"] = address.ipAddress
        ids |= _vcenter_objects(lab, engine, folder, [machines["many"], machines["slash"]])
        ids |= dict(_images(folder)) | {"port": lab.address.rpartition(":")[2]}
        pem = ssl.get_server_certificate(("127.0.0.1", int(ids["port"])))
        ids["thumbprint"] = hashlib.sha1(ssl.PEM_cert_to_DER_cert(pem)).digest().hex(":").upper()
        ids["podMember"] = lab.find("DC0/datastore/DC0_POD0/PodDS_0")._moId
        ids["pod"] = lab.find("DC0/datastore/DC0_POD0")._moId
        ids["templates"] = lab.find("DC0/vm/Templates")._moId
        ids |= {f"{it._wsdlName} {it.name}": it._moId for it in lab.all("Network")}
        for spec in lab.content.customizationSpecManager.info:
            ids[f"{spec.name}Version"] = spec.changeVersion
    for name, vm in machines.items():
        config = vm.config
        ids |= {f"{name}Uuid": config.uuid, f"{name}Instance": config.instanceUuid}
        ids |= {f"{name}Moid": vm._moId, f"{name}Version": config.changeVersion}
        cards = (d for d in config.hardware.device if isinstance(d, Device.VirtualEthernetCard))
        ids |= {f"{name}Mac{card.unitNumber}": card.macAddress for card in cards}
    return ids


def questions(server):
    """Each as its title, function and arguments."""
    for function, asked in QUESTIONS[server].items():
        for name, arguments in asked.items():
            yield f"{server} {function}: {name}", function, arguments


def ask(engine, function, arguments, ids):
    """The answer, with `$word` for each of `ids` and `$time` for a time of day."""
    names = {value: f"${name}" for name, value in ids.items() if name != "seeds"}

    def stable(value):
        if isinstance(value, dict):
            return {names.get(k, k): item for k, item in value.items() if not k.startswith("__")}
        if isinstance(value, str):
            return "$time" if re.match(r"\d{4}-\d\d-\d\d[ T]", value) else names.get(value, value)
        return value

    answer = rewrite(plain(engine.invoke(function, filled(arguments, ids))), stable)
    if function == "getDatacenter":
        # Leaving out the lab's own VMs keeps the recording valid when it gets more of them.
        answer["virtualMachines"] = [
            vm for vm in answer["virtualMachines"] if vm not in ids["seeds"]
        ]
    return answer


def record(folder):
    lines = []
    for server, flags in SERVERS.items():
        with ExitStack() as stack:
            lab = stack.enter_context(Lab(*flags))
            ours = stack.enter_context(Engine(lab.config))
            files = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            with ours.shared():
                ids = build(lab, ours, server, files)
            theirs = stack.enter_context(bridged_engine(lab, folder))
            stack.enter_context(theirs.shared())
            for title, function, arguments in questions(server):
                answer = ask(theirs, function, arguments, ids)
                text = json.dumps(answer, sort_keys=True, separators=(",", ":"))
                lines.append(f"{json.dumps(title)}:{text}")
    RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record(*sys.argv[1:])
