import json
from operator import attrgetter

import pytest
from pyVmomi import vim

from harness import Failed

RULE, OVERRIDE = "DatastoreClusterVmAntiAffinityRule", "StorageDrsVmOverride"
POD_PATH = {"datastore_cluster_path": "/DC0/datastore/DC0_POD0"}

# Each setting with a value that is not its default, and where vSphere keeps it.
SETTINGS = {
    "sdrsEnabled": (True, "enabled"),
    "sdrsAutomationLevel": ("automated", "defaultVmBehavior"),
    "sdrsDefaultIntraVmAffinity": (False, "defaultIntraVmAffinity"),
    "sdrsIoLoadBalanceEnabled": (False, "ioLoadBalanceEnabled"),
    "sdrsLoadBalanceInterval": (600, "loadBalanceInterval"),
    "sdrsFreeSpaceThresholdMode": ("freeSpace", "spaceLoadBalanceConfig.spaceThresholdMode"),
    "sdrsSpaceUtilizationThreshold": (85, "spaceLoadBalanceConfig.spaceUtilizationThreshold"),
    "sdrsFreeSpaceThreshold": (70, "spaceLoadBalanceConfig.freeSpaceThresholdGB"),
    "sdrsFreeSpaceUtilizationDifference": (
        7,
        "spaceLoadBalanceConfig.minSpaceUtilizationDifference",
    ),
    "sdrsIoLatencyThreshold": (20, "ioLoadBalanceConfig.ioLatencyThreshold"),
    "sdrsIoLoadImbalanceThreshold": (9, "ioLoadBalanceConfig.ioLoadImbalanceThreshold"),
    "sdrsIoReservableThresholdMode": ("manual", "ioLoadBalanceConfig.reservableThresholdMode"),
    "sdrsIoReservablePercentThreshold": (65, "ioLoadBalanceConfig.reservablePercentThreshold"),
    "sdrsIoReservableIopsThreshold": (5000, "ioLoadBalanceConfig.reservableIopsThreshold"),
}
LEVELS = {
    "sdrsSpaceBalanceAutomationLevel": "spaceLoadBalanceAutomationMode",
    "sdrsIoBalanceAutomationLevel": "ioLoadBalanceAutomationMode",
    "sdrsRuleEnforcementAutomationLevel": "ruleEnforcementAutomationMode",
    "sdrsPolicyEnforcementAutomationLevel": "policyEnforcementAutomationMode",
    "sdrsVmEvacuationAutomationLevel": "vmEvacuationAutomationMode",
}


def config(pod):
    return pod.podStorageDrsEntry.storageDrsConfig


@pytest.fixture
def vms(lab):
    return [lab.find(f"DC0/vm/DC0_H0_VM{n}") for n in range(4)]


@pytest.fixture
def uuids(vms):
    return [vm.config.uuid for vm in vms]


def test_datastore_cluster(lab, lifecycle, folder):
    def verify(resource):
        settings = config(lab.object("StoragePod", resource.id)).podConfig
        for name in SETTINGS.keys() & resource.program.keys():
            assert attrgetter(SETTINGS[name][1])(settings) == resource.program[name], name

    lifecycle(
        "DatastoreCluster",
        {
            "name": "fast",
            "datacenterId": lab.datacenter_id,
            "sdrsAdvancedOptions": {"a": "1", "b": "2"},
        },
        update={name: value for name, (value, _) in SETTINGS.items()}
        | {"name": "50% a/b", "folder": folder, "sdrsAdvancedOptions": {"b": "3", "c": "4"}},
        import_id=lambda _: "/DC0/datastore/shelf/50% a%2fb",
        verify=verify,
    )


def test_each_automation_level_is_set_and_taken_away(engine, pod):
    cluster = engine.import_("DatastoreCluster", pod._moId)
    bare = cluster.program
    with engine.shared():
        for name, field in LEVELS.items():
            cluster.up(bare | {name: "manual"})
            modes = config(pod).podConfig.automationOverrides
            assert [other for other in LEVELS.values() if getattr(modes, other)] == [field]


def test_what_others_set_survives(lab, engine, configure):
    program = {
        "name": "fast",
        "datacenterId": lab.datacenter_id,
        "sdrsAdvancedOptions": {"ours": "1"},
    }
    cluster = engine.create("DatastoreCluster", program)
    pod = lab.object("StoragePod", cluster.id)
    option = vim.storageDrs.OptionSpec(
        operation="add", option=vim.OptionValue(key="theirs", value="2")
    )
    load = vim.storageDrs.IoLoadBalanceConfig(ioLatencyThreshold=30)
    configure(pod, enabled=True, option=[option], ioLoadBalanceConfig=load)
    cluster.refresh()
    cluster.up(program | {"sdrsAdvancedOptions": None, "sdrsIoLoadImbalanceThreshold": 9})
    settings = config(pod).podConfig
    assert (settings.enabled, settings.ioLoadBalanceConfig.ioLatencyThreshold) == (True, 30)
    assert [option.key for option in settings.option] == ["theirs"]


def test_one_with_datastores_stays(engine, pod):
    with pytest.raises(Failed, match="first move or delete PodDS_"):
        engine.import_("DatastoreCluster", pod._moId).destroy()


