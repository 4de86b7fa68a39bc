"""A standalone ESXi host."""

import pytest

from harness import EXAMPLES, Failed
from harness.images import disk, ova, properties_in

pytestmark = pytest.mark.lab("-esxi")


def delivered(lab, name):
    return [properties_in(boot["environment"]) for boot in lab.boots(name)]


def clone(lab, name, source=None, **settings):
    place = {"resourcePoolId": lab.pool_id, "datastoreId": lab.datastore_id}
    return place | {"name": name, "clone": {"templateUuid": source or lab.template_uuid}} | settings


def test_case_27_twenty_vms_at_once_from_one_url(lab, engine, program, web):
    url = web.add("cloud.ova", ova(disk(1 << 20)))
    macs = {f"node{n}": f"00:50:56:00:00:{n:02}" for n in range(20)}
    adapter = {"networkId": lab.network_id, "adapterType": "e1000", "useStaticMac": True}

    def deploy(name):
        wishes = program(url, name, {"diskProvisioning": "thin"}, {"hostname": name})
        wishes["networkInterfaces"] = [adapter | {"macAddress": macs[name]}]
        return engine.create(
            "VirtualMachine", wishes | {"disks": [{"label": "a", "size": 35}]}, name
        )

    vms = engine.parallel(deploy, macs)
    for vm, (name, mac) in zip(vms, macs.items(), strict=True):
        [boot] = lab.boots(name)
        assert (boot["macs"], boot["diskBytes"]) == ([mac], [35 << 30])
        assert properties_in(boot["environment"])["hostname"] == name
        assert vm.outputs["vmxPath"] == f"{name}/{name}.vmx"
    assert [upload["bytes"] for upload in lab.transfers()["uploads"]] == [1 << 20] * 20
    assert set(engine.parallel(lambda vm: (vm.refresh().op, vm.preview().op), vms)) == {
        ("same",) * 2
    }
    assert sum(web.sent) == len(web.files["cloud.ova"])


def test_case_30_properties_reach_the_guest_at_every_power_on(
    lab, engine, program, image, tmp_path
):
    user_data = "#cloud-config\n\truncmd: [\"a <b> & 'c' ü\"]\r\n"
    vm = engine.create("VirtualMachine", program(image, properties={"user-data": user_data}))
    (tmp_path / "cloud.ova").unlink()
    assert vm.refresh().op == vm.preview().op == "same"
    vm.up(vm.program | {"memory": 512})
    renamed = program(image, properties={"user-data": user_data, "hostname": "new"}, memory=512)
    assert "restart" in vm.up(renamed).preview.warnings[0]
    vm.up(renamed | {"powerState": "off"})
    vm.up(program(image, properties={"user-data": user_data}, memory=512, powerState="on"))
    boots = delivered(lab, "web")
    assert [boot["hostname"] for boot in boots] == ["guest", "guest", "new", "guest"]
    assert {(boot["user-data"], boot["build"]) for boot in boots} == {(user_data, "7")}
    with pytest.raises(Failed, match='no property "hostnme"') as refusal:
        vm.up(program(image, properties={"hostnme": "x"}, memory=512))
    assert refusal.value.in_preview


@pytest.mark.parametrize("source", ["image", "clone"])
def test_case_4_one_name_for_two_resources(lab, engine, program, image, source):
    def create(n):
        wishes = program(image) if source == "image" else clone(lab, "web")
        try:
            return engine.create("VirtualMachine", wishes | {"annotation": n}, n)
        except Failed as error:
            return error

    loser, winner = sorted(engine.parallel(create, "ab"), key=lambda r: not isinstance(r, Failed))
    assert "name conflict" in str(loser)
    assert "name conflict" in str(create("c"))
    assert lab.vm(winner.id).config.annotation == winner.name
    assert len(lab.boots("web")) == 1
    assert winner.refresh().op == winner.preview().op == "same"
    assert {f.split("/")[0] for f in lab.files() if "web" in f} == {"[LocalDS_0] web"}


def test_a_clone_is_a_copy_of_the_disks(lab, engine):
    before, source = lab.files(), lab.describe("linux-template")
    vm = engine.resource("VirtualMachine")
    vm.up(clone(lab, "web", memory=4096))
    copy = lab.describe("web")
    assert [d["size"] for d in copy["disks"]] == [d["size"] for d in source["disks"]]
    assert all(d["file"].startswith("[LocalDS_0] web/") for d in copy["disks"])
    assert copy["nics"][0]["mac"] != source["nics"][0]["mac"]
    assert (vm.outputs["guestId"], vm.outputs["numCpus"], vm.outputs["memory"]) == (
        "ubuntu64Guest",
        2,
        4096,
    )
    assert vm.refresh().op == vm.preview().op == "same"
    with pytest.raises(Failed, match="power it off"):
        engine.create("VirtualMachine", clone(lab, "second", vm.id))
    vm.destroy()
    assert (lab.files(), lab.describe("linux-template")) == (before, source)


