"""One of each resource, as an undisturbed `up` leaves it. VMs and guests have their own files."""

import json

import pytest

from harness import Failed, Secret
from harness.images import ova
from migration.released.scene import SECRET, scenario

from . import common
from .common import ALICE, BOB, CLUSTER, GOLD, SILVER


@scenario()
def inventory(scene):
    lab, create = scene.lab, scene.create
    owner = create("attribute", "CustomAttribute", {"name": "owner"}, {"name": "contact"})
    category = {
        "name": "tier",
        "cardinality": "MULTIPLE",
        "associableTypes": ["Folder", "Datastore"],
    }
    category = create("category", "TagCategory", category, {"description": "How fast"})
    tag = {"name": "fast", "categoryId": category.id, "description": "Flash"}
    tag = create("tag", "Tag", tag, {"description": None})
    policy = {"name": "gold", "tagRules": [{"tagCategory": "tier", "tags": ["fast"]}]}
    create("policy", "VmStoragePolicy", policy, {"name": "silver"})
    create("datacenter", "Datacenter", {"name": "west"}, {"customAttributes": {owner.id: "ops"}})
    folder = {"path": "apps", "type": "vm", "datacenterId": lab.datacenter_id, "tags": [tag.id]}
    folder["customAttributes"] = {owner.id: Secret(f"owner-{SECRET}")}
    folder = create("folder", "Folder", folder, {"tags": None, "customAttributes": None})
    parent = {"parentResourcePoolId": lab.pool_id}
    pool = create("pool", "ResourcePool", parent | {"cpuLimit": 4000}, {"cpuLimit": None})
    scene.variables["pool.name"] = generated_name = pool.outputs["name"]
    vapp = create("vapp", "VappContainer", parent | {"name": "shop"}, {"cpuLimit": 5000})
    member = lab.find("DC0/vm/DC0_C0_RP0_VM0")
    lab.object("VirtualApp", vapp.id).MoveIntoResourcePool([member])
    entity = {"containerId": vapp.id, "targetId": member._moId, "startDelay": 10}
    create("entity", "VappEntity", entity, {"startDelay": 30}, outlives_deletion=True)

    @scene.on("updated")
    def removed_values_are_reset_and_a_generated_name_is_kept():
        live = lab.object("ResourcePool", pool.id)
        assert (live.config.cpuAllocation.limit, live.name) == (-1, generated_name)
        assert not any(field.value for field in lab.object("Folder", folder.id).customValue)
        assert not scene.engine.import_("Folder", "/DC0/vm/apps").outputs.get("tags")

    @scene.on("destroying")
    def empty_the_vapp():
        scene.resources.pop("entity").destroy()
        lab.object("ResourcePool", lab.pool_id).MoveIntoResourcePool([member])


@scenario()
def access(scene):
    lab, create = scene.lab, scene.create
    role = {"name": "operator", "rolePrivileges": ["Datastore.Browse"]}
    create("role", "Role", role, {"rolePrivileges": ["VirtualMachine.Interact.PowerOn"]})
    folder = lab.find("DC0/vm").CreateFolder("team")
    create("grants", "EntityPermissions", common.on_folder(folder, ALICE), common.grants(BOB))
    licence = {"licenseKey": "AAAAA-BBBBB-CCCCC-DDDDD-EEEEE", "labels": {"owner": "platform"}}
    create("licence", "License", licence, {"labels": {"site": "north"}})
    down = {"objectType": "HostSystem", "operator": "isEqual", "red": "notResponding"}
    alarm = {
        "name": "down",
        "description": "Host trouble",
        "entityId": lab.datacenter_id,
        "entityType": "Datacenter",
        "stateExpressions": [down | {"statePath": "runtime.connectionState"}],
        "emailActions": [{"startState": "yellow", "finalState": "red", "to": "ops@example.test"}],
    }
    create("alarm", "Alarm", alarm, {"emailActions": None})
    user = {"name": "alice", "password": f"First-{SECRET}"}
    user = create("user", "SsoUser", user, {"firstName": "Alice"})
    group = {"name": "ops", "memberUsers": [{"name": "alice", "domain": "vsphere.local"}]}
    create("group", "SsoGroup", group, {"memberUsers": None})
    windows = {"computerName": "win", "workgroup": "LAB", "adminPassword": f"admin-{SECRET}"}
    spec = {"name": "windows", "type": "Windows", "spec": {"windowsOptions": windows}}
    spec = create("customization", "GuestOsCustomization", spec, {"description": "Desktops"})
    for name in ("changeVersion", "lastUpdateTime"):
        scene.variables[f"customization.{name}"] = spec.outputs[name]

    @scene.on("updated")
    def removed_entries_go_and_the_password_is_not_sent_again():
        accounts = lab.control("GET", "/sso")["accounts"]
        assert accounts[user.id]["Passwords"] == [f"First-{SECRET}"]
        assert not accounts["ops@vsphere.local"]["Members"]
        assert common.holders(lab, folder) == {BOB}


