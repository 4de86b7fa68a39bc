"""The cluster example builds what it says, and gives its hosts back."""

from harness import EXAMPLES


def test_cluster_with_rules_and_tags(lab, engine, new_stack):
    stack = new_stack(EXAMPLES / "cluster-yaml" / "Pulumi.yaml")
    assert set(stack.preview().changes.values()) == {"create"}
    assert stack.up().warnings == []
    cluster = lab.find("DC0/host/staging")
    hosts = list(cluster.host)
    assert sorted(host.name for host in hosts) == ["DC0_C0_H1", "DC0_C0_H2"]
    rules = {rule.name: rule for rule in cluster.configurationEx.rule}
    assert rules["databases-on-licensed-hosts"].affineHostGroupName == "licensed-hosts"
    assert rules["databases-first"].dependsOnVmGroup == "databases"
    assert engine.get("ComputeCluster", cluster._moId)["tags"] == [
        stack.resources()["staging"]["id"]
    ]
    assert stack.outputs() == {"resourcePoolId": cluster.resourcePool._moId}

    lab.mark()
    assert stack.refresh().changes == stack.up().changes == {}
    assert lab.mutations() == []

    stack.destroy()
    assert lab.find("DC0/host/staging") is None
    assert [host.parent.name for host in hosts] == [host.name for host in hosts]
