import pytest
from pyVmomi import vim

from harness import UNKNOWN, Failed

UNPROVEN = "has not yet run against real vSphere"
WITNESS = "host-21"
SPARE, BOOT = "mpx.vmhba0:C0:T1:L0", "mpx.vmhba0:C0:T0:L0"


def group(host, cache, *capacity):
    return {"cache": f"naa.{host}.{cache}", "storages": [f"naa.{host}.{n}" for n in capacity]}


def groups_of(cluster):
    return [
        {"cache": it.ssd.canonicalName, "storages": sorted(d.canonicalName for d in it.nonSsd)}
        for host in cluster.host
        for it in host.config.vsanHostConfig.storageInfo.diskMapping
    ]


def domains_of(cluster):
    return [host.faultDomainInfo.name for host in cluster.configurationEx.vsanHostConfig]


def settled(resource):
    with resource.engine.shared():
        return resource.refresh().op == resource.preview().op == "same"


@pytest.mark.parametrize(("release", "version"), [("7", "vSAN 7.0U3"), ("8", "8.0.0.4")])
def test_services(start_lab, new_engine, release, version):
    lab = start_lab("-vsphere", release)
    on = {
        "vsanEnabled": True,
        "vsanDedupEnabled": True,
        "vsanCompressionEnabled": True,
        "vsanPerformanceEnabled": True,
        "vsanVerboseModeEnabled": True,
        "vsanNetworkDiagnosticModeEnabled": True,
        "vsanUnmapEnabled": True,
        "vsanDitEncryptionEnabled": True,
        "vsanDitRekeyInterval": 60,
    }
    base = {"name": "a", "datacenterId": lab.datacenter_id, "haEnabled": True}
    made = new_engine(lab).create("ComputeCluster", base | on, "a")
    (sent,) = lab.requests().of("VsanClusterReconfig")
    assert (sent.protocol, sent.entry["version"]) == ("vsan", version)
    assert sent.xml.findtext("vsanReconfigSpec/dataInTransitEncryptionConfig/rekeyInterval") == "60"
    assert settled(made)

    # What holds data stays on until the program says false.
    dropped = made.up(base | {"vsanRemoteDatastoreIds": [lab.datastore_id]})
    assert any("vsanEnabled is no longer" in warning for warning in dropped.preview.warnings)
    still_on = [name for name in on if made.outputs[name] is True]
    assert still_on == ["vsanEnabled", "vsanDedupEnabled", "vsanCompressionEnabled"]
    assert made.outputs["vsanRemoteDatastoreIds"] == [lab.datastore_id]

    off = made.up(base | {"vsanEnabled": False, "haEnabled": False})
    assert any("unreachable" in warning for warning in off.preview.warnings)
    assert not lab.object("ClusterComputeResource", made.id).configurationEx.vsanConfigInfo.enabled


def test_esa_is_chosen_when_vsan_is_turned_on(adopted, cluster):
    adopted.change(vsanEnabled=True, vsanEsaEnabled=True, vsanUnmapEnabled=True)
    assert cluster.configurationEx.vsanConfigInfo.vsanEsaEnabled
    with pytest.raises(Failed, match="vsanEsaEnabled cannot change while vSAN is on") as error:
        adopted.change(vsanEsaEnabled=False)
    assert error.value.in_preview


def test_vsan_stays_on_while_it_holds_machines(lab, adopted, cluster, vms):
    before = list(cluster.datastore)
    adopted.change(vsanEnabled=True)
    (store,) = [store for store in cluster.datastore if store not in before]
    vm = lab.vm(vms[0])
    lab.wait(vm.RelocateVM_Task(vim.vm.RelocateSpec(host=vm.runtime.host, datastore=store)))
    lab.mark()
    with pytest.raises(Failed, match="vSAN was not turned off: .* still holds 1 virtual machine"):
        adopted.change(vsanEnabled=False, drsMigrationThreshold=1)
    assert lab.mutations() == []


def test_a_cluster_without_vsan_never_asks_that_service(lab, engine):
    made = engine.create("ComputeCluster", {"datacenterId": lab.datacenter_id}, "a")
    made.refresh()
    made.destroy()
    assert {request.protocol for request in lab.requests()} <= {"soap", "http"}


def test_a_new_clusters_preview_warns_of_claiming(engine):
    inputs = {"datacenterId": UNKNOWN, "vsanEnabled": True, "vsanDiskGroups": [group("h", 0, 1)]}
    (warning,) = engine.resource("ComputeCluster", "a").preview(inputs).warnings
    assert "erase naa.h.0, naa.h.1" in warning
    assert UNPROVEN in warning


def test_disk_groups(lab, adopted, cluster, hosts):
    a, b, _ = hosts
    first = [group(a, 0, 1, 2), group(b, 0, 1)]
    assert UNPROVEN in adopted.change(vsanEnabled=True, vsanDiskGroups=first).preview.warnings[0]
    assert groups_of(cluster) == first
    assert settled(adopted)
    assert adopted.preview().warnings == []

    lab.mark()
    second = [group(a, 0, 1, 3), group(b, 2, 1)]
    adopted.change(vsanDiskGroups=second)
    assert groups_of(cluster) == second
    assert lab.mutations() == [
        "InitializeDisks_Task",
        "RemoveDisk_Task",
        "RemoveDiskMapping_Task",
        "InitializeDisks_Task",
    ]
    removals = [request for request in lab.requests() if request.method.startswith("RemoveDisk")]
    modes = {request.xml.findtext("maintenanceSpec/vsanMode/objectAction") for request in removals}
    assert modes == {"evacuateAllData"}

    adopted.change(vsanDiskGroups=None)
    assert groups_of(cluster) == second