@scenario()
def clusters(scene):
    lab, create = scene.lab, scene.create
    vms = common.stock_vms(lab, "DC0_C0_RP0")
    create("depot", "OfflineSoftwareDepot", {"location": "https://depot.example.com/drivers.zip"})
    cluster = {"name": "imaged", "datacenterId": lab.datacenter_id, "drsEnabled": True}
    cluster["hostImage"] = {"esxVersion": "0.0.1"}
    cluster = create("cluster", "ComputeCluster", cluster, {"haEnabled": True})
    first, second = ({"configuration": json.dumps({"profile": {"esx": {"a": n}}})} for n in (1, 2))
    profile = {"clusterId": cluster.id} | first
    create("profile", "ConfigurationProfile", profile, second, outlives_deletion=True)
    create("host", "Host", common.HOST | {"datacenter": lab.datacenter_id}, {"lockdown": "normal"})

    def entry(name, token, update, /, **program):
        create(name, token, {"computeClusterId": CLUSTER} | program, update)

    def named(name, token, update, **program):
        entry(name, f"ComputeCluster{token}", update, name=name, **program)

    others, off = {"virtualMachineIds": vms[1:]}, {"enabled": False}
    named("rack", "HostGroup", {"hostSystemIds": ["host-47"]}, hostSystemIds=["host-37"])
    named("web", "VmGroup", others, virtualMachineIds=vms[:2])
    named("db", "VmGroup", {"virtualMachineIds": vms[:1]})
    named("together", "VmAffinityRule", others, virtualMachineIds=vms[:2])
    named("apart", "VmAntiAffinityRule", off, virtualMachineIds=vms[::2])
    named("order", "VmDependencyRule", off, vmGroupName="web", dependencyVmGroupName="db")
    named("place", "VmHostRule", off, vmGroupName="web", affinityHostGroupName="rack")
    entry("drs", "DrsVmOverride", {"drsEnabled": True}, virtualMachineId=vms[0])
    entry("ha", "HaVmOverride", {"haVmRestartPriority": "high"}, virtualMachineId=vms[0])
    entry("dpm", "DpmHostOverride", {"dpmEnabled": True}, hostSystemId="host-37")


@scenario()
def networks(scene):
    lab, create = scene.lab, scene.create
    switch = {"name": "core", "datacenterId": lab.datacenter_id, "uplinks": ["up1", "up2"]}
    switch["hosts"] = [{"hostSystemId": "host-37", "devices": ["vmnic2"]}]
    switch = create("switch", "DistributedVirtualSwitch", switch, {"maxMtu": 9000})
    group = {"name": "servers", "distributedVirtualSwitchUuid": switch.id, "vlanId": 120}
    create("group", "DistributedPortGroup", group, {"vlanId": 121})
    mapping = {"primaryVlanId": 400, "secondaryVlanId": 400, "pvlanType": "promiscuous"}
    mapping["distributedVirtualSwitchId"] = switch.id
    create("mapping", "DistributedVirtualSwitchPvlanMapping", mapping)
    on_host = {"name": "storage", "hostSystemId": "host-21"}
    uplinks = {"networkAdapters": ["vmnic1"], "activeNics": ["vmnic1"]}
    create("hostSwitch", "HostVirtualSwitch", on_host | uplinks, {"mtu": 9000})
    create("hostGroup", "HostPortGroup", on_host | {"virtualSwitchName": "storage"}, {"vlanId": 7})
    vnic = {"host": "host-21", "portgroup": "storage", "services": ["vmotion"]}
    vnic["ipv4"] = {"ip": "192.0.2.21", "netmask": "255.255.255.0"}
    create("vnic", "Vnic", vnic, {"mtu": 1400})
    profile = {"name": "lab", "datacenterId": lab.datacenter_id, "networkIds": [lab.network_id]}
    profile["ipv4"] = {"subnet": "192.0.2.0", "netmask": "255.255.255.0", "range": "192.0.2.10#20"}
    create("profile", "NetworkProtocolProfile", profile, {"dnsDomain": "example.test"})


