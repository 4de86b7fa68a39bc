//! Resolves what a program calls an object: a bare name at any depth, a path from the root of its tree or
//! of the inventory, a pattern with `*` or `?`, or a managed object id.

use futures_util::future::try_join_all;
use vim::{Managed, escape_name, unescape_name};

use super::paths::{self, FolderKind};
pub use super::walk::Found;
use super::walk::{POOL_VMS, Step, walk};
use crate::prelude::*;

const CHILDREN: Step = ("Folder", "childEntity");
const CHILD_POOLS: Step = ("ResourcePool", "resourcePool");
const CANDIDATES_SHOWN: usize = 10;

/// Asking each folder for a VM costs nothing per VM, but beyond this many one listing is gentler.
const MAX_FOLDERS_ASKED: usize = 100;

/// The one `T` that `name` means. `what` is its kind in a user's words, such as "datastore". An empty name
/// means the only one, and without a datacenter all of them are searched.
pub async fn find<T: Managed>(
    cx: &Cx,
    datacenter_id: Option<&str>,
    tree: FolderKind,
    name: &str,
    what: &str,
) -> Result<MoRef> {
    let mut found = candidates(cx, datacenter_id, tree, name, MoRef::is::<T>).await?;
    // A pool is meant before a vApp of the same name, which is a kind of pool.
    let is_exact = |found: &Found| found.moref == MoRef::of::<T>(&found.moref.id);
    if found.iter().any(is_exact) && tree == FolderKind::Host {
        found.retain(is_exact);
    }
    Ok(only(found, name, what, "give the whole path of one")?.moref)
}

/// The single candidate, or an error that says what to change. `remedy` is for when there are several.
pub fn only(mut found: Vec<Found>, name: &str, what: &str, remedy: &str) -> Result<Found> {
    let named = if name.is_empty() { String::new() } else { format!(" named {name:?}") };
    ensure!(found.len() < 2, "there is more than one {what}{named}: {}; {remedy}", listed(&found));
    found.pop().with_context(|| {
        format!("there is no {what}{named}; check its spelling, its datacenter, and that the user may see it")
    })
}

pub fn listed(found: &[Found]) -> String {
    let shown =
        found.iter().take(CANDIDATES_SHOWN).map(|found| format!("{} ({})", found.path, found.moref.id));
    let more = found.len().checked_sub(CANDIDATES_SHOWN).filter(|more| *more > 0);
    shown.chain(more.map(|more| format!("and {more} more"))).collect::<Vec<_>>().join(", ")
}

/// Every object that `name` could mean, among those of a kind that `fits`.
pub async fn candidates(
    cx: &Cx,
    datacenter_id: Option<&str>,
    tree: FolderKind,
    name: &str,
    fits: fn(&MoRef) -> bool,
) -> Result<Vec<Found>> {
    // Two networks can have one path, and the server would give just one of them.
    let may_ask_server = name.contains('/') && tree != FolderKind::Network;
    let is_absolute = name.starts_with('/');
    if may_ask_server
        && is_absolute
        && let Some(found) = at_path(cx, "", name, fits).await?
    {
        return Ok(vec![found]);
    }
    let datacenter_id = datacenter_id.filter(|id| !id.is_empty() && !is_absolute);
    let mut all = Vec::new();
    for root in roots(cx, datacenter_id, tree).await? {
        if may_ask_server
            && !is_absolute
            && let Some(found) = at_path(cx, &root.path, name, fits).await?
        {
            all.push(found);
        } else if fits(&MoRef::of::<api::VirtualMachine>("")) {
            all.extend(virtual_machines(cx, &root, name).await?);
        } else {
            all.extend(select(&contents(cx, &root, tree, fits).await?, &root, name, fits));
        }
    }
    Ok(all)
}

async fn at_path(cx: &Cx, base: &str, path: &str, fits: fn(&MoRef) -> bool) -> Result<Option<Found>> {
    let path = format!("{base}/{}", paths::escaped(path));
    Ok(cx.vim().find_by_path(&path).await?.filter(fits).map(|moref| Found { moref, path }))
}

async fn roots(cx: &Cx, datacenter_id: Option<&str>, tree: FolderKind) -> Result<Vec<Found>> {
    let top = Found { moref: cx.vim().root_folder().await?.clone(), path: String::new() };
    let (property, pick): (_, fn(&api::Datacenter) -> Option<&MoRef>) = match tree {
        FolderKind::Datacenter => return Ok(vec![top]),
        FolderKind::Vm => ("vmFolder", api::Datacenter::vm_folder),
        FolderKind::Host => ("hostFolder", api::Datacenter::host_folder),
        FolderKind::Datastore => ("datastoreFolder", api::Datacenter::datastore_folder),
        FolderKind::Network => ("networkFolder", api::Datacenter::network_folder),
    };
    let datacenters = match datacenter_id {
        Some(id) => vec![MoRef::of::<api::Datacenter>(id)],
        None => walk(cx, &top, &[CHILDREN], &["Datacenter"]).await?.into_iter().map(|dc| dc.moref).collect(),
    };
    try_join_all(datacenters.iter().map(|datacenter| async move {
        let id = &datacenter.id;
        let at = cx.vim().try_read_located::<api::Datacenter>(datacenter, &[property]).await?;
        let at = at.with_context(|| {
            format!("datacenterId: there is no datacenter {id}; use the id from getDatacenter")
        })?;
        let moref = pick(&at.object).with_context(|| format!("the server gave no {property} for {id}"))?;
        Ok(Found { moref: moref.clone(), path: format!("{}/{}", at.path(), tree.root_name()) })
    }))
    .await
}

