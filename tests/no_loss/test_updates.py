"""An update does what its preview showed, cuts no power unasked, and loses nothing if it fails."""

import base64

import pytest
from pyVmomi import vim

from harness import Failed, Secret, outside


def test_case_97_drift_that_the_preview_did_not_show_is_left_for_the_next(lab, vm, clone):
    vm.up(clone(numCpus=2))
    elsewhere = lab.find("DC0/datastore/LocalDS_1")
    outside.power_off(lab, vm)
    lab.wait(lab.vm(vm.id).RelocateVM_Task(vim.vm.RelocateSpec(datastore=elsewhere)))
    lab.reconfigure(vm.id, numCPUs=4)
    lab.wait(lab.vm(vm.id).PowerOnVM_Task())
    lab.mark()
    result = vm.up(clone(numCpus=2, annotation="new"))
    assert lab.mutations() == ["ReconfigVM_Task"]
    assert (lab.describe("web")["numCpus"], lab.vm(vm.id).config.annotation) == (4, "new")
    assert sorted(it.split()[0] for it in result.warnings) == ["datastoreId", "numCpus"]
    assert vm.up().diff == {"datastoreId": "update", "numCpus": "update"}
    assert lab.describe("web")["numCpus"] == 2


def test_case_97_holds_for_other_resources(lab, engine):
    program = {"name": "a", "parentResourcePoolId": lab.pool_id, "cpuLimit": 1000}
    pool = engine.create("ResourcePool", program)
    lab.object("ResourcePool", pool.id).UpdateConfig("b")
    pool.up(program | {"cpuLimit": 2000})
    assert lab.object("ResourcePool", pool.id).name == "b"
    assert pool.preview().diff == {"name": "update"}


def test_case_98_a_slow_guest_keeps_its_power_and_is_started_later(lab, vm, clone):
    vm.up(clone())
    lab.guest(vm="web", shutdown="hang")
    with pytest.raises(Failed, match="timed out"):
        vm.up(clone(memory=1024, shutdownWaitTimeout=600), timeouts={"update": 1})
    assert "PowerOffVM_Task" not in lab.mutations()
    outside.power_off(lab, vm)
    vm.up(timeouts={})
    assert (lab.describe("web")["memory"], lab.describe("web")["powerState"]) == (1024, "poweredOn")


@pytest.mark.all_faults
def test_case_98_a_guest_that_does_not_stop_names_force_power_off(lab, vm, clone):
    vm.up(clone())
    lab.guest(vm="web", shutdown="hang")
    with pytest.raises(Failed, match="did not shut down.*forcePowerOff"):
        vm.up(clone(memory=1024, shutdownWaitTimeout=1))
    assert "PowerOffVM_Task" not in lab.mutations()


@pytest.mark.parametrize("change", [{"memory": 1024}, {"powerState": "off"}, {"template": True}])
def test_case_98_a_vm_without_tools_is_told_at_preview(lab, vm, clone, change):
    lab.guest(story="no-tools")
    program = clone(waitForGuestNetTimeout=0)
    vm.up(program)
    # It has had no time to start Tools, so the stack cannot be sure yet.
    assert "unless forcePowerOff" in vm.preview(program | change).warnings[-1]
    with pytest.raises(Failed, match="forcePowerOff.*VMware Tools"):
        vm.up(program | change)
    vm.refresh()
    with pytest.raises(Failed, match="forcePowerOff.*VMware Tools") as failure:
        vm.up(program | change)
    assert failure.value.in_preview
    vm.up(program | change | {"forcePowerOff": True})
    assert "PowerOffVM_Task" in lab.mutations()


@pytest.mark.parametrize("failing", ["PowerOnVM_Task", "the boot order"])
@pytest.mark.parametrize("reverts", [False, True])
def test_case_92_an_attached_file_survives_a_failed_update(
    lab, engine, vm, clone, failing, reverts
):
    volume = {"datastore": "LocalDS_0", "vmdkPath": "volume.vmdk", "size": 1}
    engine.create("VirtualDisk", volume)
    vm.up(clone())
    program = clone(memory=1024, bootOrder=["disk"])
    file = {"attach": True, "datastoreId": lab.datastore_id, "path": "volume.vmdk"}
    program["disks"][1] = {"label": "data", "unitNumber": 1} | file
    rule = {"method": failing} if "Task" in failing else {"method": "ReconfigVM_Task", "nth": 2}
    lab.fault("task-error", fault="NoPermission", **rule)
    with pytest.raises(Failed):
        vm.up(program)
    if reverts:
        with pytest.raises(Failed, match="would take over the attached disk"):
            vm.up(clone())
    vm.destroy()
    assert "[LocalDS_0] volume.vmdk" in lab.files()


