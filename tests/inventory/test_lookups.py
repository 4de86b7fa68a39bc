import pytest
from pyVmomi import vim

from harness import Failed

DC = {"datacenterId": "datacenter-1"}


def move_into_new_folders(lab, path, *folders):
    entity = lab.find(path)
    parent = entity.parent
    for name in folders:
        parent = parent.CreateFolder(name)
    lab.wait(parent.MoveIntoFolder_Task([entity]))
    return entity._moId


def test_each_form_of_a_name_finds_the_same_object(lab, engine):
    store = move_into_new_folders(lab, "DC0/datastore/LocalDS_1", "fast tier", "b")
    cluster = move_into_new_folders(lab, "DC0/host/DC0_C0", "row 1")
    move_into_new_folders(lab, "DC0/host/DC0_H0", "edge")
    network = move_into_new_folders(lab, "DC0/network/VM Network", "lan side")
    pod_member = lab.find("DC0/datastore/DC0_POD0").childEntity[0]._moId
    forms = {
        ("getDatastore", store): [
            "LocalDS_1",
            "fast tier/b/LocalDS_1",
            "./fast tier/b/LocalDS_1",
            "/DC0/datastore/fast tier/b/LocalDS_1",
            "Local*1",
            "*/b/*",
            store,
        ],
        ("getDatastore", pod_member): ["PodDS_0", "DC0_POD0/PodDS_0"],
        ("getComputeCluster", cluster): ["DC0_C0", "row 1/DC0_C0", "/DC0/host/row 1/DC0_C0"],
        ("getHost", "host-37"): ["DC0_C0_H0", "row 1/DC0_C0/DC0_C0_H0"],
        ("getHost", "host-21"): ["DC0_H0", "edge/DC0_H0", "/DC0/host/edge/DC0_H0/DC0_H0"],
        ("getResourcePool", "resgroup-27"): ["row 1/DC0_C0/Resources", "row 1/DC0_C0"],
        ("getNetwork", network): ["VM Network", "lan side/VM Network", "/DC0/network/*/VM Network"],
    }
    with engine.shared():
        for (function, id), names in forms.items():
            for name in names:
                for scope in (DC, {}):
                    assert engine.invoke(function, scope | {"name": name})["id"] == id, name


def test_results(lab, engine):
    child = lab.object("ResourcePool", "resgroup-27").CreateResourcePool("a%2fb", pool_spec())
    summary = lab.object("Datastore", lab.datastore_id).summary
    with engine.shared():
        datacenter = engine.invoke("getDatacenter", {})
        assert datacenter["id"] == "datacenter-1"
        assert set(datacenter["virtualMachines"]) == {vm.name for vm in lab.all("VirtualMachine")}
        assert engine.invoke("getDatastore", {"name": "LocalDS_0"})["stats"] == {
            "capacity": str(summary.capacity),
            "free": str(summary.freeSpace),
        }
        cluster = engine.invoke("getComputeCluster", {"name": "DC0_C0"})
        assert cluster["resourcePoolId"] == "resgroup-27"
        assert engine.invoke("getHost", DC | {"name": "DC0_H0"})["resourcePoolId"] == "resgroup-23"
        for scope in (DC, {"parentResourcePoolId": "resgroup-27"}):
            assert engine.invoke("getResourcePool", scope | {"name": "a/b"})["id"] == child._moId


def pool_spec():
    def allocation():
        shares = vim.SharesInfo(level="normal", shares=0)
        return vim.ResourceAllocationInfo(
            reservation=0, expandableReservation=True, limit=-1, shares=shares
        )

    return vim.ResourceConfigSpec(cpuAllocation=allocation(), memoryAllocation=allocation())


def test_folders(lab, engine):
    nested = lab.find("DC0/vm/Templates/Windows Server")._moId
    forms = {
        "/": lab.content.rootFolder._moId,
        "/DC0/vm": "group-2",
        "/DC0/vm/Templates/Windows Server/": nested,
        "DC0/vm/Templates/Windows Server": nested,
        "Windows Server": nested,
    }
    with engine.shared():
        assert {path: engine.invoke("getFolder", {"path": path})["id"] for path in forms} == forms


def test_a_second_datacenter_must_be_told_apart(lab, engine):
    other = lab.content.rootFolder.CreateFolder("europe").CreateDatacenter("DC 1")
    with engine.shared():
        for name in ("DC 1", "europe/DC 1", "/europe/DC 1"):
            assert engine.invoke("getDatacenter", {"name": name})["id"] == other._moId
        with pytest.raises(Failed, match=r"/DC0 \(datacenter-1\), /europe/DC 1 \(datacenter-"):
            engine.invoke("getDatacenter", {})
        with pytest.raises(Failed, match="no datastore"):
            engine.invoke("getDatastore", {"name": "LocalDS_0", "datacenterId": other._moId})


