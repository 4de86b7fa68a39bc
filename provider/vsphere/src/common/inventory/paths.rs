//! Folder paths as programs write them: names as displayed, joined by slashes, with `%2f` for a slash in one.

use vim::{InventoryObject, Located, escape_name, unescape_name};

use crate::prelude::*;

/// The trees of folders.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum FolderKind {
    Vm,
    Network,
    Host,
    Datastore,
    Datacenter,
}

impl FolderKind {
    /// The name of the tree's root in a datacenter. Datacenter folders lie outside datacenters.
    pub fn root_name(self) -> &'static str {
        match self {
            FolderKind::Vm => "vm",
            FolderKind::Network => "network",
            FolderKind::Host => "host",
            FolderKind::Datastore => "datastore",
            FolderKind::Datacenter => "",
        }
    }
}

/// The unescaped names in a path. Stray slashes mean nothing.
pub fn names(path: &str) -> impl DoubleEndedIterator<Item = String> {
    path.split('/').filter(|name| !name.is_empty() && *name != ".").map(unescape_name)
}

/// One spelling for each path, for the rule `normalized`, and for outputs.
pub fn normalize(path: &str) -> String {
    names(path).map(|name| name.replace('/', "%2f")).collect::<Vec<_>>().join("/")
}

/// A path in the form that the server searches by.
pub fn escaped(path: &str) -> String {
    names(path).map(|name| escape_name(&name)).collect::<Vec<_>>().join("/")
}

/// The inventory path of a datacenter, given the name of the property that holds its id.
pub async fn datacenter_path(cx: &Cx, property: &str, id: &str) -> Result<String> {
    let datacenter =
        cx.vim().try_read_located::<api::Datacenter>(&MoRef::of::<api::Datacenter>(id), &[]).await?;
    Ok(datacenter
        .with_context(|| format!("{property}: there is no datacenter {id}; use the id from getDatacenter"))?
        .path())
}

/// The folder at `path` in one of a datacenter's trees, given the name of the property that holds the path.
pub async fn find_folder(
    cx: &Cx,
    property: &str,
    datacenter_path: &str,
    kind: FolderKind,
    path: &str,
) -> Result<MoRef> {
    let full = normalize(&format!("{datacenter_path}/{}/{path}", kind.root_name()));
    if full.is_empty() {
        return Ok(cx.vim().root_folder().await?.clone());
    }
    let found = cx.vim().find_by_path(&escaped(&full)).await?.filter(MoRef::is::<api::Folder>);
    found.with_context(|| {
        format!("{property}: there is no folder /{full}; create it first, or correct the path")
    })
}

/// The tree that an object lies in.
pub fn tree_of<T>(located: &Located<T>) -> Option<FolderKind> {
    let Some(depth) = located.ancestors.iter().position(|entry| entry.moref.is::<api::Datacenter>()) else {
        return Some(FolderKind::Datacenter);
    };
    let root: &InventoryObject = located.ancestors.get(depth.checked_sub(1)?)?;
    let kinds = [FolderKind::Vm, FolderKind::Network, FolderKind::Host, FolderKind::Datastore];
    kinds.into_iter().find(|kind| kind.root_name() == root.name)
}

/// The id of the `T` that a user named for import, by inventory path or by managed object id. `None` if there
/// is nothing at the path.
pub async fn import_id<T: vim::Managed>(cx: &Cx, given: &str) -> Result<Option<String>> {
    if !given.contains('/') {
        return Ok(Some(given.to_owned()));
    }
    let Some(found) = cx.vim().find_by_path(&escaped(given)).await? else { return Ok(None) };
    ensure!(found.is::<T>(), "{given} is a {}; import it as that kind of resource", found.kind);
    Ok(Some(found.id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_path_agree() {
        assert_eq!(normalize("/"), "");
        assert_eq!(normalize("/web tier//100%25/a%2Fb/"), "web tier/100%/a%2fb");
        assert_eq!(escaped("100%/a%2fb"), "100%25/a%2fb");
        assert_eq!(normalize(&normalize("a%252fb")), "a%252fb");
    }
}
