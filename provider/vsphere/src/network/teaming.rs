//! The order in which a switch or port group uses its uplinks. vSphere keeps both lists as one setting.

use crate::prelude::*;

/// The active and the standby list, as a resource holds them.
pub type Lists<'a> = [&'a Option<Vec<String>>; 2];

#[derive(Debug, PartialEq)]
pub struct Order {
    pub active: Vec<String>,
    pub standby: Vec<String>,
}

impl Order {
    /// The order to send, or `None` if the program declares neither list. A list that it does not declare
    /// gives up the uplinks that it names in the other. `usual` are the active ones where nothing says.
    pub fn of(declared: Lists, target: Lists, usual: &[String]) -> Option<Order> {
        let without = |list: &[String], taken: &[String]| {
            list.iter().filter(|uplink| !taken.contains(uplink)).cloned().collect()
        };
        let (active, standby) = match declared.map(Clone::clone) {
            [Some(active), Some(standby)] => (active, standby),
            [Some(active), None] => {
                (active.clone(), without(target[1].as_deref().unwrap_or_default(), &active))
            }
            [None, Some(standby)] => (without(target[0].as_deref().unwrap_or(usual), &standby), standby),
            [None, None] => return None,
        };
        Some(Order { active, standby })
    }
}

/// Refuses an uplink that is named twice, or that is not among those of the property `all`.
pub fn validate(names: [&str; 2], lists: Lists, all: Option<(&str, &[String])>, report: &mut Report) {
    let mut seen = Vec::new();
    for (name, list) in names.into_iter().zip(lists) {
        for (index, uplink) in list.iter().flatten().enumerate() {
            let path = format!("{name}[{index}]");
            if seen.contains(&uplink) {
                report.refuse(
                    path,
                    format_args!("names {uplink} again; make it either active or standby, once"),
                );
            } else if let Some((property, _)) = all.filter(|(_, all)| !all.contains(uplink)) {
                report.refuse(path, format_args!("names {uplink}, which is not in {property}; add it there"));
            }
            seen.push(uplink);
        }
    }
}
