use super::{entity, role};
use crate::common::checks::{Holder, advice};
use crate::prelude::*;
use crate::provider::{is_fault, send_confirmed};

/// Grants roles on one inventory object. Grants that the program does not name are never changed or removed,
/// so several of these can share an object.
///
/// Import: by the object's managed object id, by `TYPE:ID` such as `Folder:ha-folder-root`, or by its
/// inventory path. All of the object's grants are imported, and the resource cannot be deleted until an `up`
/// has shown which of them the program names.
///
/// Evidence: only the lab's own additions.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EntityPermissions {
    /// The object's managed object id. A virtual machine's or a distributed switch's UUID serves too.
    #[schemars(transform = replace().unique().aliases_in("entityIds"))]
    entity_id: String,
    /// After an import, the managed object id and the UUID of an object that has both.
    #[schemars(transform = private())]
    entity_ids: Option<Vec<String>>,
    /// The object's type, such as `Folder`, `ClusterComputeResource` or `VirtualMachine`.
    #[schemars(transform = replace().valid(entity::valid_type))]
    entity_type: String,
    /// The grants, one for each user or group.
    #[schemars(transform = keyed_by(&["userOrGroup", "isGroup"]))]
    permissions: Vec<Grant>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Grant {
    /// Who gets the role, such as `VSPHERE.LOCAL\Operators`. Case does not matter.
    #[schemars(transform = normalized(principal_spelling))]
    user_or_group: String,
    /// Whether `userOrGroup` names a group.
    is_group: bool,
    /// The id of a `Role`, or from `getRole`.
    #[schemars(transform = valid(valid_role_id))]
    role_id: String,
    /// Whether the grant also holds for everything below the object.
    propagate: bool,
}

/// vCenter reports `user@domain` as `DOMAIN\user`.
fn principal_spelling(name: &str) -> String {
    match name.rsplit_once('@') {
        Some((user, domain)) if !name.contains('\\') => format!("{domain}\\{user}").to_lowercase(),
        _ => name.to_lowercase(),
    }
}

fn valid_role_id(id: &str) -> Result<(), String> {
    let refusal =
        || format!("must be the id of a role, and {id:?} is not one; use the id from getRole, or of a Role");
    id.parse::<i32>().ok().filter(|number| number.to_string() == id).map(drop).ok_or_else(refusal)
}

impl Grant {
    fn has_same_holder(&self, other: &Grant) -> bool {
        self.is_group == other.is_group
            && principal_spelling(&self.user_or_group) == principal_spelling(&other.user_or_group)
    }

    fn holder_is_in(&self, grants: &[Grant]) -> bool {
        grants.iter().any(|other| self.has_same_holder(other))
    }

    fn is_in(&self, grants: &[Grant]) -> bool {
        let is_equal = |other: &Grant| self.role_id == other.role_id && self.propagate == other.propagate;
        grants.iter().any(|other| self.has_same_holder(other) && is_equal(other))
    }

    fn from_api(permission: &api::Permission) -> Option<Grant> {
        Some(Grant {
            user_or_group: permission.principal()?.to_owned(),
            is_group: permission.group()?,
            role_id: permission.role_id()?.to_string(),
            propagate: permission.propagate()?,
        })
    }

    /// One at a time: vSphere stops halfway through a list at the first that it refuses.
    async fn give(&self, cx: &Cx, entity: &MoRef) -> Result<()> {
        let (holder, role_id) = (&self.user_or_group, &self.role_id);
        let permission = api::Permission::new().with_principal(holder).with_group(self.is_group);
        let permission = permission.with_role_id(role_id.parse::<i32>()?).with_propagate(self.propagate);
        let set = api::SetEntityPermissions::new(manager(cx).await?).with_entity(entity);
        let set = set.with_permission([permission]);
        let confirm = async { Ok(self.is_in(&grants(cx, entity).await?).then_some(())) };
        let outcome = send_confirmed(cx, || cx.vim().call(set.clone()), confirm).await;
        outcome.with_context(|| format!("permissions: granting a role to {holder} failed"))
    }

    async fn revoke(&self, cx: &Cx, entity: &MoRef) -> Result<()> {
        let remove = api::RemoveEntityPermission::new(manager(cx).await?).with_entity(entity);
        let remove = remove.with_user(&self.user_or_group).with_is_group(self.is_group);
        let confirm = async { Ok((!self.holder_is_in(&grants(cx, entity).await?)).then_some(())) };
        match send_confirmed(cx, || cx.vim().call(remove.clone()), confirm).await {
            Err(error) if is_fault::<api::NotFound>(&error) => Ok(()),
            outcome => {
                outcome.with_context(|| format!("removing the grant of {} failed", self.user_or_group))
            }
        }
    }
}