@pytest.mark.parametrize("last_unit", [3, 2], ids=["units stay", "units shift too"])
def test_case_93_labels_that_shift_along_the_disks_are_refused(vm, clone, last_unit):
    def program(*disks):
        entries = [{"unitNumber": unit, "size": size} for unit, size in disks]
        return clone(disks=[{"label": f"disk{i}"} | entry for i, entry in enumerate(entries)])

    vm.up(program((0, 40), (1, 10), (2, 2), (3, 3)))
    with pytest.raises(Failed, match=r"disks\[2\].label.*disk3"):
        vm.up(program((0, 40), (1, 10), (last_unit, 3)), preview=False)


def user_data(lab):
    return base64.b64decode(lab.describe("web")["extraConfig"]["guestinfo.userdata"])


def test_case_108_user_data_moves_between_cloud_init_and_extra_config(lab, vm, clone):
    keys = {"guestinfo.userdata": "Zmlyc3Q=", "guestinfo.userdata.encoding": "base64"}
    for guest_data in ({"cloudInit": {"userData": "first"}}, {"extraConfig": keys}) * 2:
        vm.up(clone(**guest_data))
        assert keys.items() <= lab.describe("web")["extraConfig"].items()


WRITE_ONLY = {
    "cloudInit": lambda text: {"cloudInit": {"userData": text}},
    "guestinfo": lambda text: {"extraConfig": {"guestinfo.role": text}},
    "password": lambda text: {"vapp": {"properties": {"password": Secret(text)}}},
}


@pytest.mark.parametrize("kind", WRITE_ONLY)
@pytest.mark.parametrize("failing", ["PowerOnVM_Task", "the boot order"])
def test_case_109_a_value_that_cannot_be_read_is_sent_again(lab, vm, clone, kind, failing):
    good = clone("vapp-template", **WRITE_ONLY[kind]("good-text"))
    vm.up(good)
    rule = {"method": failing} if "Task" in failing else {"method": "ReconfigVM_Task", "nth": 2}
    lab.fault("task-error", fault="NoPermission", **rule)
    with pytest.raises(Failed):
        vm.up(good | WRITE_ONLY[kind]("bad-text") | {"numCpus": 4, "bootOrder": ["disk"]})
    vm.refresh()
    lab.mark()
    assert vm.up(good).preview.diff
    sent = "".join(request.body for request in lab.requests().of("ReconfigVM_Task"))
    assert "good-text" in sent or base64.b64encode(b"good-text").decode() in sent
    assert vm.preview().op == "same"


def test_case_109_a_value_that_only_the_failed_update_had_is_removed(lab, vm, clone):
    vm.up(clone())
    lab.fault("task-error", fault="NoPermission", method="ReconfigVM_Task", nth=2)
    with pytest.raises(Failed):
        vm.up(clone(cloudInit={"userData": "bad"}, bootOrder=["disk"]))
    assert user_data(lab) == b"bad"
    vm.up(clone())
    assert "guestinfo.userdata" not in lab.describe("web")["extraConfig"]


@pytest.mark.parametrize("when", ["create", "update"])
def test_case_110_the_brackets_of_a_path_count(lab, engine, vm, clone, when):
    for datastore in ("LocalDS_0", "LocalDS_1"):
        engine.create(
            "VirtualDisk", {"datastore": datastore, "vmdkPath": "x.vmdk", "size": 1}, datastore
        )
    if when == "update":
        vm.up(clone())
    entry = {"label": "x", "unitNumber": 2, "attach": True, "path": "[LocalDS_1] x.vmdk"}
    lab.mark()
    for wrong in (
        {"disks": [*clone()["disks"], entry | {"datastoreId": lab.datastore_id}]},
        {"cdroms": [{"path": "[LocalDS_1] iso/rescue.iso"}]},
    ):
        with pytest.raises(Failed, match="path names the datastore LocalDS_1"):
            vm.up(clone(**wrong), preview=False)
    assert lab.mutations() == []
    entry["datastoreId"] = lab.find("DC0/datastore/LocalDS_1")._moId
    vm.up(clone(disks=[*clone()["disks"], entry]))
    assert lab.describe("web")["disks"][2]["file"] == "[LocalDS_1] x.vmdk"


