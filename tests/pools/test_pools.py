import pytest

from harness import Failed

TUNED = {
    "cpuReservation": 500,
    "cpuExpandable": False,
    "cpuLimit": 4000,
    "cpuShareLevel": "custom",
    "cpuShares": 6000,
    "memoryReservation": 1024,
    "memoryExpandable": False,
    "memoryLimit": 8192,
    "memoryShareLevel": "high",
}
KINDS = {"ResourcePool": "ResourcePool", "VappContainer": "VirtualApp"}
either = pytest.mark.parametrize("token", KINDS)


def pool(lab, name="gold", **more):
    return {"name": name, "parentResourcePoolId": lab.pool_id} | more


def settings(live):
    found = {}
    for kind in ("cpu", "memory"):
        allocation = getattr(live.config, f"{kind}Allocation")
        found |= {
            f"{kind}Reservation": allocation.reservation,
            f"{kind}Expandable": allocation.expandableReservation,
            f"{kind}Limit": allocation.limit,
            f"{kind}ShareLevel": allocation.shares.level,
            f"{kind}Shares": allocation.shares.shares,
        }
    return found


@either
def test_lifecycle(lab, engine, lifecycle, token):
    parent = engine.create("ResourcePool", pool(lab, "parent"), "parent")

    def verify(made):
        live = lab.object(KINDS[token], made.id)
        declared = {key: made.program[key] for key in TUNED if key in made.program}
        assert declared.items() <= settings(live).items()
        assert live.parent._moId == made.program["parentResourcePoolId"]

    lifecycle(
        token,
        pool(lab),
        update=TUNED | {"name": "50% a/b", "parentResourcePoolId": parent.id},
        import_id=lambda _: "/DC0/host/DC0_C0/Resources/parent/50%25 a%2fb",
        verify=verify,
    )


@pytest.mark.lab("-esxi")
def test_lifecycle_on_a_standalone_host(lab, lifecycle):
    lifecycle("ResourcePool", pool(lab, **TUNED), update={"cpuLimit": 5000})


def test_removed_settings_reset_and_others_stay(lab, engine):
    made = engine.create("ResourcePool", pool(lab, **TUNED | {"memoryLimit": None}))
    live = lab.object("ResourcePool", made.id)
    config = live.config
    config.memoryAllocation.limit = 2048
    live.UpdateConfig(None, config)
    made.up(pool(lab))
    now = settings(live)
    assert (now["cpuLimit"], now["cpuShareLevel"], now["cpuReservation"]) == (-1, "normal", 0)
    assert now["memoryLimit"] == 2048


def test_scaled_shares_are_inherited(lab, engine):
    scaled = {"scaleDescendantsShares": "scaleCpuAndMemoryShares"}
    parent = engine.create("ResourcePool", pool(lab, **scaled), "parent")
    below = pool(lab, parentResourcePoolId=parent.id)
    child = engine.create("ResourcePool", below | scaled, "child")
    assert child.refresh().op == "same"
    with pytest.raises(Failed, match="cannot be disabled below"):
        child.up(below | {"scaleDescendantsShares": "disabled"})
    parent.up(pool(lab))
    assert lab.object("ResourcePool", parent.id).config.scaleDescendantsShares == "disabled"


@either
def test_one_with_members_is_not_deleted(lab, engine, token):
    made = engine.create(token, pool(lab))
    lab.object(KINDS[token], made.id).MoveIntoResourcePool([lab.find("DC0/vm/DC0_C0_RP0_VM0")])
    with pytest.raises(Failed, match="not empty.*DC0_C0_RP0_VM0"):
        made.destroy()


def test_a_name_collides_only_with_another_pool(lab, engine):
    named_like_a_vm = pool(lab, "DC0_C0_RP0_VM0")
    lab.fault("lost-reply", method="CreateResourcePool")
    first = engine.create("ResourcePool", named_like_a_vm, "first")
    with pytest.raises(Failed, match=f"pulumi import .* '{first.id}'"):
        engine.create("ResourcePool", named_like_a_vm, "second")


def test_bad_input_names_the_property(lab, engine):
    made = engine.create("ResourcePool", pool(lab))
    for edit, message in [
        ({"parentResourcePoolId": "domain-c28"}, "id of a cluster.*getResourcePool"),
        ({"parentResourcePoolId": "resgroup-23"}, "parentResourcePoolId.*same cluster"),
        ({"cpuLimit": 1, "cpuReservation": 2}, "cpuLimit is below cpuReservation"),
    ]:
        with pytest.raises(Failed, match=message):
            made.up(pool(lab) | edit)
    with pytest.raises(Failed, match="root pool"):
        engine.import_("ResourcePool", lab.pool_id)


def test_a_vapp_moves_between_folders_and_is_found(lab, engine):
    folder = lab.find("DC0/vm").CreateFolder("apps")._moId
    shop = engine.create("VappContainer", pool(lab, "shop"), "shop")
    assert shop.outputs["parentFolderId"] == "group-2"
    shop.up(pool(lab, "shop", parentFolderId=folder))
    cart = engine.create("VappContainer", pool(lab, "cart", parentResourcePoolId=shop.id), "cart")
    for name, made in [("shop", shop), ("apps/shop", shop), ("cart", cart)]:
        arguments = {"name": name, "datacenterId": lab.datacenter_id}
        assert engine.invoke("getVappContainer", arguments)["id"] == made.id


@pytest.fixture
def members(lab, engine):
    vapp = lab.object("VirtualApp", engine.create("VappContainer", pool(lab)).id)
    vms = [lab.find(f"DC0/vm/DC0_C0_RP0_VM{n}") for n in range(2)]
    vapp.MoveIntoResourcePool(vms)
    return vapp, [{"containerId": vapp._moId, "targetId": vm._moId} for vm in vms]


def test_entity_lifecycle(lab, lifecycle, members):
    vapp, (first, _) = members
    vm = lab.object("VirtualMachine", first["targetId"])
    key = str(lab.content.customFieldsManager.AddCustomFieldDef("owner").key)
    update = {
        "startOrder": 2,
        "startAction": "none",
        "startDelay": 30,
        "waitForGuest": True,
        "stopAction": "guestShutdown",
        "stopDelay": 40,
        "customAttributes": {key: "ops"},
    }
    lifecycle("VappEntity", first, update=update, remove=False)
    assert vm in vapp.vm
    assert [field.value for field in vm.customValue] == ["ops"]
    assert [entry.startOrder for entry in vapp.vAppConfig.entityConfig] == [1, 1]


def test_entities_leave_each_other_alone_and_go_with_their_member(lab, engine, members):
    vapp, programs = members
    made = engine.parallel(
        lambda n: engine.create("VappEntity", programs[n] | {"startDelay": 10 + n}, f"e{n}"), [0, 1]
    )
    assert [entry.startDelay for entry in vapp.vAppConfig.entityConfig] == [10, 11]

    lab.object("ResourcePool", lab.pool_id).MoveIntoResourcePool([vapp.vm[0]])
    assert [entity.refresh().op for entity in made] == ["delete", "same"]
    with pytest.raises(Failed, match="targetId: .* is not in the vApp"):
        engine.create("VappEntity", programs[0])