def test_no_disk_is_touched_unless_all_can_be_claimed(lab, adopted, cluster, hosts):
    a, b, _ = hosts
    adopted.change(vsanEnabled=True)
    lab.mark()
    for wrong, message in [
        ({"cache": f"naa.{b}.0", "storages": [BOOT]}, "cannot be claimed.*Existing partitions"),
        (group("nowhere", 0, 1), "no host in the cluster has the disk naa.nowhere.0"),
        ({"cache": SPARE, "storages": [f"naa.{b}.1"]}, "is a disk of DC0_C0_H0, DC0_C0_H1"),
    ]:
        with pytest.raises(Failed, match=f"vsanDiskGroups: .*{message}"):
            adopted.change(vsanDiskGroups=[group(a, 0, 1), wrong])
    assert lab.mutations() == []


def test_a_joining_hosts_disks_are_not_released_unseen(lab, engine, adopted, cluster, hosts):
    host = hosts[2]
    adopted.change(vsanEnabled=True, vsanDiskGroups=[group(host, 0, 1, 2)])
    inputs = {"datacenterId": lab.datacenter_id, "hostSystemIds": [host], "vsanEnabled": True}
    lab.mark()
    with pytest.raises(Failed, match="a host that just joined.*would lose disks"):
        engine.create("ComputeCluster", inputs | {"vsanDiskGroups": [group(host, 0, 1)]}, "new")
    assert "RemoveDisk_Task" not in lab.mutations()
    drain = lab.requests().of("EnterMaintenanceMode_Task")[0].xml
    assert drain.findtext("maintenanceSpec/vsanMode/objectAction") == "evacuateAllData"


def test_a_refusal_inside_a_successful_task_is_an_error(adopted, hosts):
    with pytest.raises(Failed, match="claiming disks of DC0_C0_H0 failed: vSAN is not enabled"):
        adopted.change(vsanDiskGroups=[group(hosts[0], 0, 1)])


def test_fault_domains(adopted, cluster, hosts):
    def blocks(**domains):
        return [{"faultDomains": [{"name": name, "hostIds": ids}]} for name, ids in domains.items()]

    adopted.change(vsanEnabled=True, vsanFaultDomains=blocks(left=hosts[:2], right=hosts[2:]))
    assert domains_of(cluster) == ["left", "left", "right"]
    assert settled(adopted)
    adopted.change(vsanFaultDomains=blocks(far=hosts[1:]))
    assert domains_of(cluster) == ["", "far", "far"]
    with pytest.raises(Failed, match=f"puts {hosts[0]} in both a and b"):
        adopted.change(vsanFaultDomains=blocks(a=hosts[:1], b=hosts))
    with pytest.raises(Failed, match=f"{WITNESS} is not a vSAN host of this cluster"):
        adopted.change(vsanFaultDomains=blocks(far=[*hosts[1:], WITNESS]))
    adopted.change(vsanFaultDomains=[])
    assert domains_of(cluster) == ["", "", ""]


def test_stretched_cluster(lab, engine, adopted, cluster, hosts):
    sites = {
        "preferredFaultDomainHostIds": hosts[:1],
        "secondaryFaultDomainHostIds": hosts[1:],
        "witnessNode": WITNESS,
    }
    adopted.change(vsanEnabled=True, vsanStretchedCluster=sites)
    assert domains_of(cluster) == ["Preferred", "Secondary", "Secondary"]
    assert settled(adopted)
    assert engine.import_("ComputeCluster", adopted.id).preview().op == "same"

    lab.mark()
    moved = {"preferredFaultDomainHostIds": hosts[:2], "secondaryFaultDomainHostIds": hosts[2:]}
    adopted.change(vsanStretchedCluster=sites | moved | {"preferredFaultDomainName": "north"})
    assert domains_of(cluster) == ["north", "north", "Secondary"]
    assert "VSANVcRemoveWitnessHost" not in lab.mutations()

    assert "witness" in adopted.change(vsanStretchedCluster=None).preview.warnings[0]
    assert "vsanStretchedCluster" not in adopted.outputs


@pytest.mark.parametrize("lagging", ["config.vsanHostConfig", "configurationEx.vsanHostConfig"])
def test_case_132_vcenters_copy_may_lag(lab, engine, adopted, hosts, lagging):
    adopted.change(vsanEnabled=True)
    domains = [{"faultDomains": [{"name": "left", "hostIds": hosts[:1]}]}]
    edit = {"vsanDiskGroups": [group(hosts[0], 0, 1)], "vsanFaultDomains": domains}
    lab.property_rule("ignore", lagging)
    running = engine.start(adopted.up, adopted.program | edit, preview=False)
    engine.wait_for_status("waiting for vCenter to show the change")
    lab.clear_property_rules()
    assert running.result().op == "update"
    assert settled(adopted)
