"""The tables share a lab and a provider, since they have many rows."""

import itertools
from contextlib import ExitStack

import pytest
from pyVmomi import vim

from drop_in.sources import disk, make_source
from harness import Engine, Lab
from harness.images import ova
from never_twice.other_cases import IN_CLUSTER, UPDATES
from never_twice.steps import filled


class Site:
    """A lab with what the tables' programs refer to as `$word`."""

    def __init__(self, lab, engine, folder):
        self.lab, self.engine, self._numbers = lab, engine, itertools.count()
        (folder / "a.iso").write_bytes(b"iso")
        (folder / "a.ova").write_bytes(ova())
        create = self._create
        library = create("ContentLibrary", name="images", storageBackings=[lab.datastore_id])
        category = create("TagCategory", name="tier", cardinality="MULTIPLE", associableTypes=[])
        self.ids = {
            "category": category,
            "datacenter": lab.datacenter_id,
            "datastore": lab.datastore_id,
            "folder": lab.find("DC0/vm").CreateFolder("team")._moId,
            "image": str(folder / "a.ova"),
            "iso": str(folder / "a.iso"),
            "item": create(
                "ContentLibraryItem", name="a", libraryId=library, fileUrl=str(folder / "a.ova")
            ),
            "library": library,
            "linux": make_source(lab, "one-disk", {("pvscsi", 0): [disk(0, 4)]}).config.uuid,
            "network": lab.network_id,
            "pod": lab.find("DC0/datastore/DC0_POD0")._moId,
            "policy": engine.invoke("getPolicy", {"name": "vSAN Default Storage Policy"})["id"],
            "pool": lab.pool_id,
            "spareCluster": lab.find("DC0/host")
            .CreateClusterEx("spare", vim.cluster.ConfigSpecEx())
            ._moId,
            "supervisor": create(
                "SupervisorV2",
                **UPDATES["SupervisorV2"][0] | {"name": "main", "cluster": "domain-c28"},
            ),
            "switch": lab.find("DC0/network/DVS0").uuid,
            "vapp": create("VappContainer", name="app", parentResourcePoolId=lab.pool_id),
            "windows": lab.find("DC0/vm/Templates/Windows Server/windows-template").config.uuid,
        }
        for n in range(2):
            self.ids[f"uuid{n}"] = lab.find(f"DC0/vm/DC0_C0_RP0_VM{n}").config.uuid
            self.ids[f"podVm{n}"] = create(
                "VirtualMachine",
                name=f"in-pod-{n}",
                resourcePoolId=lab.pool_id,
                datastoreClusterId=self.ids["pod"],
                disks=[{"label": "os", "size": 1}],
                powerState="off",
            )
        create("Tag", name="fast", categoryId=category)
        create("ComputeClusterHostGroup", name="rack", **IN_CLUSTER)
        for name in ("web", "db"):
            create("ComputeClusterVmGroup", name=name, **IN_CLUSTER)
        create("HostPortGroup", name="spare", hostSystemId="host-37", virtualSwitchName="vSwitch0")

    def _create(self, token, **inputs):
        return self.engine.create(token, inputs).id

    def unused_name(self):
        return f"thing-{next(self._numbers)}"

    def program(self, template, name=None):
        return filled(template, self.ids | {"name": name or self.unused_name()})


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ExitStack() as stack:
        # Other tests send the same requests under the wire check, which is slow.
        lab = stack.enter_context(Lab(check_wire=False))
        lab.guest(step="1ms")
        engine = stack.enter_context(Engine(lab.config))
        stack.enter_context(engine.shared())
        yield Site(lab, engine, tmp_path_factory.mktemp("files"))


@pytest.fixture
def resource(site):
    """Makes resources that are destroyed afterwards, as the next row may need their place."""
    made = []

    def make(token):
        made.append(site.engine.resource(token, site.unused_name()))
        return made[-1]

    yield make
    for each in reversed(made):
        if each.state:
            each.destroy()
