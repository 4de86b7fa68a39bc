import pytest


@pytest.mark.vcenter
def test_clone(lab, lifecycle, clone):
    """Includes fault case 16."""
    lifecycle(
        "VirtualMachine",
        clone(name="pulumi-test-vm", disks=None, numCpus=2, annotation="first"),
        update={"annotation": "second", "cpuReservation": 100},
        drift=lambda vm: lab.reconfigure(vm.id, annotation="edited"),
        import_id=lambda vm: vm.outputs["moid"],
    )


def test_built_from_nothing(lab, lifecycle, scratch):
    lifecycle(
        "VirtualMachine",
        scratch(memory=2048),
        update={
            "memory": 1024,
            "disks": [{"label": "os", "size": 3}, {"label": "log", "size": 1, "unitNumber": 8}],
        },
        drift=lambda vm: lab.wait(lab.vm(vm.id).Rename_Task("renamed")),
        import_id=lambda _: "/DC0/vm/db-1",
    )
