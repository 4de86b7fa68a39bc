"""getOvfVmTemplate."""

import pytest

from harness import Failed, shared
from harness.images import disk, ova

PLACE = {"name": "probe", "hostSystemId": "host-37", "resourcePoolId": "resgroup-27"}


def test_it_reads_only_the_start_of_an_image(lab, engine, web):
    image = ova(disk(32 << 20))
    web.add("cloud.ova", image)
    url = f"http://{web.address}/latest/cloud.ova"
    found = engine.invoke("getOvfVmTemplate", PLACE | {"remoteOvfUrl": url})
    assert (found["numCpus"], found["memory"], found["guestId"]) == (2, 1024, "ubuntu64Guest")
    assert (found["scsiType"], found["scsiControllerCount"]) == ("pvscsi", 1)
    assert sum(web.sent) < len(image) / 2
    assert lab.mutations() == []


def test_deployment_options(engine):
    source = PLACE | {"localOvfPath": str(shared("real/ovf/deployment-configs.ovf"))}
    assert engine.invoke("getOvfVmTemplate", source)["numCpus"] == 8
    assert engine.invoke("getOvfVmTemplate", source | {"deploymentOption": "small"})["numCpus"] == 2
    with pytest.raises(Failed, match='"small", "medium", "large"'):
        engine.invoke("getOvfVmTemplate", source | {"deploymentOption": "tiny"})
