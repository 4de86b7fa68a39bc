//! Repairs to a VM's state as the bridged provider wrote it.

use serde_json::{Value, json};

use super::schema::disks::FOREIGN_LABEL;
use super::schema::guest_data::is_guestinfo;

fn is_orphan(disk: &Value) -> bool {
    disk["label"].as_str().is_some_and(|label| label.starts_with(FOREIGN_LABEL))
}

/// The bridged provider took an empty string for none wherever vSphere has a value of its own.
fn drop_if_empty(block: &mut Value, names: &[&str]) {
    if let Some(fields) = block.as_object_mut() {
        fields.retain(|name, value| !(names.contains(&name.as_str()) && value == ""));
    }
}

pub fn normalize_inputs(inputs: &mut Value) {
    drop_if_empty(inputs, &["annotation", "guestId", "storagePolicyId"]);
    for adapter in inputs.get_mut("networkInterfaces").and_then(Value::as_array_mut).into_iter().flatten() {
        drop_if_empty(adapter, &["externalPortId", "macAddress"]);
    }
    for disk in inputs.get_mut("disks").and_then(Value::as_array_mut).into_iter().flatten() {
        // Its state has this in place of a datastore that the program left out, and programs have copied it.
        if let Some(fields) = disk.as_object_mut() {
            fields.retain(|name, value| name != "datastoreId" || value != "<computed>");
        }
    }
    // A bridged refresh lists others' disks among the inputs, where `ignoreChanges` finds them.
    if let Some(Value::Array(disks)) = inputs.get_mut("disks") {
        disks.retain(|disk| {
            !(is_orphan(disk) && (disk["keepOnRemove"] == true || disk.get("__defaults").is_some()))
        });
    }
}

/// Gives bridged outputs the facts that ours have. In doubt a disk is not the VM's, so that its file is kept.
pub fn convert_outputs(outputs: &mut Value, inputs: &Value) {
    let Some(fields) = outputs.as_object_mut().filter(|fields| !fields.contains_key("facts")) else {
        return;
    };
    let imported = fields.get("imported") == Some(&json!(true));
    let vmx_path = fields.get("vmxPath").and_then(Value::as_str).unwrap_or_default();
    let home = format!("{}/", vmx_path.rsplit_once('/').map_or("", |(directory, _)| directory));
    let declared = inputs["disks"].as_array().map_or(&[][..], Vec::as_slice);

    let mut owned = Vec::new();
    for disk in fields.get_mut("disks").and_then(Value::as_array_mut).into_iter().flatten() {
        let entry = declared.iter().find(|entry| entry["label"] == disk["label"]);
        // Import fills in no defaults, so an entry that has some is a program's.
        let is_claimed = entry.is_some_and(|entry| entry["__defaults"].get(0).is_some());
        // Import, and any VM from an OVF, give others' disks ordinary labels.
        let came_with_vm = disk["path"].as_str().is_some_and(|path| path.starts_with(&home));
        let is_ours = !is_orphan(disk) && if imported { is_claimed } else { entry.is_some() || came_with_vm };
        if is_ours && disk["attach"] != true && disk["keepOnRemove"] != true {
            owned.extend(disk.get("uuid").cloned());
        } else if let (false, Some(disk)) = (is_ours, disk.as_object_mut()) {
            disk.insert("keepOnRemove".into(), true.into());
        }
    }
    let reports_modes = fields.contains_key("hvMode");
    fields.insert("facts".into(), json!({"ownedDisks": owned, "reportsVirtualizationModes": reports_modes}));
    // It stored hidden vApp properties as empty, or not at all.
    for (name, value) in inputs["vapp"]["properties"].as_object().into_iter().flatten() {
        if let Some(Value::Object(vapp)) = fields.get_mut("vapp")
            && let Value::Object(stored) = vapp.entry("properties").or_insert_with(|| json!({}))
            && stored.get(name).is_none_or(|stored| stored == "")
        {
            stored.insert(name.clone(), value.clone());
        }
    }
    // Its refresh stored what the guest had left of these.
    let declared_keys = inputs["extraConfig"].as_object().into_iter().flatten();
    for (key, value) in declared_keys.filter(|(key, _)| is_guestinfo(key)) {
        if let Value::Object(keys) = fields.entry("extraConfig").or_insert_with(|| json!({})) {
            keys.insert(key.clone(), value.clone());
        }
    }
}