def test_a_clone_never_enters_the_folder_of_another(lab, engine, save):
    theirs = {"datastore": "LocalDS_0", "sourceFile": save("x", b"x"), "createDirectories": True}
    engine.create("File", theirs | {"destinationFile": "web/web.vmdk"})
    before = lab.files()
    vm = engine.resource("VirtualMachine")
    assert "web exists and is left as it is" in vm.up(clone(lab, "web")).warnings[-1]
    assert vm.outputs["vmxPath"] == "web_1/web.vmx"
    vm.destroy()
    assert lab.files() == before


@pytest.mark.parametrize(("method", "nth"), [("CopyVirtualDisk_Task", 2), ("CreateVM_Task", 1)])
def test_a_failed_clone_leaves_nothing(lab, leaves_nothing, method, nth):
    lab.fault("task-error", method=method, nth=nth, fault="NoDiskSpace")
    with leaves_nothing("NoDiskSpace") as vm:
        vm.up(clone(lab, "web"))
    assert vm.up(clone(lab, "web")).op == "create"


@pytest.mark.parametrize(
    "wish",
    [
        {"clone": {"customize": {"linuxOptions": {"hostName": "a", "domain": "b"}}}},
        {"clone": {"linkedClone": True}},
        {"template": True},
        {"folder": "web"},
        {"evcMode": "intel-skylake"},
        {"tags": ["urn:vmomi:InventoryServiceTag:a:GLOBAL"]},
        {"customAttributes": {"101": "a"}},
        {"storagePolicyId": "aa6d5a82-1c88-45da-85d3-3d74b91a5bad"},
    ],
    ids=lambda wish: next(iter(wish.get("clone", wish))),
)
def test_what_needs_vcenter_says_so_before_anything_is_made(lab, engine, wish):
    wishes = clone(lab, "web")
    wishes |= wish | {"clone": wishes["clone"] | wish.get("clone", {})}
    with pytest.raises(Failed, match="needs vCenter"):
        engine.resource("VirtualMachine").preview(wishes)
    with pytest.raises(Failed, match="needs vCenter"):
        engine.create("VirtualMachine", wishes)
    assert lab.mutations() == []


@pytest.mark.lab("-free-licence")
def test_a_free_licence_says_so_before_the_download(lab, engine, program, web):
    wishes = program(web.add("cloud.ova", ova()))
    with pytest.raises(Failed, match="free ESXi licence"):
        engine.resource("VirtualMachine").preview(wishes)
    with pytest.raises(Failed, match="free ESXi licence"):
        engine.create("VirtualMachine", wishes)
    assert (lab.mutations(), web.sent) == ([], [])


def test_pools_port_groups_and_lookups_need_no_datacenter(lab, engine, program, image):
    host = engine.invoke("getHost")
    child = {"name": "lab", "parentResourcePoolId": host["resourcePoolId"]}
    pool = engine.create("ResourcePool", child)
    switch = {"name": "dmz", "hostSystemId": host["id"], "virtualSwitchName": "vSwitch0"}
    group = engine.create("HostPortGroup", switch)
    assert engine.invoke("getResourcePool", child)["id"] == pool.id
    assert engine.invoke("getDatastore", {"name": "LocalDS_0"})["id"] == lab.datastore_id
    assert engine.invoke("getNetwork", {"name": "dmz"})["id"]
    wishes = program(
        image, deploy={"ovfNetworkMap": {"VM Network": group.id}}, resourcePoolId=pool.id
    )
    vm = engine.create("VirtualMachine", wishes)
    assert lab.describe("web")["nics"][0]["network"] == "dmz"
    assert engine.invoke("getVirtualMachine", {"name": "web"})["id"] == vm.id
    assert vm.refresh().op == vm.preview().op == "same"


def test_the_example(lab, new_stack, web):
    stack = new_stack(EXAMPLES / "esxi-ubuntu-py")
    image = web.add("ubuntu.ova", ova())
    stack.configure({"image": image, "datastore": "LocalDS_0", "password": "open sesame"})
    names = [f"ubuntu-{n}" for n in (1, 2, 3)]
    assert stack.up().changes == dict.fromkeys(names, "create")
    for name in names:
        [found] = delivered(lab, name)
        assert (found["hostname"], found["password"]) == (name, "open sesame")
        assert stack.outputs()[name] == lab.describe(name)["ipAddress"]
    assert stack.refresh().changes == stack.preview().changes == {}
    assert stack.destroy().changes == dict.fromkeys(names, "delete")
