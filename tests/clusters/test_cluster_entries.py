"""Groups, rules and overrides."""

import json

import pytest
from pyVmomi import vim

from harness import Failed

CLUSTER = "domain-c28"
NO_VM = "00000000-0000-4000-8000-000000000000"


def entry(**inputs):
    return {"computeClusterId": CLUSTER} | inputs


def by_path(**fields):
    return lambda _: json.dumps({"compute_cluster_path": "/DC0/host/DC0_C0"} | fields)


def uuids(machines):
    return {machine.config.uuid for machine in machines}


@pytest.fixture
def groups(engine, vms, hosts):
    with engine.shared():
        for name in ("web", "db"):
            engine.create("ComputeClusterVmGroup", entry(name=name), name)
        for name in ("rack-a", "rack-b"):
            engine.create("ComputeClusterHostGroup", entry(name=name), name)


def test_host_group(lifecycle, cluster, hosts):
    def verify(made):
        (group,) = cluster.configurationEx.group
        assert made.id == f"{CLUSTER}:rack: <a>"
        assert {host._moId for host in group.host} == set(made.program["hostSystemIds"])

    lifecycle(
        "ComputeClusterHostGroup",
        entry(name="rack: <a>", hostSystemIds=[hosts[1], hosts[0]]),
        update={"hostSystemIds": hosts[::-1]},
        import_id=by_path(name="rack: <a>"),
        verify=verify,
    )


def test_vm_group(lifecycle, cluster, vms):
    def verify(made):
        wanted = {uuid.lower() for uuid in made.program["virtualMachineIds"]}
        assert uuids(cluster.configurationEx.group[0].vm) == wanted

    lifecycle(
        "ComputeClusterVmGroup",
        entry(name="web", virtualMachineIds=vms[:2]),
        update={"virtualMachineIds": [vms[2].upper(), *vms[:2]]},
        verify=verify,
    )


@pytest.mark.parametrize("kind", ["Affinity", "AntiAffinity"])
def test_machine_rule(lifecycle, cluster, vms, kind):
    def verify(made):
        (rule,) = cluster.configurationEx.rule
        assert isinstance(rule, getattr(vim.cluster, f"{kind}RuleSpec"))
        assert (made.id, rule.name) == (f"{CLUSTER}:{rule.key}", made.program["name"])
        assert (rule.enabled, rule.mandatory) == (True, made.program["mandatory"])
        assert uuids(rule.vm) == set(made.program["virtualMachineIds"])

    lifecycle(
        f"ComputeClusterVm{kind}Rule",
        entry(name="old", virtualMachineIds=vms[:2], mandatory=True),
        update={"name": "new", "virtualMachineIds": vms, "mandatory": False},
        import_id=by_path(name="new"),
        verify=verify,
    )


def test_dependency_rule(lifecycle, cluster, groups):
    def verify(made):
        (rule,) = cluster.configurationEx.rule
        assert rule.dependsOnVmGroup == made.program["dependencyVmGroupName"]

    lifecycle(
        "ComputeClusterVmDependencyRule",
        entry(name="order", vmGroupName="web", dependencyVmGroupName="db"),
        update={"vmGroupName": "db", "dependencyVmGroupName": "web", "enabled": False},
        verify=verify,
    )


def test_host_rule(lifecycle, cluster, groups):
    def verify(made):
        (rule,) = cluster.configurationEx.rule
        assert rule.affineHostGroupName == made.program.get("affinityHostGroupName")
        assert rule.antiAffineHostGroupName == made.program.get("antiAffinityHostGroupName")

    lifecycle(
        "ComputeClusterVmHostRule",
        entry(name="place", vmGroupName="web", affinityHostGroupName="rack-a"),
        update={"affinityHostGroupName": None, "antiAffinityHostGroupName": "rack-b"},
        verify=verify,
    )


def test_drs_override(lifecycle, cluster, vms):
    def verify(made):
        (override,) = cluster.configurationEx.drsVmConfig
        assert made.id == f"{CLUSTER}:{override.key.config.uuid}"
        assert override.behavior == made.program.get("drsAutomationLevel", "manual")
        assert override.enabled == made.program.get("drsEnabled", False)

    lifecycle(
        "DrsVmOverride",
        entry(virtualMachineId=vms[2]),
        update={"drsEnabled": True, "drsAutomationLevel": "partiallyAutomated"},
        import_id=by_path(virtual_machine_path="/DC0/vm/DC0_C0_RP0_VM2"),
        verify=verify,
    )


def test_ha_override(lifecycle, cluster, vms):
    def verify(made):
        settings = cluster.configurationEx.dasVmConfig[0].dasSettings
        tools, storage = settings.vmToolsMonitoringSettings, settings.vmComponentProtectionSettings
        seen = (
            settings.restartPriority,
            settings.isolationResponse,
            storage.vmStorageProtectionForAPD,
            tools.clusterSettings,
            tools.maxFailures,
        )
        if "haVmMaximumResets" in made.program:
            assert seen == ("disabled", "powerOff", "warning", False, 7)
        else:
            assert seen == ("highest", "clusterIsolationResponse", "clusterDefault", True, 3)

    lifecycle(
        "HaVmOverride",
        entry(virtualMachineId=vms[0], haVmRestartPriority="highest"),
        update={
            "haVmRestartPriority": "disabled",
            "haHostIsolationResponse": "powerOff",
            "haDatastoreApdResponse": "warning",
            "haVmMonitoringUseClusterDefaults": False,
            "haVmMaximumResets": 7,
        },
        verify=verify,
    )


