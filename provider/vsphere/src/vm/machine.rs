//! The `VirtualMachine` resource: its properties, and where each step of its life is found.

use std::sync::Arc;

use framework::Unfinished;
use serde_json::Value;

use super::devices::Devices;
use super::facts::{Facts, Stage};
use super::guest_data::{GuestData, Unnamed};
use super::placement::Placement;
use super::plan::Plan;
use super::power::Power;
use super::settings::Settings;
use super::source::Origin;
use super::timing::Timing;
use super::{apply, bridged, destroy, listed, observe, source};
use crate::labels::Labels;
use crate::prelude::*;

/// A virtual machine or template, cloned, deployed from an image or built from nothing. It counts as created once it is powered on,
/// customized and has an address. Settings, disks and adapters that the program does not mention are left alone.
///
/// Import: by inventory path, such as `/dc/vm/web/frontend`, by BIOS UUID or by managed object id.
///
/// Evidence: only the lab's own additions.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VirtualMachine {
    /// The name in the inventory.
    #[schemars(transform = live().auto_named().length(1, 80))]
    pub name: String,
    /// The power state to enforce. When omitted, the VM is started once and then left alone.
    #[schemars(transform = live().always().not_imported())]
    pub power_state: Option<Power>,
    /// Makes the VM a template, which is powered off, or turns a template back into a VM. Needs vCenter.
    #[schemars(transform = live())]
    pub template: Option<bool>,
    /// The storage policy of the VM's own files. Disks have their own.
    #[schemars(transform = live().default("").always().valid(ids::storage_policy))]
    pub storage_policy_id: Option<String>,
    /// The CPU baseline that the VM is limited to, such as `intel-skylake`; empty for none. Needs vCenter.
    #[schemars(transform = restart().default(""))]
    pub evc_mode: Option<String>,
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(flatten)]
    pub placement: Placement,
    #[serde(flatten)]
    pub settings: Settings,
    #[serde(flatten)]
    pub devices: Devices,
    #[serde(flatten)]
    pub guest_data: GuestData,
    #[serde(flatten)]
    pub labels: Labels,
    #[serde(flatten)]
    pub timing: Timing,

    /// The BIOS UUID, which is also the resource's id.
    #[schemars(transform = output())]
    pub uuid: Option<String>,
    /// The managed object id, such as `vm-42`.
    #[schemars(transform = output())]
    pub moid: Option<String>,
    /// vSphere's stamp of the last change to the configuration.
    #[schemars(transform = output().volatile())]
    pub change_version: Option<String>,
    /// The configuration file's path in its datastore.
    #[schemars(transform = output())]
    pub vmx_path: Option<String>,
    /// The address to connect to: a declared static one, or else the one nearest a default gateway.
    #[schemars(transform = output())]
    pub default_ip_address: Option<String>,
    /// The guest's addresses, IPv4 first. While it reports none, the last ones that it did.
    #[schemars(transform = output())]
    pub guest_ip_addresses: Option<Vec<String>>,
    /// Whether VMware Tools runs, such as `guestToolsRunning`.
    #[schemars(transform = output())]
    pub vmware_tools_status: Option<String>,
    /// The ways in which the guest can receive its vApp properties.
    #[schemars(transform = output())]
    pub vapp_transports: Option<Vec<String>>,
    /// Whether the VM was imported rather than created.
    #[schemars(transform = output())]
    pub imported: Option<bool>,
    /// Always false: an update leaves no restart pending, and its preview says whether it makes one.
    #[schemars(transform = output())]
    pub reboot_required: Option<bool>,

    #[serde(rename = "__facts", default)]
    #[schemars(transform = output())]
    pub facts: Facts,
    #[serde(rename = "__unnamed")]
    #[schemars(transform = optional_output().secret())]
    pub unnamed: Option<Unnamed>,
    /// The configuration that this description was read from.
    #[serde(skip)]
    pub config: Option<Arc<api::VirtualMachineConfigInfo>>,
}

impl VirtualMachine {
    pub fn moref(&self) -> MoRef {
        MoRef::of::<api::VirtualMachine>(self.moid.as_deref().unwrap_or_default())
    }

