//! The licence that vCenter assigns to a host.

use crate::prelude::*;

async fn assignments(cx: &Cx) -> Result<MoRef> {
    let manager = cx.vim().manager(api::ServiceContent::license_manager).await?;
    let manager: api::LicenseManager = cx.vim().read(manager, &["licenseAssignmentManager"]).await?;
    Ok(manager.license_assignment_manager().context("the server does not assign licences")?.clone())
}

pub async fn assigned(cx: &Cx, id: &str) -> Result<Option<String>> {
    let query = api::QueryAssignedLicenses::new(&assignments(cx).await?).with_entity_id(id);
    let assignments = cx.vim().call(query).await.context("license: cannot read it")?;
    Ok(assignments
        .iter()
        .find_map(|assignment| assignment.assigned_license()?.license_key())
        .map(str::to_owned))
}

pub async fn assign(cx: &Cx, id: &str, key: &str) -> Result<()> {
    let assign = api::UpdateAssignedLicense::new(&assignments(cx).await?).with_entity(id);
    let assigned = cx.vim().call(assign.with_license_key(key)).await;
    assigned.map(drop).context("license: cannot assign it; first add the key to vCenter, as with a License")
}
