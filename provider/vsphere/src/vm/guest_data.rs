//! Data for the guest: advanced settings, cloud-init and vApp properties.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::conditions::Hot;
use crate::prelude::*;

type Texts = BTreeMap<String, String>;

const USER_DATA: &str = "guestinfo.userdata";
const META_DATA: &str = "guestinfo.metadata";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GuestData {
    /// Advanced settings of the `.vmx` file, `guestinfo` keys among them. Other keys are left alone.
    #[schemars(transform = restart_if(&Hot::ExtraConfig).named_keys_only().write_only_keys(may_be_redacted))]
    pub extra_config: Option<Texts>,
    /// Whether setting a key of `extraConfig` restarts the VM, as most keys need to take effect.
    #[schemars(transform = local().default(true))]
    pub extra_config_reboot_required: Option<bool>,
    /// Configuration for cloud-init, delivered through guestinfo. The guest reads it when it boots.
    #[schemars(transform = live().write_only())]
    pub cloud_init: Option<CloudInit>,
    /// The vApp options that came with the VM's source.
    #[schemars(transform = restart())]
    pub vapp: Option<Vapp>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CloudInit {
    /// The user data as plain text, such as a `#cloud-config` document.
    #[schemars(transform = default(""))]
    user_data: Option<Secret>,
    /// The instance's metadata as plain YAML or JSON.
    #[schemars(transform = default(""))]
    meta_data: Option<Secret>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Vapp {
    /// Values by property id, or by `class.id.instance`. Each property must exist in the source and be user-configurable.
    #[schemars(transform = named_keys_only())]
    pub properties: Option<Texts>,
}

/// An imported VM's keys that no program has named yet. They are kept apart, and secret, because the
/// bridged provider would delete them if it found them among the outputs.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Unnamed {
    extra_config: Texts,
    vapp: Texts,
}

/// A guest may blank these once it has read them.
fn may_be_redacted(key: &str) -> bool {
    [USER_DATA, META_DATA, "guestinfo.vendordata"]
        .iter()
        .any(|data| matches!(key.strip_prefix(data), Some("" | ".encoding")))
}

impl Unnamed {
    pub fn of(config: &api::VirtualMachineConfigInfo) -> Unnamed {
        Unnamed { extra_config: extra_config(config), vapp: vapp_values(config) }
    }

    /// Puts the keys back among stored outputs, so that a program which names one shows no change.
    pub fn restore(outputs: &mut Value) {
        let Ok(unnamed) = Unnamed::deserialize(&outputs["__unnamed"]) else { return };
        let completed = |mut texts: Texts, named: &Value| {
            texts.extend(Texts::deserialize(named).unwrap_or_default());
            json!(texts)
        };
        outputs["extraConfig"] = completed(unnamed.extra_config, &outputs["extraConfig"]);
        outputs["vapp"] = json!({"properties": completed(unnamed.vapp, &outputs["vapp"]["properties"])});
    }
}

fn extra_config(config: &api::VirtualMachineConfigInfo) -> Texts {
    let pairs = config.extra_config().filter_map(|option| Some((option.key()?, option.value()?.as_str()?)));
    pairs
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect()
}

/// A property goes by its id, and by its full key, `class.id.instance`.
pub fn names_of(property: &api::VAppPropertyInfo) -> [String; 2] {
    let parts = [property.class_id(), property.id(), property.instance_id()];
    let key: Vec<&str> = parts.into_iter().flatten().filter(|part| !part.is_empty()).collect();
    [property.id().unwrap_or_default().to_owned(), key.join(".")]
}

pub fn vapp_properties(
    config: &api::VirtualMachineConfigInfo,
) -> impl Iterator<Item = &api::VAppPropertyInfo> {
    config.v_app_config().into_iter().flat_map(|vapp| vapp.property())
}

fn vapp_values(config: &api::VirtualMachineConfigInfo) -> Texts {
    let value = |property: &api::VAppPropertyInfo| {
        let value = property.value().filter(|value| !value.is_empty()).or(property.default_value());
        names_of(property).map(|name| (name, value.unwrap_or_default().to_owned()))
    };
    vapp_properties(config).flat_map(value).collect()
}

/// The vApp properties that are not passwords, if the VM has any.
pub fn public_vapp(config: &api::VirtualMachineConfigInfo) -> Option<Vapp> {
    let is_password = |id: &str| {
        vapp_properties(config)
            .any(|p| p.id() == Some(id) && p.r#type().is_some_and(|t| t.starts_with("password")))
    };
    let values: Texts =
        vapp_values(config).into_iter().filter(|(id, value)| !value.is_empty() && !is_password(id)).collect();
    (!values.is_empty()).then_some(Vapp { properties: Some(values) })
}

/// vSphere reads `true` and `false` in any case, and reports them as `TRUE` and `FALSE`; keys ignore case too.
fn in_declared_spelling(mut live: Texts, known: Option<&Texts>) -> Texts {
    for (key, value) in known.into_iter().flatten() {
        let Some(stored) = live.keys().find(|stored| stored.eq_ignore_ascii_case(key)).cloned() else {
            continue;
        };
        let actual = live.remove(&stored).unwrap_or_default();
        let is_same_switch =
            value.to_lowercase().parse::<bool>().is_ok() && actual.eq_ignore_ascii_case(value);
        live.insert(key.clone(), if is_same_switch { value.clone() } else { actual });
    }
    live
}

impl GuestData {
    pub fn read(
        config: &api::VirtualMachineConfigInfo,
        known: Option<&GuestData>,
        wants_vapp: bool,
    ) -> GuestData {
        let live =
            in_declared_spelling(extra_config(config), known.and_then(|known| known.extra_config.as_ref()));
        let decoded = |key: &str| {
            let text = live
                .get(key)
                .filter(|_| live.get(&format!("{key}.encoding")).is_some_and(|e| e == "base64"))?;
            Some(Secret::from(String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()?))
        };
        let at_import = known
            .is_none()
            .then(|| CloudInit { user_data: decoded(USER_DATA), meta_data: decoded(META_DATA) });
        let values = in_declared_spelling(vapp_values(config), known.and_then(GuestData::vapp_properties));
        GuestData {
            cloud_init: at_import.filter(|found| *found != CloudInit::default()),
            extra_config: Some(live),
            extra_config_reboot_required: None,
            vapp: (wants_vapp && known.is_some()).then_some(Vapp { properties: Some(values) }),
        }
    }

    pub fn vapp_properties(&self) -> Option<&Texts> {
        self.vapp.as_ref()?.properties.as_ref()
    }

    pub fn validate(&self, report: &mut Report) {
        let Some(cloud_init) = &self.cloud_init else { return };
        for (key, name, data) in cloud_init.parts() {
            if !data.is_empty() && self.extra_config.as_ref().is_some_and(|extra| extra.contains_key(key)) {
                report.refuse(
                    format!("cloudInit.{name}"),
                    format_args!("and extraConfig both set {key}; remove one of them"),
                );
            }
        }
    }

    /// Adds to `spec` what takes a VM from `live` to this.
    pub fn add_changes(&self, live: &GuestData, spec: &mut api::VirtualMachineConfigSpec) {
        let (none, no_cloud_init) = (Texts::new(), CloudInit::default());
        let mut options = Texts::new();
        let [wanted, applied] =
            [self, live].map(|side| side.cloud_init.as_ref().unwrap_or(&no_cloud_init).parts());
        let [keys, live_keys] = [self, live].map(|side| side.extra_config.as_ref().unwrap_or(&none));
        // An empty value deletes a key.
        options.extend(
            live_keys.keys().filter(|key| !keys.contains_key(*key)).map(|key| (key.clone(), String::new())),
        );
        for ((key, _, data), _) in wanted.into_iter().zip(applied).filter(|(new, old)| new != old) {
            options.insert(key.to_owned(), BASE64_STANDARD.encode(data));
            options.insert(format!("{key}.encoding"), if data.is_empty() { "" } else { "base64" }.to_owned());
        }
        options.extend(
            keys.iter()
                .filter(|(key, value)| live_keys.get(*key) != Some(value))
                .map(|(k, v)| (k.clone(), v.clone())),
        );
        spec.set_extra_config(
            options.iter().map(|(key, value)| api::OptionValue::new().with_key(key).with_value(value)),
        );
    }

    pub fn add_vapp_changes(
        &self,
        live: &GuestData,
        config: &api::VirtualMachineConfigInfo,
        allows_hidden: bool,
        spec: &mut api::VirtualMachineConfigSpec,
    ) -> Result<()> {
        let live_values = live.vapp_properties().cloned().unwrap_or_default();
        for (id, value) in
            self.vapp_properties().into_iter().flatten().filter(|(id, v)| live_values.get(*id) != Some(v))
        {
            let property = configurable_property(config, id, allows_hidden)?;
            let value = match (property.r#type(), value.to_lowercase().as_str()) {
                (Some("boolean"), "true") => "True",
                (Some("boolean"), "false") => "False",
                _ => value,
            };
            let info = property.clone().with_user_configurable(true).with_value(value);
            spec.v_app_config_mut()
                .push_property(api::VAppPropertySpec::new().with_operation("edit").with_info(info));
        }
        Ok(())
    }

    /// Fails if a vApp property is not one that a copy of `source` would accept.
    pub fn require_fit(&self, source: &api::VirtualMachineConfigInfo) -> Result<()> {
        self.vapp_properties()
            .into_iter()
            .flatten()
            .try_for_each(|(id, _)| configurable_property(source, id, false).map(drop))
    }
}

fn configurable_property<'a>(
    config: &'a api::VirtualMachineConfigInfo,
    id: &str,
    allows_hidden: bool,
) -> Result<&'a api::VAppPropertyInfo> {
    let configurable = || {
        vapp_properties(config).filter(|property| allows_hidden || property.user_configurable() == Some(true))
    };
    // The last of several with one id is the one whose value is read.
    configurable().filter(|property| names_of(property).iter().any(|name| name == id)).last().with_context(
        || {
            let ids: Vec<&str> = configurable().filter_map(|property| property.id()).collect();
            let advice = if ids.is_empty() {
                "it has none, so remove vapp".to_owned()
            } else {
                format!("use one of {}", ids.join(", "))
            };
            format!("vapp.properties: {id} is not a property that this VM lets users set; {advice}")
        },
    )
}

impl CloudInit {
    /// Each part's guestinfo key, property name and text.
    fn parts(&self) -> [(&'static str, &'static str, &str); 2] {
        [(USER_DATA, "userData", &self.user_data), (META_DATA, "metaData", &self.meta_data)]
            .map(|(key, name, data)| (key, name, data.as_ref().map_or("", Secret::expose)))
    }
}