    pub fn tools_running(&self) -> bool {
        self.vmware_tools_status.as_deref() == Some("guestToolsRunning")
    }

    pub fn is_template(&self) -> bool {
        self.template == Some(true)
    }

    /// Whether it has come from its source and has not been configured yet.
    pub fn is_bare(&self) -> bool {
        self.facts.stage == Some(Stage::Configure)
    }
}

impl Resource for VirtualMachine {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/virtualMachine:VirtualMachine";
    const BRIDGED_SCHEMA_VERSION: Option<u32> = Some(3);
    const BRIDGED_STATE_MARKS_IMPORTS: bool = true;
    const REPLACEMENT_WARNING: Option<&str> =
        Some("its disks are deleted with it; to keep this VM, add that property to ignoreChanges");

    fn validate(&self, report: &mut Report) {
        if self.is_template() && self.power_state.is_some_and(|power| power != Power::Off) {
            report.refuse("powerState", "must be \"off\" or omitted, because template is true");
        }
        self.devices.validate(report);
        self.guest_data.validate(report);
        self.labels.validate(report);
    }

    fn review_create(&self, report: &mut Report) {
        source::review(self, report);
    }

    async fn preview_create(&self, cx: &Cx) -> Result<()> {
        source::preview(cx, self).await
    }

    async fn find_secrets(cx: &Cx, inputs: &Value, old_inputs: &Value) {
        super::ovf_properties::find_secrets(cx, inputs, old_inputs).await;
    }

    /// A stored specification's addresses are not in the program.
    fn collides_with(&self, old: &Self) -> bool {
        let [new_id, old_id] =
            [self, old].map(|vm| Some(vm.origin.clone.as_ref()?.customization_spec.as_ref()?.id.as_str()));
        let may_be_same = new_id.is_some_and(|id| Some(id) == old_id || framework::is_placeholder(id));
        may_be_same && !old.facts.static_addresses.is_empty()
    }

    fn inherits(&self) -> bool {
        self.origin.has_source()
    }

    async fn create(&mut self, cx: &Cx) -> Result<String> {
        source::create(cx, self).await
    }

    async fn resolve_import(cx: &Cx, given: &str) -> Result<String> {
        observe::import_id(cx, given).await
    }

    async fn read(cx: &Cx, query: Query<'_, Self>) -> Result<Option<Self>> {
        observe::read(cx, query).await
    }

    fn review(provider: &Vsphere, comparison: &Comparison<Self>, report: &mut Report) {
        Plan::of(comparison).review(provider, comparison, report);
        super::devices::disk_identity::review(comparison, report);
        if comparison.changed(|vm| &vm.devices.cdroms).is_some() {
            let [declared, live] = [&comparison.declared, &comparison.live].map(|vm| &vm.devices.cdroms);
            super::devices::cdroms::review(listed(declared), listed(live), report);
        }
        super::ovf_properties::review(comparison, report);
    }

    async fn update(cx: &Cx, update: &mut Update<Self>) -> Result<()> {
        apply::update(cx, update).await
    }

    async fn glance(&mut self, cx: &Cx) -> Result<bool> {
        destroy::glance(cx, self).await
    }

    async fn delete(&self, cx: &Cx, _id: &str) -> Result<()> {
        destroy::destroy(cx, self).await
    }

    fn unfinished(&self) -> Option<Unfinished> {
        let stage = self.facts.stage?;
        let reason =
            format!("{} is not ready: the next `pulumi up` resumes with {}", self.name, stage.in_words());
        Some(Unfinished { reason, is_bare: self.is_bare() })
    }

    fn trim_import(&mut self) {
        // Naming the host would undo every move that DRS makes.
        self.placement.host_system_id = None;
        self.placement.datastore_cluster_id = None;
        self.placement.datacenter_id = None;
        self.guest_data = GuestData::default();
        self.devices.trim_import(&self.name, self.vmx_path.as_deref().unwrap_or_default());
    }

    fn upgrade_inputs(inputs: &mut Value) {
        bridged::upgrade_inputs(inputs);
    }

    fn upgrade_outputs(outputs: &mut Value, inputs: &Value) {
        bridged::upgrade_outputs(outputs, inputs);
        Unnamed::restore(outputs);
    }
}