@scenario()
def storage(scene):
    lab, create = scene.lab, scene.create
    vms = common.stock_vms(lab, "DC0_H0")
    pod = {"name": "fast", "datacenterId": lab.datacenter_id}
    create("pod", "DatastoreCluster", pod, {"sdrsEnabled": True})
    in_pod = {"datastoreClusterId": lab.find("DC0/datastore/DC0_POD0")._moId}
    rule = in_pod | {"name": "apart", "virtualMachineIds": vms[:2]}
    create("rule", "DatastoreClusterVmAntiAffinityRule", rule, {"enabled": False})
    override = in_pod | {"virtualMachineId": vms[0], "sdrsEnabled": "false"}
    create("override", "StorageDrsVmOverride", override, {"sdrsAutomationLevel": "manual"})
    nas = common.NAS | {"hostSystemIds": ["host-37"]}
    create("nas", "NasDatastore", nas, {"hostSystemIds": ["host-47"]})
    vmfs = {"name": "local", "hostSystemId": "host-21", "disks": ["naa.host-21.lun0"]}
    create("vmfs", "VmfsDatastore", vmfs, {"name": "bigger"})
    create("file", "File", common.upload(scene, "a.iso"), {"destinationFile": "b.iso"})
    create("disk", "VirtualDisk", common.DISK | {"vmdkPath": "spare.vmdk"}, {"size": 2})
    create("attachedDisk", "VirtualDisk", common.DISK)
    attachment = {"virtualMachineId": vms[1], "datastoreId": lab.datastore_id, "path": "data.vmdk"}
    attachment = create("attachment", "VirtualDiskAttachment", attachment | {"unitNumber": 3})
    snapshot = {"virtualMachineUuid": vms[2], "snapshotName": "before", "description": "In case"}
    snapshot |= {"memory": False, "quiesce": False}
    create("snapshot", "VirtualMachineSnapshot", snapshot, {"consolidate": False})
    login = {"authenticationMethod": "BASIC", "username": "vcsp", "password": f"open-{SECRET}"}
    library = {"name": "images", "storageBackings": [lab.datastore_id]}
    library["publication"] = login | {"published": True}
    library = create("library", "ContentLibrary", library, {"description": "Golden"})
    item = {"name": "cloud", "libraryId": library.id, "fileUrl": scene.file("cloud.ova", ova())}
    create("item", "ContentLibraryItem", item, {"name": "renamed"})

    @scene.on("intact")
    def a_running_vms_attachment_cannot_change():
        with pytest.raises(Failed, match="VM is off"):
            attachment.preview(attachment.program | {"unitNumber": 4})


@scenario()
def platform(scene):
    lab, create = scene.lab, scene.create
    second, third = (common.new_cluster(lab, name) for name in ("second", "third"))
    create("zone", "Zone", {"name": "hall", "clusterIds": [third]}, {"clusterIds": None})
    create(
        "class", "VirtualMachineClass", {"name": "small", "cpus": 2, "memory": 4096}, {"cpus": 4}
    )
    legacy = common.SUPERVISOR | {"namespaces": [{"name": "web", "vmClasses": ["small"]}]}
    create("legacy", "Supervisor", legacy, {"sizingHint": "MEDIUM"})
    current = common.supervisor_v2(second)
    current = create("current", "SupervisorV2", current, common.supervisor_v2(second, "MEDIUM"))
    namespace = {"name": "team", "supervisor": current.id, "storagePolicies": [GOLD]}
    create("namespace", "Namespace", namespace, {"storagePolicies": [SILVER]})
