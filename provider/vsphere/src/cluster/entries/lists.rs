//! The five lists in a cluster's configuration, and how each names and edits its entries.

use vim::Value;

use crate::prelude::*;

/// What follows the colon in an entry's id.
#[derive(Clone, Copy)]
pub enum Key {
    Name,
    /// Chosen by the server.
    Number,
    /// A virtual machine's UUID.
    Machine,
    Host,
}

impl Key {
    /// What names the entry in the JSON form of an import id.
    pub fn import_field(self) -> &'static str {
        match self {
            Key::Name | Key::Number => "name",
            Key::Machine => "virtual_machine_path",
            Key::Host => "host_path",
        }
    }

    /// The key as vSphere knows it, or `None` if it is that of a machine which is gone.
    pub async fn handle(self, cx: &Cx, key: &str) -> Result<Option<Value>> {
        Ok(match self {
            Key::Name => Some(key.into()),
            Key::Number => {
                Some(key.parse::<i32>().with_context(|| format!("{key} is not a rule's number"))?.into())
            }
            Key::Machine => cx.vim().find_by_uuid(key).await?.map(Value::from),
            Key::Host => Some(MoRef::of::<api::HostSystem>(key).into()),
        })
    }
}

pub trait Listed: Clone + Send + Sync + 'static {
    const NOUN: &'static str;
    const KEY: Key;

    fn all(configuration: &api::ClusterConfigInfoEx) -> impl Iterator<Item = &Self>;

    /// What identifies the entry in its list.
    fn handle(&self) -> Option<Value>;

    /// The name of a rule or group.
    fn label(&self) -> Option<&str>;

    fn spec(operation: &str, info: Option<Self>, removed: Option<Value>) -> api::ClusterConfigSpecEx;
}

macro_rules! lists {
    ($($info:ident: $noun:literal, $key:ident, $list:ident, $spec:ident, $with:ident,
        |$it:ident| ($handle:expr, $label:expr);)*) => {$(
        impl Listed for api::$info {
            const NOUN: &'static str = $noun;
            const KEY: Key = Key::$key;

            fn all(configuration: &api::ClusterConfigInfoEx) -> impl Iterator<Item = &Self> {
                configuration.$list()
            }

            fn handle(&self) -> Option<Value> {
                let $it = self;
                $handle.map(Value::from)
            }

            fn label(&self) -> Option<&str> {
                $label(self)
            }

            fn spec(operation: &str, info: Option<Self>, removed: Option<Value>) -> api::ClusterConfigSpecEx {
                let edit = api::$spec::new().with_operation(operation).with_remove_key(removed).with_info(info);
                api::ClusterConfigSpecEx::new().$with([edit])
            }
        }
    )*};
}

fn unnamed<T>(_: &T) -> Option<&str> {
    None
}

lists! {
    ClusterGroupInfo: "group", Name, group, ClusterGroupSpec, with_group_spec,
        |group| (group.name(), Self::name);
    ClusterRuleInfo: "rule", Number, rule, ClusterRuleSpec, with_rules_spec,
        |rule| (rule.key(), Self::name);
    ClusterDrsVmConfigInfo: "DRS override for", Machine, drs_vm_config, ClusterDrsVmConfigSpec, with_drs_vm_config_spec,
        |info| (info.key().cloned(), unnamed);
    ClusterDasVmConfigInfo: "HA override for", Machine, das_vm_config, ClusterDasVmConfigSpec, with_das_vm_config_spec,
        |info| (info.key().cloned(), unnamed);
    ClusterDpmHostConfigInfo: "DPM override for", Host, dpm_host_config, ClusterDpmHostConfigSpec, with_dpm_host_config_spec,
        |info| (info.key().cloned(), unnamed);
}