def test_case_33_a_name_with_a_slash_is_found_as_displayed_and_escaped(lab, engine):
    id = lab.find("DC0/network/v10 10.0.0.0%2f24")._moId
    with engine.shared():
        for name in ("v10 10.0.0.0/24", "v10 10.0.0.0%2f24", "/DC0/network/v10 10.0.0.0/24"):
            assert engine.invoke("getNetwork", DC | {"name": name})["id"] == id


def test_case_35_a_shared_name_needs_a_filter(lab, engine):
    ids = {n._wsdlName: n._moId for n in lab.all("Network") if n.name == "shared-name"}
    switch = lab.find("DC0/network/DVS0").uuid
    name = DC | {"name": "shared-name"}
    with engine.shared():
        with pytest.raises(Failed, match="more than one network.*filters") as error:
            engine.invoke("getNetwork", name)
        assert len(ids) == 2 and all(id in str(error.value) for id in ids.values())
        for kind, id in ids.items():
            found = engine.invoke("getNetwork", name | {"filters": [{"networkType": kind}]})
            assert (found["id"], found["type"]) == (id, kind)
        found = engine.invoke("getNetwork", name | {"distributedVirtualSwitchUuid": switch})
        assert found["id"] == ids["DistributedVirtualPortgroup"]


def test_a_vpc_subnet_is_told_by_its_folders(lab, engine):
    id = move_into_new_folders(lab, "DC0/network/VM Network", "NSX Managed Folders", "p", "v")
    subnet = {"name": "VM Network", "vpcId": "v"}
    assert engine.invoke("getNetwork", subnet | {"vpcProjectId": "p"})["id"] == id
    with pytest.raises(Failed, match="rule out"):
        engine.invoke("getNetwork", subnet)


def test_a_network_is_waited_for(lab, engine):
    late = {"name": "late/VM Network", "retryTimeout": 60, "retryInterval": 100}
    running = engine.start(engine.invoke, "getNetwork", late)
    lab.wait_for_request("RetrievePropertiesEx")
    id = move_into_new_folders(lab, "DC0/network/VM Network", "late")
    assert running.result()["id"] == id


def test_errors_say_what_to_change(engine):
    cases = [
        ("getDatastore", {"name": "nope"}, 'no datastore named "nope"; check its spelling'),
        ("getDatastore", {"name": "x", "datacenterId": "DC0"}, "datacenterId must be the id"),
        ("getDatastore", {"name": "x", "datacenterId": "datacenter-9"}, "no datacenter"),
        ("getComputeCluster", {"name": "DC0_H0"}, "no cluster"),
        ("getHost", DC, r"more than one host: .*\(host-21\)"),
        ("getResourcePool", DC, "set name to the path"),
        ("getResourcePool", {"name": "Resources"}, "/DC0/host/DC0_C0/Resources"),
        ("getFolder", {"path": "/DC0/vm/linux-template"}, "no folder"),
        ("getNetwork", {"name": "DC0_DVPG0", "distributedVirtualSwitchUuid": "x"}, "no switch"),
    ]
    with engine.shared():
        for function, arguments, message in cases:
            with pytest.raises(Failed, match=message):
                engine.invoke(function, arguments)


@pytest.mark.lab("-esxi")
def test_a_standalone_host_needs_no_names(lab, engine):
    child = lab.object("ResourcePool", "ha-root-pool").CreateResourcePool("child", pool_spec())
    cases = [
        ("getDatacenter", {}, "ha-datacenter"),
        ("getDatacenter", {"name": "any"}, "ha-datacenter"),
        ("getHost", {"datacenterId": "ha-datacenter", "name": "any"}, "ha-host"),
        ("getResourcePool", {}, "ha-root-pool"),
        ("getResourcePool", {"name": "child"}, "ha-root-pool"),
        ("getResourcePool", {"name": "child", "parentResourcePoolId": "ha-root-pool"}, child._moId),
        ("getDatastore", {"name": "LocalDS_0"}, lab.datastore_id),
        ("getNetwork", {"name": "VM Network"}, lab.network_id),
    ]
    with engine.shared():
        for function, arguments, id in cases:
            assert engine.invoke(function, arguments)["id"] == id
    assert "set parentResourcePoolId" in str(engine.logs)


def test_cost_does_not_grow_with_unrelated_vms(start_lab, new_engine):
    def cost(lab):
        engine = new_engine(lab)
        with engine.shared():
            engine.invoke("getDatacenter", {"name": "DC0", "listVirtualMachines": False})
            engine.invoke("getFolder", {"path": "Windows Server"})
            engine.invoke("getDatastore", DC | {"name": "LocalDS_0"})
            engine.invoke("getComputeCluster", DC | {"name": "DC0_C0"})
            engine.invoke("getResourcePool", DC | {"name": "*C0/Resources"})
            engine.invoke("getHost", DC | {"name": "DC0_H0"})
            engine.invoke("getNetwork", DC | {"name": "VM Network"})
        return len(lab.requests()), sum(request.entry["bytes"] for request in lab.requests())

    (requests, size), (more_requests, larger) = (
        cost(start_lab()),
        cost(start_lab("-extra-vms", "300")),
    )
    assert more_requests == requests
    assert larger == pytest.approx(size, abs=200)
