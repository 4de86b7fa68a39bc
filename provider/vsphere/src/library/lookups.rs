use serde_json::Value;

use super::{ITEMS, LIBRARIES, library_id, member};
use crate::prelude::*;

/// Finds a content library by name.
///
/// Evidence: the stock simulator.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct GetContentLibrary {
    /// The library's name.
    name: String,
    /// The library's id.
    #[schemars(transform = output())]
    id: Option<String>,
}

/// Finds an item in a content library by name. Its id can serve as a VM's `clone.templateUuid`.
///
/// Evidence: the stock simulator.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetContentLibraryItem {
    /// The item's name.
    name: String,
    /// The library that holds it.
    #[schemars(transform = valid(library_id))]
    library_id: String,
    /// Its type, such as `ovf`, `iso` or `vm-template`. It decides between items of one name; the result is
    /// the type of the item found.
    r#type: String,
    /// The item's id.
    #[schemars(transform = output())]
    id: Option<String>,
}

/// The one library or item meant: exact spelling, and then the type, decide between several.
async fn find(cx: &Cx, library: Option<&str>, name: &str, kind: &str) -> Result<(String, Value)> {
    let (what, collection) =
        if library.is_some() { ("item in that library", ITEMS) } else { ("content library", LIBRARIES) };
    cx.require_vcenter("a content library").await?;
    ensure!(!name.is_empty(), "name must not be empty");
    let mut found = Vec::new();
    let mut ids = super::named(cx, library, name).await?;
    if let Some(library) = library.filter(|_| ids.is_empty()) {
        super::first_sync::wait(cx, library).await?;
        ids = super::named(cx, Some(library), name).await?;
    }
    for id in ids {
        let described: Option<Value> = cx.vim().rest().try_get(member(collection, &id)).await?;
        found.extend(described.map(|described| (id, described)));
    }
    for (key, wanted) in [("name", name), ("type", kind)] {
        if found.iter().any(|(_, described)| described[key] == wanted) {
            found.retain(|(_, described)| described[key] == wanted);
        }
    }
    let ids: Vec<&str> = found.iter().map(|(id, _)| id.as_str()).collect();
    ensure!(
        ids.len() < 2,
        "more than one {what} is named {name:?}: {}; use one of these ids",
        ids.join(", ")
    );
    found.pop().with_context(|| {
        format!("no {what} is named {name:?}; check its spelling, and that the user may see it")
    })
}

impl Function for GetContentLibrary {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/getContentLibrary:getContentLibrary";

    async fn invoke(self, cx: &Cx) -> Result<Self> {
        Ok(Self { id: Some(find(cx, None, &self.name, "").await?.0), ..self })
    }
}

impl Function for GetContentLibraryItem {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/getContentLibraryItem:getContentLibraryItem";

    async fn invoke(self, cx: &Cx) -> Result<Self> {
        let (id, item) = find(cx, Some(&self.library_id), &self.name, &self.r#type).await?;
        Ok(Self { id: Some(id), r#type: item["type"].as_str().unwrap_or_default().to_owned(), ..self })
    }
}