def test_rule(lifecycle, pod, configure, vms, uuids):
    def drop_a_machine(_):
        (rule,) = config(pod).podConfig.rule
        rule.vm = vms[2:]
        configure(rule=[vim.cluster.RuleSpec(operation="edit", info=rule)])

    def verify(resource):
        (rule,) = config(pod).podConfig.rule
        assert rule.name == resource.program["name"]
        assert {vm.config.uuid for vm in rule.vm} == set(resource.program["virtualMachineIds"])

    lifecycle(
        RULE,
        {"datastoreClusterId": pod._moId, "name": "apart", "virtualMachineIds": uuids[:2]},
        update={
            "name": "spread",
            "virtualMachineIds": uuids[1:],
            "enabled": False,
            "mandatory": True,
        },
        drift=drop_a_machine,
        import_id=lambda _: json.dumps(POD_PATH | {"name": "spread"}),
        verify=verify,
    )


def test_override(lifecycle, pod, configure, vms, uuids):
    def automate(_):
        info = vim.storageDrs.VmConfigInfo(vm=vms[0], behavior="automated")
        configure(machines=[vim.storageDrs.VmConfigSpec(operation="edit", info=info)])

    def verify(resource):
        (entry,) = config(pod).vmConfig
        updated = resource.program.get("sdrsIntraVmAffinity")
        expected = (None, "manual", True) if updated else (False, None, None)
        assert (entry.enabled, entry.behavior, entry.intraVmAffinity) == expected

    lifecycle(
        OVERRIDE,
        {"datastoreClusterId": pod._moId, "virtualMachineId": uuids[0], "sdrsEnabled": "false"},
        update={
            "sdrsEnabled": None,
            "sdrsAutomationLevel": "manual",
            "sdrsIntraVmAffinity": "True",
        },
        drift=automate,
        import_id=lambda _: json.dumps(POD_PATH | {"virtual_machine_path": "/DC0/vm/DC0_H0_VM0"}),
        verify=verify,
    )


def test_an_override_leaves_disk_rules_and_takes_no_other_over(engine, pod, configure, vms, uuids):
    disks = vim.storageDrs.VirtualDiskAntiAffinityRuleSpec(name="disks", diskId=[2000, 2001])
    info = vim.storageDrs.VmConfigInfo(vm=vms[0], intraVmAntiAffinity=disks)
    configure(machines=[vim.storageDrs.VmConfigSpec(operation="add", info=info)])
    program = {
        "datastoreClusterId": pod._moId,
        "virtualMachineId": uuids[0],
        "sdrsEnabled": "false",
    }
    override = engine.create(OVERRIDE, program)
    with pytest.raises(Failed, match="pulumi import"):
        engine.create(OVERRIDE, program, "again")
    with pytest.raises(Failed, match='sdrsEnabled must be "true" or "false"'):
        override.preview(program | {"sdrsEnabled": "no"})
    override.destroy()
    (entry,) = config(pod).vmConfig
    assert (entry.enabled, entry.intraVmAntiAffinity.name) == (None, "disks")


def test_entries_are_made_together_and_go_with_their_cluster(lab, engine, pod, uuids):
    owner = {"datastoreClusterId": pod._moId}
    wanted = [
        (RULE, owner | {"name": f"rule{n}", "virtualMachineIds": uuids[n : n + 2]})
        for n in range(3)
    ]
    wanted += [
        (OVERRIDE, owner | {"virtualMachineId": uuid, "sdrsEnabled": "false"}) for uuid in uuids
    ]
    made = engine.parallel(lambda n: engine.create(*wanted[n], f"entry{n}"), range(len(wanted)))
    assert (len(config(pod).podConfig.rule), len(config(pod).vmConfig)) == (3, 4)
    lab.wait(pod.Destroy_Task())
    with engine.shared():
        assert {entry.refresh().op for entry in made} == {"delete"}


def test_lookups(lab, engine, pod):
    within = {"datacenterId": lab.datacenter_id}
    found = engine.invoke("getDatastoreCluster", within | {"name": "DC0_POD0"})
    assert (found["id"], found["datastores"]) == (pod._moId, ["PodDS_0", "PodDS_1"])
    with pytest.raises(Failed, match="no datastore cluster named"):
        engine.invoke("getDatastoreCluster", {"name": "LocalDS_0"})

    stats = engine.invoke("getDatastoreStats", within)
    summaries = [datastore.summary for datastore in lab.all("Datastore")]
    assert stats["id"] == f"{lab.datacenter_id}_stats"
    assert stats["capacity"] == {summary.name: str(summary.capacity) for summary in summaries}
    assert stats["freeSpace"] == {summary.name: str(summary.freeSpace) for summary in summaries}


@pytest.mark.lab("-vsphere", "9")
def test_case_130_vsphere_9_has_no_io_balancing(lab, engine):
    plain = {"name": "fast", "datacenterId": lab.datacenter_id, "sdrsEnabled": True}
    tuned = plain | {"sdrsIoLoadBalanceEnabled": True, "sdrsIoLatencyThreshold": 20}
    retuned = tuned | {"sdrsIoLatencyThreshold": 30, "sdrsIoBalanceAutomationLevel": "manual"}
    made = engine.resource("DatastoreCluster")
    for program in tuned, retuned, plain:
        warnings = made.up(program).preview.warnings
        assert any("does not balance I/O" in it for it in warnings) == (program != plain)
        assert made.refresh().op == made.preview().op == "same"

    other = engine.resource("DatastoreCluster", "other")
    assert other.up(plain | {"name": "other"}).preview.warnings == []
    assert other.outputs["sdrsEnabled"] is True
    assert [call.name for call in lab.requests() if "<ioLoadBalance" in call.body] == []