async fn manager(cx: &Cx) -> Result<&MoRef> {
    Ok(cx.vim().manager(api::ServiceContent::authorization_manager).await?)
}

/// The grants made on the object itself, in order of name. One that is gone has none.
async fn grants(cx: &Cx, entity: &MoRef) -> Result<Vec<Grant>> {
    let query = api::RetrieveEntityPermissions::new(manager(cx).await?).with_entity(entity);
    let permissions = match cx.vim().call(query.with_inherited(false)).await {
        Err(error) if error.is_gone(entity) => Vec::new(),
        permissions => permissions?,
    };
    let grants: Option<Vec<Grant>> = permissions.iter().map(Grant::from_api).collect();
    let mut grants = grants.context("the server reported an incomplete permission")?;
    grants.sort_by_key(|grant| grant.user_or_group.to_lowercase());
    Ok(grants)
}

/// Those of `grants` whose holders are not among `others`.
fn beyond<'a>(grants: &'a [Grant], others: &[Grant]) -> Vec<&'a Grant> {
    grants.iter().filter(|grant| !grant.holder_is_in(others)).collect()
}

fn holders(grants: &[&Grant]) -> String {
    grants.iter().map(|grant| grant.user_or_group.as_str()).collect::<Vec<_>>().join(", ")
}

impl EntityPermissions {
    fn entity(&self, id: &str) -> MoRef {
        MoRef::new(entity::type_spelling(&self.entity_type), id)
    }

    /// Makes the grants that `before` lacks.
    async fn give_all(&self, cx: &Cx, entity: &MoRef, before: &[Grant], made: impl Fn()) -> Result<()> {
        for grant in self.permissions.iter().filter(|grant| !grant.is_in(before)) {
            grant.give(cx, entity).await?;
            made();
        }
        // vCenter resolves a name through its identity sources, and may store another spelling.
        let after = grants(cx, entity).await?;
        let (missing, mut strangers) = (beyond(&self.permissions, &after), beyond(&after, &self.permissions));
        strangers.retain(|grant| !grant.holder_is_in(before));
        ensure!(
            missing.is_empty() || strangers.is_empty(),
            "permissions: vSphere stored the grant for {} as one for {}; spell userOrGroup that way",
            holders(&missing),
            holders(&strangers)
        );
        Ok(())
    }
}

async fn check_roles(checks: &Checks<'_>, grants: &[&Grant]) -> Result<()> {
    // vSphere gives these two by itself, and lets nobody grant them.
    let roles = role::roles(checks.cx, |role| !matches!(role.name(), Some("View" | "Anonymous"))).await?;
    for Grant { role_id, user_or_group, .. } in
        grants.iter().filter(|it| !framework::is_placeholder(&it.role_id))
    {
        if !roles.iter().any(|role| role.role_id() == role_id.parse().ok()) {
            let all = roles.iter().filter_map(|role| Some(format!("{} ({})", role.role_id()?, role.name()?)));
            checks.fail(format_args!(
                "permissions: there is no role {role_id} for {user_or_group}; use the id from getRole, or of a Role ({})",
                advice(role_id, all)
            ));
        }
    }
    Ok(())
}

impl Resource for EntityPermissions {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/entityPermissions:EntityPermissions";

    fn validate(&self, report: &mut Report) {
        entity::validate_id(&self.entity_type, &self.entity_id, report);
        if self.permissions.is_empty() {
            report.refuse("permissions", "needs at least one grant; to have none, remove the resource");
        }
        for (index, grant) in self.permissions.iter().enumerate() {
            if grant.holder_is_in(&self.permissions[..index]) {
                let reason = "is named twice, and can have only one role on an object; remove one entry";
                report.refuse(format!("permissions[{index}].userOrGroup"), reason);
            }
        }
    }

    fn privileges(needs: &mut Privileges) {
        needs.may_grant();
        needs.jobs(&[super::MANAGE_ACCESS]);
        needs.manage(entity::ENTITY, &["Authorization.ModifyPermissions"]);
    }

