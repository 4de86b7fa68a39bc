import pytest
from pyVmomi import vim

from harness import UNKNOWN, Failed

A, B, C = "host-37", "host-47", "host-21"
NAS = {
    "name": "isos",
    "hostSystemIds": [A],
    "remoteHosts": ["nas.invalid"],
    "remotePath": "/export/isos",
}
LUNS = [f"naa.{C}.lun{n}" for n in range(4)]
VMFS = {"name": "local", "hostSystemId": C, "disks": LUNS[:1]}


def datastore_system(lab, host_id):
    return lab.object("HostSystem", host_id).configManager.datastoreSystem


def mounts(lab, resource):
    return {m.key._moId: m.mountInfo.accessMode for m in lab.object("Datastore", resource.id).host}


def test_nas(lab, lifecycle, pod, folder):
    def verify(nas):
        datastore = lab.object("Datastore", nas.id)
        assert mounts(lab, nas) == dict.fromkeys(nas.program["hostSystemIds"], "readOnly")
        assert datastore.parent.name == (nas.program.get("folder") or "DC0_POD0")
        volume = datastore.info.nas
        assert (volume.type, volume.securityType, len(volume.remoteHostNames)) == (
            "NFS41",
            "SEC_KRB5",
            2,
        )
        assert nas.outputs["capacity"] == 1099511

    servers = {
        "type": "NFS41",
        "remoteHosts": ["a.invalid", "b.invalid"],
        "securityType": "SEC_KRB5",
    }
    lifecycle(
        "NasDatastore",
        NAS | servers | {"accessMode": "readOnly", "folder": folder},
        update={
            "name": "images",
            "hostSystemIds": [B, C],
            "folder": None,
            "datastoreClusterId": pod._moId,
        },
        drift=lambda nas: datastore_system(lab, B).RemoveDatastore(lab.object("Datastore", nas.id)),
        import_id=lambda _: "/DC0/datastore/DC0_POD0/images",
        verify=verify,
    )


def test_vmfs(lab, lifecycle, folder):
    def verify(vmfs):
        extents = lab.object("Datastore", vmfs.id).info.vmfs.extent
        assert [extent.diskName for extent in extents] == vmfs.program["disks"]

    lifecycle(
        "VmfsDatastore",
        VMFS,
        update={"name": "bigger", "disks": LUNS[:3], "folder": folder},
        drift=lambda vmfs: lab.wait(lab.object("Datastore", vmfs.id).Rename_Task("other")),
        import_id=lambda vmfs: f"{vmfs.id}:{C}",
        verify=verify,
    )


@pytest.mark.lab("-esxi")
def test_on_a_standalone_host(lab, engine):
    nas = NAS | {"hostSystemIds": ["ha-host"]}
    with pytest.raises(Failed, match="folder needs vCenter"):
        engine.create("NasDatastore", nas | {"folder": "shelf"})
    assert lab.mutations() == []
    vmfs = VMFS | {"hostSystemId": "ha-host", "disks": ["naa.ha-host.lun0"]}
    for token, program in ("NasDatastore", nas), ("VmfsDatastore", vmfs):
        datastore = engine.create(token, program)
        assert datastore.refresh().op == "same"
        datastore.destroy()
    assert len(lab.all("Datastore")) == 2


def test_a_move_to_a_folder_leaves_a_cluster_that_was_never_declared(lab, engine, pod, folder):
    nas = engine.create("NasDatastore", NAS)
    datastore = lab.object("Datastore", nas.id)
    lab.wait(pod.MoveIntoFolder_Task([datastore]))
    nas.refresh()
    nas.up(NAS | {"name": "images"})
    assert datastore.parent == pod
    done = nas.up(NAS | {"folder": folder})
    assert (datastore.parent.name, done.outputs["datastoreClusterId"]) == (folder, "")
    assert done.preview.outputs["datastoreClusterId"] != pod._moId


def test_a_mount_that_others_added_survives(lab, engine):
    nas = engine.create("NasDatastore", NAS | {"hostSystemIds": [B]})
    spec = vim.host.NasVolume.Specification(
        remoteHost="nas.invalid", remotePath="/export/isos", localPath="isos", accessMode="readOnly"
    )
    datastore = datastore_system(lab, A).CreateNasDatastore(spec)
    nas.refresh()
    assert nas.preview().op == "same"
    nas.up(NAS | {"hostSystemIds": [C]})
    assert mounts(lab, nas) == {A: "readOnly", C: "readWrite"}
    nas.destroy()
    assert [mount.key._moId for mount in datastore.host] == [A]


def test_no_host_loses_it_while_one_has_a_machine_on_it(lab, engine, machine_on):
    nas = engine.create("NasDatastore", NAS | {"hostSystemIds": [A, B]})
    machine_on("isos", B)
    lab.mark()
    for action in nas.destroy, lambda: nas.up(NAS):
        with pytest.raises(Failed, match=f"tenant on {B} uses it"):
            action()
    assert lab.mutations() == []


def test_neither_a_name_nor_an_export_is_taken_over(lab, engine):
    first = engine.create("NasDatastore", NAS)
    lab.mark()
    for change in {"remotePath": "/other"}, {"name": "other", "remotePath": "/export/isos/"}:
        with pytest.raises(Failed, match=f"pulumi import .*{first.id}"):
            engine.create("NasDatastore", NAS | {"hostSystemIds": [B]} | change, "second")
    with pytest.raises(Failed, match="use NasDatastore"):
        engine.import_("VmfsDatastore", first.id)
    assert lab.mutations() == []