def test_dpm_override(lifecycle, cluster, hosts):
    def verify(made):
        (override,) = cluster.configurationEx.dpmHostConfig
        assert (override.key._moId, override.enabled) == (hosts[2], made.program["dpmEnabled"])

    lifecycle(
        "DpmHostOverride",
        entry(hostSystemId=hosts[2], dpmEnabled=False),
        update={"dpmEnabled": True, "dpmAutomationLevel": "automated"},
        import_id=by_path(host_path="/DC0/host/DC0_C0/DC0_C0_H2"),
        verify=verify,
    )


def test_members_that_others_added_survive(lab, engine, cluster, vms, reconfigure):
    group = engine.create(
        "ComputeClusterVmGroup", entry(name="web", virtualMachineIds=vms[:1]), "g"
    )
    info = vim.cluster.VmGroup(name="web", vm=[lab.vm(vms[0]), lab.vm(vms[3])])
    reconfigure(groupSpec=[vim.cluster.GroupSpec(operation="edit", info=info)])

    group.up(entry(name="web", virtualMachineIds=[vms[1]]))
    assert uuids(cluster.configurationEx.group[0].vm) == {vms[1], vms[3]}
    assert group.refresh().op == group.preview().op == "same"


def test_concurrent_rules_keep_their_own_keys(engine, cluster, vms):
    def make(name):
        rule = entry(name=name, virtualMachineIds=vms[:2])
        return engine.create("ComputeClusterVmAffinityRule", rule, name)

    made = engine.parallel(make, [f"rule-{n}" for n in range(6)])
    listed = {rule.name: f"{CLUSTER}:{rule.key}" for rule in cluster.configurationEx.rule}
    assert listed == {rule.name: rule.id for rule in made}


def test_a_lost_reply_adds_the_rule_once(lab, engine, cluster, vms):
    lab.fault("lost-reply", method="ReconfigureComputeResource_Task")
    made = engine.create("ComputeClusterVmAffinityRule", entry(virtualMachineIds=vms[:2]), "r")
    assert lab.faults_fired() == 1
    assert [f"{CLUSTER}:{rule.key}" for rule in cluster.configurationEx.rule] == [made.id]


def test_what_exists_is_not_taken_over(engine, cluster, vms):
    with engine.shared():
        engine.create("ComputeClusterVmGroup", entry(name="taken"), "first")
        with pytest.raises(Failed, match=f"name conflict.*pulumi import .*'{CLUSTER}:taken'"):
            engine.create("ComputeClusterHostGroup", entry(name="taken"), "second")
        with pytest.raises(Failed, match="another kind of group"):
            engine.import_("ComputeClusterHostGroup", f"{CLUSTER}:taken")
        engine.create("DrsVmOverride", entry(virtualMachineId=vms[0], drsEnabled=True), "third")
        with pytest.raises(Failed, match="name conflict: the DRS override"):
            engine.create("DrsVmOverride", entry(virtualMachineId=vms[0]), "fourth")
    assert cluster.configurationEx.drsVmConfig[0].enabled


def test_an_entry_goes_with_its_machine_or_cluster(lab, engine, cluster, vms):
    with engine.shared():
        override = engine.create("HaVmOverride", entry(virtualMachineId=vms[0]), "override")
        group = engine.create("ComputeClusterVmGroup", entry(virtualMachineIds=vms[:2]), "group")
        machine = lab.vm(vms[0])
        lab.wait(machine.PowerOffVM_Task())
        lab.wait(machine.Destroy_Task())
        assert override.refresh().op == "delete"
        assert group.refresh().op == "update"
        assert group.outputs["virtualMachineIds"] == [vms[1]]
        lab.wait(cluster.Destroy_Task())
        assert group.refresh().op == "delete"


def test_host_group_lookup(engine, hosts):
    with engine.shared():
        engine.create("ComputeClusterHostGroup", entry(name="rack", hostSystemIds=hosts[:2]), "g")
        found = engine.invoke("getComputeClusterHostGroup", entry(name="rack"))
        assert found == entry(name="rack", id="rack", hostSystemIds=hosts[:2])
        with pytest.raises(Failed, match="no host group shelf; it has rack"):
            engine.invoke("getComputeClusterHostGroup", entry(name="shelf"))


def test_bad_input_names_the_property(lab, engine):
    rule = "ComputeClusterVmHostRule"
    both = {"affinityHostGroupName": "a", "antiAffinityHostGroupName": "b"}
    cases = [
        (
            "ComputeClusterVmGroup",
            {"computeClusterId": "DC0_C0"},
            "computeClusterId.*getComputeCluster",
        ),
        ("ComputeClusterVmGroup", {"computeClusterId": "domain-c9999"}, "there is no cluster"),
        (
            "ComputeClusterVmGroup",
            {"virtualMachineIds": ["vm-64"]},
            "virtualMachineIds.*getVirtualMachine",
        ),
        ("ComputeClusterVmGroup", {"virtualMachineIds": [NO_VM]}, "virtualMachineIds: there is no"),
        ("ComputeClusterVmAffinityRule", {"virtualMachineIds": []}, "virtualMachineIds is empty"),
        (rule, {"vmGroupName": "web"}, "antiAffinityHostGroupName is required"),
        (rule, {"vmGroupName": "web"} | both, "cannot be set together"),
        ("DpmHostOverride", {"hostSystemId": "esx1"}, "hostSystemId.*getHost"),
    ]
    with engine.shared():
        for token, inputs, message in cases:
            with pytest.raises(Failed, match=message):
                engine.resource(token, "bad").up(entry() | inputs)
        with pytest.raises(Failed, match="compute_cluster_path.*host_path"):
            engine.import_("DpmHostOverride", '{"name": "x"}')
    assert lab.mutations() == []
