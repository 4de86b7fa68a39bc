//! The `VirtualMachine` resource: where each step of its life is found.

use std::sync::LazyLock;

use framework::{StoredState, Unfinished, Unknowns};
use serde_json::Value;

use super::execute::{destroy, execute};
use super::journal::Journal;
use super::plan::{Desired, Observed, Plan, plan, replacement};
use super::{bridged, mark, observe, ovf_properties, preflight, readiness, source};
use crate::prelude::*;
use crate::vm::schema::*;

impl Resource for VirtualMachine {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/virtualMachine:VirtualMachine";
    const BRIDGED_SCHEMA_VERSION: Option<u32> = Some(3);

    fn normalize_inputs(inputs: &mut Value) {
        bridged::normalize_inputs(inputs);
        controllers::complete_entries(inputs);
        // A resource from `get`, and the old side of a new one, have no inputs and must get none.
        if inputs.as_object().is_some_and(|fields| !fields.is_empty()) {
            for (name, value) in missing_canonical(inputs) {
                framework::fill_in(inputs, &name, value);
            }
        }
    }

    fn repair_state(state: &mut StoredState) {
        state.imported = state.outputs["imported"] == true;
        bridged::convert_outputs(&mut state.outputs, state.inputs);
        for (name, canonical) in missing_canonical(&state.outputs) {
            state.outputs[&name] = state.inputs.get(&name).cloned().unwrap_or(canonical);
        }
        Unnamed::restore(&mut state.outputs);
        if let Some(stored) = state.outputs.get_mut("disks") {
            disks::release_claimed(stored, &state.inputs["disks"]);
        }
    }

    fn validate(&self, report: &mut Report) {
        if self.is_template() && self.power_state.is_some_and(|power| power != Power::Off) {
            report.refuse("powerState", "must be \"off\" or omitted, because template is true");
        }
        self.devices.validate(report);
        pci_devices::validate(self, report);
        self.guest_data.validate(report);
        self.guest_data.typed_metadata().inspect(|metadata| metadata.validate(self, report));
        rollout::validate(self, report);
        self.labels.validate(report);
        self.install.validate(&self.origin, report);
    }

    async fn derive_inputs(operation: &framework::Operation, inputs: &mut Value, old: &Value) {
        let sources = ["localOvfPath", "remoteOvfUrl"];
        crate::images::checksum::warn_if_added(operation, &inputs["ovfDeploy"], &old["ovfDeploy"], &sources)
            .await;
    }

    fn complete_inputs(inputs: &mut Value, old_inputs: &Value, old_outputs: &Value) {
        unit_numbers::fill_in(inputs, old_inputs, old_outputs);
    }

    async fn find_secrets(cx: &Cx, inputs: &Value, old_inputs: &Value) {
        ovf_properties::find_secrets(cx, inputs, old_inputs).await;
    }

    /// A stored specification's addresses are not in the program, and those that a guest has may no longer be.
    fn deletes_first(new: Option<&Self>, old: Option<&Self>) -> bool {
        let [new_id, old_id] =
            [new, old].map(|vm| Some(vm?.origin.clone.as_ref()?.customization_spec.as_ref()?.id.as_str()));
        let may_be_same = new_id.is_some_and(|id| Some(id) == old_id || framework::is_placeholder(id));
        let held = old.map_or(&[][..], |old| &old.facts.static_addresses);
        let is_held = |wanted: &String| held.iter().any(|it| it.eq_ignore_ascii_case(wanted));
        (may_be_same && !held.is_empty())
            || new.is_some_and(|new| new.declared_addresses().iter().any(is_held))
    }

    fn erased_by_replacement(comparison: &Comparison<Self>, objections: &mut Report) -> Vec<String> {
        replacement::erased_disks(comparison, objections)
    }

    fn has_source(&self) -> bool {
        self.origin.has_source()
    }

    fn review_create(&self, report: &mut Report) {
        source::review(self, report);
        super::plan::first_boot::warn_if_never_started(self, report);
    }

    async fn preflight(cx: &Cx, vm: &Preflight<'_, Self>) -> Result<()> {
        // Its rules and attachments then do not go by how it is now.
        if let Some(moid) = vm.live.and_then(|live| live.moid.as_deref()) {
            Checks::of(cx, vm).plan_change_of(moid);
        }
        preflight::run(cx, vm).await;
        Ok(())
    }

