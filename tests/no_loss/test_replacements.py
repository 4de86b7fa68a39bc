"""A replacement erases data only with consent, and only once its successor has been checked."""

import pytest

from harness import UNKNOWN, Failed, Secret
from harness.images import ova

DNS = {"dnsServerLists": ["10.1.0.53"]}
EDITS = {
    "template": {"template": "linked-source", "customize": {}},
    "case 85": {"customize": DNS},
    "case 90": {
        "customize": {"networkInterfaces": [{"ipv4Address": "10.1.0.6", "ipv4Netmask": 24}]}
    },
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("sends_outputs", [True, False], ids=["new engine", "old engine"])
def test_a_replacement_needs_consent_and_names_each_disk(
    lab, engine, vm, clone, edit, sends_outputs
):
    engine.sends_old_outputs_to_check = sends_outputs
    first = vm.up(clone(customize={})).id
    lab.mark()
    for preview in (True, False):
        with pytest.raises(
            Failed, match="erase the disk os, the disk data.*ignoreChanges.*allowReplace.*--replace"
        ):
            vm.up(clone(**EDITS[edit]), preview=preview)
    assert lab.mutations() == []
    assert vm.up(clone(**EDITS[edit]), ignore_changes=["clone"]).op == "same"

    result = vm.up(clone(**EDITS[edit], allowReplace=True))
    [warning] = result.preview.warnings
    assert "will be replaced because of clone." in warning
    assert "the disk os, the disk data" in warning
    assert (result.op, result.id != first) == ("replace", True)


def test_the_resources_consent_wins_over_the_providers(engine, vm, clone):
    engine.config["allowReplace"] = True
    vm.up(clone())
    assert vm.preview(clone("linked-source")).op == "replace"
    with pytest.raises(Failed, match="allowReplace"):
        vm.preview(clone("linked-source", allowReplace=False))


def test_asking_for_a_replacement_is_consent(vm, clone):
    vm.up(clone(name=None, replaceTrigger="1"))
    result = vm.up(clone(name=None, replaceTrigger="2"))
    assert result.op == "replace"
    assert "the disk data" in result.warnings[0]
    assert vm.up(clone("linked-source", name=None), replace=True).op == "replace"


def test_an_unknown_cause_says_what_may_be_refused(vm, clone):
    vm.up(clone())
    plan = vm.preview(clone() | {"clone": {"templateUuid": UNKNOWN}})
    assert plan.op == "update"
    assert any("the disk data" in it and "unless allowReplace" in it for it in plan.warnings)


def test_case_84_a_new_password_or_key_changes_nothing(lab, vm, clone):
    def program(secret):
        join = {"joinDomain": "ad.test", "domainAdminUser": "a", "domainAdminPassword": secret}
        windows = {"computerName": "web", "adminPassword": secret, "productKey": secret} | join
        return clone("windows-template", {"linuxOptions": None, "windowsOptions": windows})

    vm.up(program(Secret("first-Secret")))
    lab.mark()
    assert vm.up(program(Secret("second-Secret"))).op == "update"
    assert (lab.mutations(), vm.preview().op) == ([], "same")


def test_case_84_a_newly_signed_url_changes_nothing(engine, vm, clone, tmp_path):
    (tmp_path / "a.ova").write_bytes(ova())
    program = clone(clone=None, disks=None)
    vm.up(program | {"ovfDeploy": {"localOvfPath": str(tmp_path / "a.ova")}})
    # The same VM, as if it had come from a URL.
    for side in (vm.inputs, vm.outputs):
        del side["ovfDeploy"]["localOvfPath"]
        side["ovfDeploy"]["remoteOvfUrl"] = "https://127.0.0.1:1/a.ova?sig=1"
    signed = {"remoteOvfUrl": "https://127.0.0.1:1/a.ova?sig=2"}
    assert vm.preview(program | {"ovfDeploy": signed}).op == "same"


def stack_of_a_template_and_its_clone(lab, trigger, options, **more):
    place = {"resourcePoolId": lab.pool_id, "datastoreId": lab.datastore_id}
    source = {"clone": {"templateUuid": lab.template_uuid}, "replaceTrigger": trigger}
    golden = place | source | {"name": "golden", "template": True}
    web = place | {"name": "web", "clone": {"templateUuid": "${golden.id}"}} | more
    return {
        "resources": {
            "golden": {"type": "VirtualMachine", "properties": golden},
            "web": {"type": "VirtualMachine", "properties": web, "options": options},
        }
    }


@pytest.mark.parametrize("consents", [False, True])
def test_case_86_an_ignored_source_may_be_rebuilt(lab, new_stack, consents):
    options = {"ignoreChanges": ["clone.templateUuid"]}
    stack = new_stack(stack_of_a_template_and_its_clone(lab, "1", options, allowReplace=consents))
    stack.up()
    before = [lab.describe(name)["uuid"] for name in ("golden", "web")]
    stack.use(stack_of_a_template_and_its_clone(lab, "2", options, allowReplace=consents)).up()
    assert lab.describe("golden")["uuid"] != before[0]
    assert lab.describe("web")["uuid"] == before[1]


def test_a_rebuilt_source_takes_its_clone_only_with_consent(lab, new_stack):
    stack = new_stack(stack_of_a_template_and_its_clone(lab, "1", {}))
    stack.up()
    first = lab.describe("web")["uuid"]
    refused = stack.use(stack_of_a_template_and_its_clone(lab, "2", {})).up(check=False)
    assert any("allowReplace" in error for error in refused.errors)
    assert lab.describe("web")["uuid"] == first

    stack.configure({"vsphere:allowReplace": True})
    run = stack.use(stack_of_a_template_and_its_clone(lab, "3", {})).up()
    assert lab.describe("web")["uuid"] != first
    assert any("web will be replaced because of clone" in it for it in run.warnings), run.warnings


@pytest.mark.parametrize("edit", ["unchanged trigger", "withdrawn consent", "typo"])
def test_a_dependent_vm_is_never_deleted_ahead_of_its_source(lab, new_stack, edit):
    trigger = {"clone": {"templateUuid": lab.template_uuid}, "replaceTrigger": "${golden.name}"}
    before, after = {
        "unchanged trigger": (trigger, trigger),
        "withdrawn consent": ({"allowReplace": True}, {}),
        "typo": ({"allowReplace": True}, {"allowReplace": True, "folder": "Tempaltes"}),
    }[edit]
    stack = new_stack(stack_of_a_template_and_its_clone(lab, "1", {}, **before))
    stack.up()
    first = [lab.describe(name)["uuid"] for name in ("golden", "web")]
    stack.use(stack_of_a_template_and_its_clone(lab, "2", {}, **after)).up(check=False)
    assert lab.describe("golden")["uuid"] != first[0]
    assert lab.describe("web")["uuid"] == first[1]


def test_a_snapshot_goes_with_its_vm(lab, new_stack, clone):
    snapshot = {"virtualMachineUuid": "${web.id}", "snapshotName": "a", "description": "a"}
    snapshot = {
        "type": "VirtualMachineSnapshot",
        "properties": snapshot | {"memory": False, "quiesce": False},
    }
    stack = new_stack()
    for trigger in "12":
        web = {"type": "VirtualMachine", "properties": clone(replaceTrigger=trigger)}
        stack.use({"resources": {"web": web, "snapshot": snapshot}}).up()
    assert lab.find("DC0/vm/web").snapshot


def mistakes(lab):
    attached = {"label": "a", "attach": True, "datastoreId": lab.datastore_id, "unitNumber": 2}
    return {
        "folder": {"folder": "Tempaltes"},
        r"disks\[0\].size": {"disks": [{"label": "os", "size": 1}]},
        "networkId": {"networkInterfaces": [{"networkId": "network-999"}]},
        "datastoreId": {"datastoreId": "datastore-999"},
        "hostSystemId": {"hostSystemId": "host-999"},
        "resourcePoolId": {"resourcePoolId": "resgroup-999"},
        "templateUuid": {"clone": {"templateUuid": "42000000-0000-0000-0000-000000000000"}},
        "no file": {"disks": [attached | {"path": "missing.vmdk"}]},
        "no file.*iso": {"cdroms": [{"path": "missing.iso"}]},
        "tags": {
            "tags": ["urn:vmomi:InventoryServiceTag:42000000-0000-0000-0000-000000000000:GLOBAL"]
        },
        "localOvfPath|ovfDeploy": {"clone": None, "ovfDeploy": {"localOvfPath": "/missing.ova"}},
        "guestId": {"guestId": "ubunut64Guest"},
        "hardwareVersion": {"hardwareVersion": 25},
        "customAttributes": {"customAttributes": {"9999": "x"}},
        "storagePolicyId": {"storagePolicyId": "aa6d5a82-1c88-45da-85d3-000000000000"},
        "is taken": {"name": "linux-template"},
    }


@pytest.mark.parametrize("how", ["trigger", "--replace"])
def test_case_88_nothing_is_deleted_for_a_successor_that_cannot_be_made(
    lab, engine, vm, clone, how
):
    vm.up(clone())
    lab.mark()
    edit = {"replaceTrigger": "2"} if how == "trigger" else {}
    with engine.shared():
        for words, mistake in mistakes(lab).items():
            with pytest.raises(Failed, match=f"not replaced.*({words})"):
                vm.up(
                    clone() | edit | mistake,
                    preview=False,
                    replace=not edit,
                    delete_before_replace=True,
                )
    assert lab.mutations() == []


def test_case_88_the_preview_shows_it_too(vm, clone):
    vm.up(clone())
    with pytest.raises(Failed, match="folder"):
        vm.preview(clone(replaceTrigger="2", folder="Tempaltes"))


def test_a_successor_may_go_into_a_folder_that_the_same_run_makes(lab, new_stack, clone):
    stack = new_stack({"resources": {"web": {"type": "VirtualMachine", "properties": clone()}}})
    stack.up()
    folder = {"path": "new", "type": "vm", "datacenterId": lab.datacenter_id}
    web = clone(folder="${new.path}", replaceTrigger="2")
    resources = {"new": {"type": "Folder", "properties": folder}}
    stack.use({"resources": resources | {"web": {"type": "VirtualMachine", "properties": web}}})
    stack.preview()
    stack.up()
    assert lab.find("DC0/vm/new/web")


def test_case_89_a_protection_that_comes_with_the_replacement_is_too_late(lab, vm, clone):
    vm.up(clone())
    file = lab.describe("web")["disks"][1]["file"]
    kept = clone()
    kept["disks"][1]["keepOnRemove"] = True
    with pytest.raises(Failed, match=r"disks\[1\].keepOnRemove.*apply it first"):
        vm.up(kept | {"replaceTrigger": "2"}, preview=False)
    vm.up(kept)
    assert "data" not in vm.up(kept | {"replaceTrigger": "2"}).warnings[0]
    assert file in lab.files()


@pytest.mark.parametrize("name", ["web", None], ids=["deletes first", "creates first"])
def test_case_89_under_the_replace_flag_the_disk_is_kept(lab, vm, clone, name):
    vm.up(clone(name=name))
    system, data = (disk["file"] for disk in lab.describe(vm.id)["disks"])
    kept = clone(name=name)
    kept["disks"][1]["keepOnRemove"] = True
    vm.up(kept, replace=True, delete_before_replace=bool(name))
    in_use = [disk["file"] for disk in lab.describe(vm.id)["disks"]]
    assert {system, data} & set(lab.files()) - set(in_use) == {data}


def test_an_ignored_source_file_may_be_rebuilt(engine, tmp_path):
    source, file = tmp_path / "a.img", engine.resource("File")
    source.write_text("1")
    program = {"datastore": "LocalDS_0", "destinationFile": "a.img", "sourceFile": str(source)}
    file.up(program, ignore_changes=["sourceFile"])
    source.write_text("2")
    with pytest.raises(Failed, match="allowReplace"):
        file.preview(program)
    assert file.up().op == "same"


def test_a_virtual_disk_is_replaced_only_with_consent(engine):
    program = {"datastore": "LocalDS_0", "vmdkPath": "data.vmdk", "size": 1, "type": "thin"}
    disk = engine.create("VirtualDisk", program)
    with pytest.raises(Failed, match="erase the data in data.vmdk"):
        disk.up(program | {"type": "lazy"}, preview=False)
    assert disk.up(program | {"type": "lazy", "allowReplace": True}).op == "replace"


def test_case_94_a_name_conflict_advises_aliases_before_import(engine, vm, clone):
    vm.up(clone())
    with pytest.raises(
        Failed, match="aliases and do not import it.*delete the object.*pulumi import"
    ):
        engine.create("VirtualMachine", clone(), "renamed")
