//! Validators that catch a name, or the id of another kind of object, where an id belongs.
//!
//! Use them as `valid(ids::datastore)`. They work offline, from the forms that servers give their ids.

/// vCenter's ids are one of these prefixes and a number, sometimes with a letter before it.
const PREFIXES: [(&str, &str); 10] = [
    ("datacenter-", "a datacenter"),
    ("datastore-", "a datastore"),
    ("domain-", "a cluster"),
    ("dvportgroup-", "a distributed port group"),
    ("dvs-", "a distributed switch"),
    ("group-", "a folder or datastore cluster"),
    ("host-", "a host"),
    ("network-", "a network"),
    ("resgroup-", "a resource pool"),
    ("vm-", "a virtual machine"),
];

fn has_prefix(id: &str, prefix: &str) -> bool {
    id.strip_prefix(prefix).is_some_and(|rest| {
        let number = rest.strip_prefix(|c: char| c.is_ascii_lowercase()).unwrap_or(rest);
        // Linked vCenters add a colon and the server's UUID.
        let number = number.split(':').next().unwrap_or_default();
        !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit())
    })
}

fn require(id: &str, fits: bool, what: &str, source: &str) -> Result<(), String> {
    if fits {
        return Ok(());
    }
    let found = match PREFIXES.iter().find(|(prefix, _)| has_prefix(id, prefix)) {
        Some((_, other)) => format!("is the managed object id of {other}"),
        None => "is not one".to_owned(),
    };
    Err(format!("must be the id of {what}, and {id:?} {found}; use {source}"))
}

pub fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

pub fn datacenter(id: &str) -> Result<(), String> {
    let fits = has_prefix(id, "datacenter-") || id == "ha-datacenter";
    require(id, fits, "a datacenter", "the id from getDatacenter, or a Datacenter's moid")
}

/// On ESXi a datastore's id is its volume's UUID or its NFS export.
pub fn datastore(id: &str) -> Result<(), String> {
    let is_volume =
        id.len() >= 17 && id.contains('-') && id.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
    let fits = has_prefix(id, "datastore-") || is_volume || id.contains([':', '/']);
    require(id, fits, "a datastore", "the id from getDatastore")
}

pub fn datastore_cluster(id: &str) -> Result<(), String> {
    let fits = has_prefix(id, "group-") || has_prefix(id, "storagepod-");
    require(id, fits, "a datastore cluster", "the id from getDatastoreCluster")
}

pub fn folder(id: &str) -> Result<(), String> {
    let fits = has_prefix(id, "group-") || has_prefix(id, "folder-") || id.starts_with("ha-folder-");
    require(id, fits, "a folder", "the id from getFolder")
}

pub fn cluster(id: &str) -> Result<(), String> {
    require(id, has_prefix(id, "domain-"), "a cluster", "the id from getComputeCluster")
}

pub fn host(id: &str) -> Result<(), String> {
    require(id, has_prefix(id, "host-") || id == "ha-host", "a host", "the id from getHost")
}

pub fn pool(id: &str) -> Result<(), String> {
    let fits = has_prefix(id, "resgroup-")
        || id == "ha-root-pool"
        || id.strip_prefix("pool").is_some_and(|n| n.parse::<u32>().is_ok());
    let source = "the id from getResourcePool, or the resourcePoolId from getComputeCluster or getHost";
    require(id, fits, "a resource pool", source)
}

pub fn vapp(id: &str) -> Result<(), String> {
    require(id, id.starts_with("resgroup-v"), "a vApp", "the id from getVappContainer, or of a VappContainer")
}

pub fn vapp_member(id: &str) -> Result<(), String> {
    let fits = has_prefix(id, "vm-") || vapp(id).is_ok();
    require(id, fits, "a vApp's member", "a VirtualMachine's moid, or a VappContainer's id")
}

/// A `HostPortGroup`'s own id is accepted too.
pub fn network(id: &str) -> Result<(), String> {
    let fits = ["network-", "dvportgroup-", "onetwork-"].iter().any(|prefix| has_prefix(id, prefix))
        || ["HaNetwork-", "tf-HostPortGroup:"].iter().any(|prefix| id.starts_with(prefix));
    require(id, fits, "a network or port group", "the id from getNetwork")
}

/// A switch's id is its UUID, which vCenter spells as 16 bytes with spaces between them.
pub fn distributed_switch(id: &str) -> Result<(), String> {
    let digits = id.replace([' ', '-'], "");
    let fits = digits.len() == 32 && digits.chars().all(|c| c.is_ascii_hexdigit());
    let source = "the id from getDistributedVirtualSwitch, or of a DistributedVirtualSwitch, which is a UUID";
    require(id, fits, "a distributed switch", source)
}

pub fn distributed_port_group(id: &str) -> Result<(), String> {
    let source = "the id from getNetwork, or the key of a DistributedPortGroup";
    require(id, has_prefix(id, "dvportgroup-"), "a distributed port group", source)
}

/// A VM's id is its BIOS UUID.
pub fn vm(id: &str) -> Result<(), String> {
    require(
        id,
        is_uuid(id),
        "a virtual machine",
        "the id or uuid from getVirtualMachine, or of a VirtualMachine",
    )
}

pub fn tag(id: &str) -> Result<(), String> {
    require(id, id.starts_with("urn:vmomi:InventoryServiceTag:"), "a tag", "the id from getTag, or of a Tag")
}

pub fn tag_category(id: &str) -> Result<(), String> {
    let fits = id.starts_with("urn:vmomi:InventoryServiceCategory:");
    require(id, fits, "a tag category", "the id from getTagCategory, or of a TagCategory")
}

pub fn storage_policy(id: &str) -> Result<(), String> {
    require(id, is_uuid(id), "a storage policy", "the id from getPolicy, or of a VmStoragePolicy")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_from_vcenter_and_esxi_are_accepted() {
        assert!(
            ["resgroup-23", "resgroup-v107", "ha-root-pool", "pool0"].into_iter().all(|id| pool(id).is_ok())
        );
        let stores = ["datastore-59", "5f3c1a2b-9d8e7f60-1a2b-0050569a1b2c", "nas.example.com:/export"];
        assert!(stores.into_iter().all(|id| datastore(id).is_ok()));
    }

    #[test]
    fn a_name_or_another_kind_is_refused_with_the_lookup() {
        assert!(datastore("datastore1").unwrap_err().contains("getDatastore"));
        assert!(pool("domain-c7").unwrap_err().contains("id of a cluster"));
    }
}
