//! The order in which the bridged provider lists a set.

/// Sorts and deduplicates as Terraform does: by the decimal text of each member's hash. Programs take the
/// first entry of such a result, so another order would move what they placed with it.
pub fn in_set_order(members: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut members: Vec<String> = members.into_iter().collect();
    members.sort_by_cached_key(|it| (crc32fast::hash(format!("{it};").as_bytes()).to_string(), it.clone()));
    members.dedup();
    members
}