/// All in a tree that could be wanted or hold what is, and never its virtual machines.
async fn contents(cx: &Cx, root: &Found, tree: FolderKind, fits: fn(&MoRef) -> bool) -> Result<Vec<Found>> {
    let fits_kind = |kind: &str| fits(&MoRef::new(kind, ""));
    let mut steps = vec![CHILDREN];
    if fits_kind("HostSystem") {
        steps.push(("ComputeResource", "host"));
    }
    if fits_kind("VirtualApp") {
        steps.extend([("ComputeResource", "resourcePool"), CHILD_POOLS]);
    }
    if fits_kind("Folder") {
        steps.extend(
            ["vmFolder", "hostFolder", "datastoreFolder", "networkFolder"].map(|p| ("Datacenter", p)),
        );
    }
    let types: &[&str] = match tree {
        FolderKind::Datacenter => &["Folder", "Datacenter"],
        FolderKind::Vm => &["Folder", "VirtualApp"],
        _ => &["ManagedEntity"],
    };
    walk(cx, root, &steps, types).await
}

async fn virtual_machines(cx: &Cx, root: &Found, name: &str) -> Result<Vec<Found>> {
    let is_vm = MoRef::is::<api::VirtualMachine>;
    // ESXi allows several VMs of one name in its one folder, which only a listing shows.
    if cx.vim().is_vcenter().await? {
        let mut folders = walk(cx, root, &[CHILDREN, CHILD_POOLS], &["Folder", "VirtualApp"]).await?;
        folders.insert(0, root.clone());
        if folders.len() <= MAX_FOLDERS_ASKED {
            let literal = &unescape_name(name);
            let asked = folders.iter().map(|folder| async move {
                match cx.vim().find_child(&folder.moref, literal).await {
                    Err(error) if error.is_gone(&folder.moref) => Ok(None),
                    child => child.map(|child| child.filter(is_vm).map(|vm| folder.child(vm, literal))),
                }
            });
            let found: Vec<Found> = try_join_all(asked).await?.into_iter().flatten().collect();
            let may_be_id = name.starts_with("vm-") || name.starts_with("VirtualMachine:");
            if !found.is_empty() || !(is_pattern(name) || may_be_id) {
                return Ok(found);
            }
        }
    }
    let steps = [CHILDREN, CHILD_POOLS, POOL_VMS];
    let all = walk(cx, root, &steps, &["Folder", "VirtualApp", "VirtualMachine"]).await?;
    Ok(select(&all, root, name, is_vm))
}

/// Every virtual machine and template in a datacenter.
pub async fn all_virtual_machines(cx: &Cx, datacenter: &MoRef) -> Result<Vec<Found>> {
    let steps = [("Datacenter", "vmFolder"), CHILDREN, CHILD_POOLS, POOL_VMS];
    walk(cx, &Found { moref: datacenter.clone(), path: String::new() }, &steps, &["VirtualMachine"]).await
}

fn is_pattern(name: &str) -> bool {
    name.is_empty() || name.contains(['*', '?', '['])
}

/// Tries the readings of `name` from the most literal on, and stops at the first that matches.
fn select(all: &[Found], root: &Found, name: &str, fits: fn(&MoRef) -> bool) -> Vec<Found> {
    let base = if name.starts_with('/') { "" } else { &root.path };
    let is_path = name.contains('/');
    let (literal, path) = (unescape_name(name), unescape_name(&format!("{base}/{}", paths::escaped(name))));
    let pattern = match name {
        "" => "*".to_owned(),
        _ if is_path => format!("{}/{}", glob::Pattern::escape(base), paths::escaped(name)),
        _ => escape_name(&literal),
    };
    let pattern = if is_pattern(name) { glob::Pattern::new(&pattern).ok() } else { None };
    let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    let is_like = |found: &Found| {
        let subject = if is_path { found.path.clone() } else { escape_name(&found.name()) };
        pattern.as_ref().is_some_and(|pattern| pattern.matches_with(&subject, options))
    };
    // The path of a cluster or standalone host also stands for its hosts and its root pool.
    let owner = (all.iter()).find(|found| {
        is_path && found.moref.is::<api::ComputeResource>() && unescape_name(&found.path) == path
    });
    let readings: [&dyn Fn(&Found) -> bool; 5] = [
        &|found| found.name() == literal,
        &|found| is_path && unescape_name(&found.path) == path,
        &|found| owner.is_some_and(|owner| owner.path == found.parent_path()),
        &|found| name == found.moref.id || name == format!("{}:{}", found.moref.kind, found.moref.id),
        &is_like,
    ];
    (readings.iter())
        .map(|means| {
            all.iter().filter(|found| fits(&found.moref) && means(found)).cloned().collect::<Vec<_>>()
        })
        .find(|found| !found.is_empty())
        .unwrap_or_default()
}

/// The datacenter with this name or path, or the only one.
pub async fn datacenter(cx: &Cx, name: Option<&str>) -> Result<MoRef> {
    let name = if cx.vim().is_vcenter().await? { name.unwrap_or_default() } else { "" };
    find::<api::Datacenter>(cx, None, FolderKind::Datacenter, name, "datacenter").await
}