def test_case_111_the_letter_case_of_a_key_is_no_change(lab, vm, clone):
    vm.up(clone(extraConfig={"my.Key": "1"}))
    assert vm.up(clone(extraConfig={"My.key": "1"})).op == "same"
    assert vm.refresh().op == "same"
    vm.up(clone(extraConfig={"MY.KEY": "2"}))
    live = lab.describe("web")["extraConfig"]
    assert [value for key, value in live.items() if key.lower() == "my.key"] == ["2"]
    with pytest.raises(Failed, match="are one key"):
        vm.preview(clone(extraConfig={"a": "1", "A": "2"}))


def test_case_112_a_key_may_end_in_a_backslash(lab, new_stack, clone):
    stack = new_stack()
    for value in ("1", "2"):
        web = {"type": "VirtualMachine", "properties": clone(extraConfig={"a\\": value})}
        stack.use({"resources": {"web": web}}).up()
    assert lab.describe("web")["extraConfig"]["a\\"] == "2"


def test_case_112_what_cannot_be_sent_is_refused_at_preview(vm, clone):
    with pytest.raises(Failed, match="annotation holds the control character U.001B"):
        vm.preview(clone(annotation="\x1b[1m"))
    with pytest.raises(Failed, match="cloudInit takes the inputs past the limit of 2 MiB"):
        vm.preview(clone(cloudInit={"userData": "x" * (7 << 20)}))
    assert vm.preview(clone(cloudInit={"userData": "\x1b[1m"})).op == "create"


def test_case_112_a_vm_at_the_limit_stays_in_state_after_a_failure(lab, new_stack, clone):
    stack = new_stack()
    for letter in "xy":
        lab.fault("task-error", fault="NoPermission", method="PowerOnVM_Task")
        program = clone(cloudInit={"userData": letter * ((2 << 20) - 2000)})
        stack.use({"resources": {"web": {"type": "VirtualMachine", "properties": program}}})
        stack.logs_events = False
        stack.up(check=False)
        [error] = stack.resources()["web"]["initErrors"]
        assert "powering on" in error
        assert letter * 9 in str(stack.resources()["web"]["outputs"]["cloudInit"])


def test_case_117_an_import_leaves_the_datastore_to_storage_drs(lab, engine, vm, clone):
    pod = lab.find("DC0/datastore/DC0_POD0")
    program = clone(datastoreId=None, datastoreClusterId=pod._moId)
    program["disks"][1]["datastoreId"] = lab.datastore_id
    vm.up(program)
    imported = engine.import_("VirtualMachine", vm.id)
    assert (imported.program["datastoreClusterId"], imported.program.get("datastoreId")) == (
        pod._moId,
        None,
    )
    assert [disk.get("datastoreId") for disk in imported.program["disks"]] == [
        None,
        lab.datastore_id,
    ]
    assert imported.up().op == "same"


def test_case_97_holds_for_a_disk_whose_index_shifts(lab, vm, clone):
    def logs():
        return outside.devices(lab, vm, outside.Device.VirtualDisk)[-1]

    program = clone()
    program["disks"].append({"label": "logs", "size": 1, "unitNumber": 2, "ioLimit": 100})
    vm.up(program)
    disk = logs()
    disk.storageIOAllocation.limit = 500
    outside.change_device(lab, vm, "edit", disk)
    del program["disks"][1]
    vm.up(program)
    assert (len(lab.describe("web")["disks"]), logs().storageIOAllocation.limit) == (2, 500)


def test_a_value_in_doubt_is_never_sent_as_such(lab, vm, clone):
    def program(text, **more):
        live = {"extraConfig": {"guestinfo.role": text}, "extraConfigRebootRequired": False}
        return clone(cloudInit={"userData": text}, **live, **more)

    vm.up(program("a"))
    lab.fault("task-error", fault="NoPermission", method="ReconfigVM_Task", nth=2)
    with pytest.raises(Failed):
        vm.up(program("b", bootOrder=["disk"]))
    vm.refresh()
    vm.up(program("b", memory=1024), ignore_changes=["extraConfig", "cloudInit"])
    assert (lab.describe("web")["extraConfig"]["guestinfo.role"], user_data(lab)) == ("a", b"a")


def test_a_librarys_password_can_be_changed_after_a_failure(lab, engine):
    def program(password):
        login = {"authenticationMethod": "BASIC", "username": "vcsp", "password": password}
        return {"storageBackings": [lab.datastore_id], "publication": login | {"published": True}}

    library = engine.create("ContentLibrary", program("first-password"))
    lab.fault("503", method="PATCH", count=-1)
    with pytest.raises(Failed):
        library.up(program("second-password"), timeouts={"update": 1})
    lab.clear_faults()
    assert library.up(program("second-password")).op == "update"