    async fn preflight(cx: &Cx, preflight: &Preflight<'_, Self>) -> Result<()> {
        let (checks, target, live) = (Checks::of(cx, preflight), preflight.target, preflight.live);
        let present = live.map_or(&[][..], |live| &live.permissions);
        let new: Vec<&Grant> = target.permissions.iter().filter(|grant| !grant.is_in(present)).collect();
        checks.ask(check_roles(&checks, &new)).await;
        let entity = entity::checked(&checks, &target.entity_type, &target.entity_id).await;
        if !checks.is_ahead() || !checks.is_known("permissions[*].isGroup") {
            return Ok(());
        }
        for grant in
            new.iter().filter(|it| !it.holder_is_in(present) && !framework::is_placeholder(&it.user_or_group))
        {
            checks.ask(super::principals::check(&checks, &grant.user_or_group, grant.is_group)).await;
            let Some(entity) = entity.as_ref().filter(|_| live.is_none()) else { continue };
            let import_id = format!("{}:{}", target.entity_type, target.entity_id);
            let holder = async {
                Ok(grant
                    .holder_is_in(&grants(cx, entity).await?)
                    .then(|| Holder { id: Some(entity.id.clone()), import_id }))
            };
            let name = format!("a grant for {} on {entity}", grant.user_or_group);
            checks.free_name(("permissions", &name), "the grants", holder).await;
        }
        Ok(())
    }

    async fn create(&mut self, cx: &Cx) -> Result<String> {
        let entity = entity::find(cx, &self.entity_type, &self.entity_id).await?;
        let before = grants(cx, &entity).await?;
        if let Some(taken) = self.permissions.iter().find(|grant| grant.holder_is_in(&before)) {
            let grant = format!("a grant for {} on {entity}", taken.user_or_group);
            return Err(cx.name_conflict(&grant, &format!("{}:{}", self.entity_type, self.entity_id)));
        }
        self.give_all(cx, &entity, &before, || cx.created(&entity.id)).await?;
        Ok(entity.id)
    }

    async fn resolve_import(cx: &Cx, given: &str) -> Result<Option<String>> {
        let Some((kind, id)) = entity::parse_import(cx, given).await? else { return Ok(None) };
        Ok(entity::try_find(cx, &kind, &id).await?.map(|entity| entity.id))
    }

    async fn read(cx: &Cx, query: Query<'_, Self>) -> Result<Option<Self>> {
        let (entity_type, entity_id) = match query.known {
            Some(known) => (known.entity_type.clone(), known.entity_id.clone()),
            None => match entity::parse_import(cx, query.given.unwrap_or(query.id)).await? {
                Some(entity) => entity,
                None => return Ok(None),
            },
        };
        let mut live =
            EntityPermissions { entity_id, entity_ids: None, entity_type, permissions: Vec::new() };
        live.entity_ids = match query.known {
            Some(known) => known.entity_ids.clone(),
            None => {
                entity::uuid(cx, &live.entity(query.id)).await?.map(|uuid| vec![query.id.to_owned(), uuid])
            }
        };
        if let Some(declared) = query.declared
            && live.entity_ids.iter().flatten().any(|id| *id == declared.entity_id)
        {
            live.entity_id.clone_from(&declared.entity_id);
        }
        live.permissions = grants(cx, &live.entity(query.id)).await?;
        // Among others' grants, a missing one of ours is drift: one of those may be ours, spelt differently.
        Ok((!live.permissions.is_empty()).then_some(live))
    }

    async fn update(cx: &Cx, update: &mut Update<Self>) -> Result<()> {
        let (target, live) = (&update.target, &update.live);
        let entity = live.entity(&update.id);
        // Granting comes first, so that access which moves to a group is never interrupted.
        target.give_all(cx, &entity, &live.permissions, || ()).await?;
        for grant in beyond(&live.permissions, &target.permissions) {
            grant.revoke(cx, &entity).await?;
        }
        Ok(())
    }

    async fn delete(&self, cx: &Cx, deletion: Deletion<'_, Self>) -> Result<()> {
        let owned = &deletion.owned()?.permissions;
        ensure!(
            deletion.is_ownership_confirmed || owned.is_empty(),
            "no grant was removed, because an import or a refresh by pulumi-vsphere 4 listed them, and some of {} \
             may be someone else's; first run `pulumi up` with the resource in the program and no ignoreChanges on \
             permissions, or keep them all with `pulumi state delete`",
            holders(&owned.iter().collect::<Vec<_>>())
        );
        for grant in owned {
            grant.revoke(cx, &self.entity(deletion.id)).await?;
        }
        Ok(())
    }

    fn lock_key(&self) -> Option<String> {
        Some(format!("permissions of {}", self.entity_id))
    }
}