    fn privileges(needs: &mut Privileges) {
        super::privileges::declare(needs);
    }

    async fn create(&mut self, cx: &Cx) -> Result<String> {
        source::create(cx, self).await
    }

    async fn resolve_import(cx: &Cx, given: &str) -> Result<Option<String>> {
        observe::import_id(cx, given).await
    }

    async fn read(cx: &Cx, query: Query<'_, Self>) -> Result<Option<Self>> {
        observe::read(cx, query).await
    }

    fn unfinished(&self) -> Option<Unfinished> {
        let owes_guestinfo =
            (!self.facts.doubted_guestinfo.is_empty()).then_some("sending its guestinfo again");
        let stage = self.facts.stage.map(Stage::describe).or(owes_guestinfo)?;
        let reason = format!("{} is not ready: the next `pulumi up` resumes with {stage}", self.name);
        Some(Unfinished { reason, is_unconfigured: self.is_unconfigured() })
    }

    fn to_watch(&self) -> Option<Self> {
        readiness::watched::essentials(self)
    }

    async fn has_become_ready(&self, cx: &Cx) -> Result<bool> {
        readiness::watched::is_ready(cx, self).await
    }

    fn trim_import(&mut self) {
        // Naming the host would undo every move that DRS makes.
        self.placement.host_system_id = None;
        let home = self.placement.datastore_id.clone();
        // Likewise the datastore, for Storage DRS.
        if self.placement.datastore_cluster_id.is_some() {
            self.placement.datastore_id = None;
        }
        self.placement.datacenter_id = None;
        self.guest_data = GuestData::default();
        self.devices.trim_import(&self.name, self.vmx_path.as_deref().unwrap_or_default());
        for disk in self.devices.disks.iter_mut().flatten().filter(|disk| !disk.is_attached()) {
            disk.datastore_id.take_if(|id| Some(&*id) == home.as_ref());
        }
    }

    fn review(provider: &Vsphere, comparison: &Comparison<Self>, report: &mut Report) {
        let desired = Desired::new(comparison, report.unknowns().clone(), provider.allow_restart);
        report.extend(plan(&desired, &Observed::of(&comparison.live)).report);
    }

    /// The planner is pure, so this is the plan that `review` has just passed.
    async fn update(cx: &Cx, update: &mut Update<Self>) -> Result<()> {
        let desired = Desired::new(update, Unknowns::default(), cx.provider().allow_restart);
        let Plan { steps, .. } = plan(&desired, &Observed::of(&update.live));
        // A new VM's preview may not have been able to tell.
        for notice in &desired.notices {
            cx.warn(notice).await;
        }
        let goal = desired.goal;
        execute(cx, steps, &goal, update).await
    }

    async fn hand_over(&self, cx: &Cx) -> Result<()> {
        if let Some(mark) = &self.facts.mark {
            if !cx.is_engine_listening().await {
                return Ok(());
            }
            let unmarked = self.facts.instance_uuid.clone().map(|instance| (instance, mark.clone()));
            Journal { unmarked, ..Journal::default() }.write(cx);
            let outcome = mark::remove(cx, self).await;
            Journal::close(cx).await;
            return outcome;
        }
        Journal::close(cx).await;
        Ok(())
    }

    async fn refresh_for_delete(&mut self, cx: &Cx) -> Result<bool> {
        destroy::refresh_for_delete(cx, self).await
    }

    async fn delete(&self, cx: &Cx, deletion: Deletion<'_, Self>) -> Result<()> {
        if source::has_become_its_successor(cx, self) {
            return Ok(());
        }
        preflight::Claims::note_deletion(cx, deletion.id);
        match deletion.successor {
            Some(successor) => destroy::destroy(cx, &replacement::sparing(self, successor)).await,
            None => destroy::destroy(cx, self).await,
        }
    }
}

/// The canonical settings for which an object of properties has no value, or an empty one.
fn missing_canonical(properties: &Value) -> Vec<(String, Value)> {
    static CANONICAL: LazyLock<Vec<(String, Value)>> =
        LazyLock::new(|| match serde_json::json!(Settings::canonical()) {
            Value::Object(all) => all.into_iter().filter(|(_, value)| !value.is_null()).collect(),
            _ => Vec::new(),
        });
    let is_missing = |name: &str| properties[name].is_null() || properties[name] == "";
    CANONICAL.iter().filter(|(name, _)| properties.is_object() && is_missing(name)).cloned().collect()
}
