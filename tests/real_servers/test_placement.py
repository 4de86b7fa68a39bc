"""DRS, Storage DRS, storage policies and confined accounts."""

import json

import pytest

from harness import Failed
from real_servers.checks import assert_settled, up


def host(lab):
    return lab.describe("web")["host"]


@pytest.mark.parametrize("source", ["clone", "scratch", "image"])
def test_case_54_a_pinned_vm_is_moved_back_after_power_on(lab, vm, clone, busy_host, image, source):
    origin = {
        "clone": {},
        "scratch": {"clone": None, "guestId": "otherGuest", "disks": [{"label": "os", "size": 1}]},
        "image": {"clone": None, "ovfDeploy": {"localOvfPath": image}},
    }[source]
    program = clone(hostSystemId=busy_host, memory=1024) | origin
    for memory in (1024, 512):
        with lab.recording() as calls:
            up(vm, program | {"memory": memory})
        assert calls.mutations[calls.mutations.index("PowerOnVM_Task") + 1] == "RelocateVM_Task"
        assert host(lab) == vm.outputs["hostSystemId"] == busy_host
    assert_settled(lab, vm)


def test_case_54_when_drs_insists_it_warns_and_moves_no_more(lab, vm, clone, busy_host):
    lab.control("POST", "/drs", insists=True)
    [warning] = vm.up(clone(hostSystemId=busy_host)).warnings
    assert "hostSystemId" in warning and "DRS" in warning
    assert lab.mutations().count("RelocateVM_Task") == 1
    assert host(lab) != busy_host
    assert_settled(lab, vm, may_warn=True)


def test_case_54_a_move_back_that_fails_is_tried_again(lab, vm, clone, busy_host):
    lab.fault("task-error", method="RelocateVM_Task", fault="NoPermission")
    with pytest.raises(Failed, match="moving back"):
        vm.up(clone(hostSystemId=busy_host))
    lab.clear_faults()
    vm.up()
    assert host(lab) == busy_host
    assert_settled(lab, vm)


def test_case_54_a_vm_that_names_no_host_stays_where_drs_starts_it(lab, vm, clone, busy_host):
    up(vm, clone(hostSystemId=busy_host, powerState="off"))
    lab.mark()
    result = vm.up(clone(powerState="on"))
    assert host(lab) == result.outputs["hostSystemId"] != busy_host
    assert result.preview.outputs.get("hostSystemId") != busy_host
    assert "RelocateVM_Task" not in lab.mutations()


@pytest.fixture
def policy(engine):
    return engine.invoke("getPolicy", {"name": "vSAN Default Storage Policy"})["id"]


def policies(lab):
    described = lab.describe("web")
    return [described["storagePolicy"], *(disk["storagePolicy"] for disk in described["disks"])]


def deployment(lab):
    [request] = [call for call in lab.requests() if "action=deploy" in call.target]
    return json.loads(request.body)


def test_case_64_an_image_item_is_deployed_with_its_policy(lab, vm, clone, library_item, policy):
    up(vm, clone(storagePolicyId=policy) | {"clone": {"templateUuid": library_item("ovf")}})
    assert deployment(lab)["deployment_spec"].get("storage_profile_id") == policy
    assert policies(lab) == [policy, policy]
    assert_settled(lab, vm)


def test_case_64_a_template_item_is_deployed_with_its_policy(lab, vm, clone, library_item, policy):
    source = {"templateUuid": library_item("vm-template")}
    up(vm, clone(storagePolicyId=policy) | {"clone": source})
    spec = deployment(lab)["spec"]
    sent = [spec[part].get("storage_policy") for part in ("vm_home_storage", "disk_storage")]
    assert sent == [{"type": "USE_SPECIFIED_POLICY", "policy": policy}] * 2
    assert policies(lab) == [policy, policy]


@pytest.mark.parametrize(
    ("declared", "sent"),
    [({}, "thin"), ({"thinProvisioned": False}, "thick")],
    ids=["by default", "thick"],
)
def test_case_64_an_image_item_is_deployed_with_a_provisioning_type(
    lab, vm, clone, library_item, declared, sent
):
    disks = [{"label": "os", "size": 10} | declared]
    up(vm, clone(disks=disks) | {"clone": {"templateUuid": library_item("ovf")}})
    assert deployment(lab)["deployment_spec"].get("storage_provisioning") == sent
    assert lab.describe("web")["disks"][0]["thin"] == (sent == "thin")


def test_case_64_a_move_carries_the_policies(lab, vm, clone, policy, vsan_id):
    disks = [{"label": "os", "size": 20, "storagePolicyId": policy}]
    program = clone("vapp-template", storagePolicyId=policy, disks=disks)
    up(vm, program)
    lab.mark()
    up(vm, program | {"datastoreId": vsan_id})
    [move] = lab.requests().of("RelocateVM_Task")
    sent = [move.xml.findtext(f"spec/{part}profile/profileId") for part in ("", "disk/")]
    assert sent == policies(lab) == [policy, policy]
    assert_settled(lab, vm)


@pytest.mark.parametrize("source", ["image", "ovf", "vm-template", "clone"])
def test_case_65_an_account_confined_to_a_pool_deploys(
    lab, new_engine, clone, image, library_item, source
):
    program = clone()
    if source == "image":
        program |= {"clone": None, "ovfDeploy": {"localOvfPath": image}}
    elif source != "clone":
        program |= {"clone": {"templateUuid": library_item(source)}}
    vm = new_engine(lab, user="pool-user@vsphere.local").resource("VirtualMachine")
    up(vm, program)
    assert lab.describe("web")["powerState"] == "poweredOn"
    assert_settled(lab, vm)


def test_case_66_the_best_recommendation_without_other_moves_is_taken(lab, engine, clone):
    pod = {"datastoreId": None, "datastoreClusterId": lab.find("DC0/datastore/DC0_POD0")._moId}
    scratch = {"clone": None, "guestId": "otherGuest", "disks": [{"label": "os", "size": 1}]}
    with engine.shared():
        engine.create("VirtualMachine", clone(name="cloned", **pod), "cloned")
        engine.create("VirtualMachine", clone(name="built", **pod) | scratch, "built")
        moved = engine.create("VirtualMachine", clone(name="moved", datastoreId=None), "moved")
        up(moved, clone(name="moved", **pod))
    homes = [lab.describe(name)["vmx"].split()[0] for name in ("cloned", "built", "moved")]
    assert homes == ["[PodDS_0]", "[PodDS_1]", "[PodDS_0]"]


@pytest.mark.parametrize("power", ["on", "off"])
def test_case_68_a_change_of_pool_keeps_the_host(lab, engine, vm, clone, power):
    pool = engine.create("ResourcePool", {"name": "a", "parentResourcePoolId": lab.pool_id})
    up(vm, clone(powerState=power))
    before = host(lab)
    up(vm, clone(powerState=power, resourcePoolId=pool.id))
    assert (lab.describe("web")["pool"], host(lab)) == (pool.id, before)


def test_case_68_a_pool_of_another_cluster_takes_another_host(lab, vm, clone):
    standalone = lab.find("DC0/host/DC0_H0").resourcePool._moId
    up(vm, clone(resourcePoolId=standalone))
    up(vm, clone())
    assert host(lab) in [each._moId for each in lab.find("DC0/host/DC0_C0").host]