def test_a_new_access_mode_unmounts_first(lab, engine):
    nas = engine.create("NasDatastore", NAS | {"name": None})
    done = nas.up(NAS | {"name": None, "accessMode": "readOnly"})
    assert (done.op, mounts(lab, nas)) == ("replace", {A: "readOnly"})


@pytest.mark.parametrize(
    ("token", "program", "message"),
    [
        ("NasDatastore", NAS | {"hostSystemIds": ["esx1"]}, "getHost"),
        (
            "NasDatastore",
            NAS | {"remoteHosts": ["a.invalid", "b.invalid"]},
            "only one entry with NFS 3",
        ),
        ("NasDatastore", NAS | {"securityType": "SEC_KRB5"}, "Kerberos"),
        ("NasDatastore", NAS | {"folder": "a", "datastoreClusterId": "group-p1"}, "together"),
        ("VmfsDatastore", VMFS | {"folder": "missing"}, "there is no folder"),
        ("VmfsDatastore", VMFS | {"datastoreClusterId": "group-p999"}, "getDatastoreCluster"),
        ("VmfsDatastore", VMFS | {"disks": [LUNS[0], LUNS[0]]}, "repeats"),
        ("VmfsDatastore", VMFS | {"disks": [LUNS[0], "naa.missing"]}, "no unused disk naa.missing"),
        ("VmfsDatastore", VMFS | {"disks": [LUNS[0], LUNS[3]]}, "lun3 has partitions"),
    ],
)
def test_bad_input_changes_nothing(lab, engine, token, program, message):
    with pytest.raises(Failed, match=message):
        engine.resource(token, "bad").up(program)
    assert lab.mutations() == []


def test_preview_warns_of_formatting_and_keeps_every_disk(engine):
    vmfs = engine.resource("VmfsDatastore", "vmfs")
    for disks in UNKNOWN, [UNKNOWN]:
        (warning,) = vmfs.preview(VMFS | {"disks": disks}).warnings
        assert warning.startswith("disks: the host will format the disks that")
    for count in 1, 2:
        (warning,) = vmfs.up(VMFS | {"disks": LUNS[:count]}).preview.warnings
        assert (
            f"format {LUNS[count - 1]}; formatting disks has not yet run against real vSphere"
            in warning
        )
    assert vmfs.preview(VMFS | {"disks": [LUNS[1], LUNS[0]]}).op == "same"
    for disks in UNKNOWN, [LUNS[0], UNKNOWN]:
        assert "real vSphere" in vmfs.preview(VMFS | {"disks": disks}).warnings[0]
    with pytest.raises(Failed, match="cannot give up a disk") as error:
        vmfs.up(VMFS)
    assert error.value.in_preview


def test_vmfs_with_machines_or_files_stays(lab, engine, machine_on):
    vmfs = engine.create("VmfsDatastore", VMFS)
    machine = machine_on("local", C)
    with pytest.raises(Failed, match="first move or delete tenant"):
        vmfs.destroy()
    machine.UnregisterVM()
    with pytest.raises(Failed, match="such as tenant/"):
        vmfs.destroy()
    lab.fault("task-error", method="SearchDatastoreSubFolders_Task", fault="NoPermission")
    with pytest.raises(Failed, match="looking for files failed"):
        vmfs.destroy()
    assert "RemoveDatastore" not in lab.mutations()

    files, datacenter = lab.content.fileManager, lab.find("DC0")
    lab.wait(files.DeleteDatastoreFile_Task("[local] tenant", datacenter))
    files.MakeDirectory("[local] empty", datacenter)
    vmfs.destroy()
    assert "local" not in [datastore.name for datastore in lab.all("Datastore")]


def test_lost_replies_are_not_answered_by_sending_again(lab, engine):
    changes = [
        "CreateVmfsDatastore",
        "ExtendVmfsDatastore",
        "RemoveDatastore",
        "CreateNasDatastore",
    ]
    for method in changes:
        lab.fault("lost-reply", method=method)
    engine.create("VmfsDatastore", VMFS | {"disks": LUNS[:2]}).destroy()
    engine.create("NasDatastore", NAS)
    assert lab.mutations() == changes


def test_disk_lookup(lab, engine):
    host = {"hostSystemId": C}
    assert engine.invoke("getVmfsDisks", host)["disks"] == ["mpx.vmhba0:C0:T0:L0", *LUNS]
    assert not lab.requests().of("RescanAllHba")
    assert (
        engine.invoke("getVmfsDisks", host | {"filter": "lun[01]$", "rescan": True})["disks"]
        == LUNS[:2]
    )
    assert lab.requests().of("RescanAllHba")
    with pytest.raises(Failed, match="filter is not a regular expression"):
        engine.invoke("getVmfsDisks", host | {"filter": "("})


def test_case_132_a_datastore_that_is_briefly_in_use_is_removed(lab, engine):
    vmfs = engine.create("VmfsDatastore", VMFS)
    lab.fault("fault", method="RemoveDatastore", fault="ResourceInUse", count=2)
    vmfs.destroy()
    assert lab.faults_fired() == 2
    assert VMFS["name"] not in [datastore.name for datastore in lab.all("Datastore")]
