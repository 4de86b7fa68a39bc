import base64
import http.client
import json
import ssl

import pytest
from pyVmomi import vim


@pytest.fixture
def rest(lab):
    """Calls the lab's REST API behind the stack's back: `rest("GET", "namespaces/instances")`."""

    def call(verb, path, body, headers):
        connection = http.client.HTTPSConnection(
            lab.address, context=ssl._create_unverified_context()
        )
        connection.request(verb, path, body and json.dumps(body), headers)
        response = connection.getresponse()
        text = response.read()
        connection.close()
        assert response.status < 300, text
        return json.loads(text or "null")

    login = base64.b64encode(f"{lab.user}:{lab.password}".encode()).decode()
    session = call("POST", "/api/session", None, {"Authorization": f"Basic {login}"})
    headers = {"vmware-api-session-id": session}
    yield lambda verb, path, body=None: call(verb, f"/api/vcenter/{path}", body, headers)
    call("DELETE", "/api/session", None, headers)


@pytest.fixture
def minimal():
    """The shortest program for a SupervisorV2."""
    return {
        "name": "main",
        "cluster": "domain-c28",
        "controlPlane": {"network": {"backing": {"network": "dvportgroup-12"}}},
        "workloads": {
            "network": {"vsphere": {"dvpg": "dvportgroup-12"}},
            "edge": {},
            "kubeApiServerOptions": {},
        },
    }


@pytest.fixture
def supervisor(engine, minimal):
    return engine.create("SupervisorV2", minimal, "supervisor")


@pytest.fixture
def second_cluster(lab):
    return lab.find("DC0/host").CreateClusterEx("second", vim.cluster.ConfigSpecEx())._moId
