import pytest
from pyVmomi import vim


@pytest.fixture
def cluster(lab):
    """The lab's own cluster, with three hosts and four running machines."""
    return lab.find("DC0/host/DC0_C0")


@pytest.fixture
def hosts(cluster):
    return [host._moId for host in cluster.host]


@pytest.fixture
def vms(lab):
    return [lab.find(f"DC0/vm/DC0_C0_RP0_VM{n}").config.uuid for n in range(4)]


@pytest.fixture
def reconfigure(lab, cluster):
    """Edits a cluster behind the stack's back."""

    def edit(target=cluster, **spec):
        lab.wait(target.ReconfigureComputeResource_Task(vim.cluster.ConfigSpecEx(**spec), True))

    return edit


@pytest.fixture
def adopted(engine, cluster):
    """That cluster as a resource. `change(**inputs)` lays inputs over its program and runs `up`."""
    resource = engine.import_("ComputeCluster", cluster._moId)
    resource.change = lambda **inputs: resource.up(resource.program | inputs)
    return resource
