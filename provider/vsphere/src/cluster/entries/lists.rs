//! The five lists in a cluster's configuration, and how each names and edits its entries.

use vim::Value;

use crate::cluster::configuration;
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

/// A kind of cluster: one of hosts, or one of datastores.
pub trait Owner: vim::Managed {
    type Configuration: Send + Sync;
    type Spec: Send;

    /// The property of an entry that holds the cluster's id.
    const PROPERTY: &'static str;
    /// What names the cluster in the JSON form of an import id, and an example of its value.
    const IMPORT_FIELD: (&'static str, &'static str);

    /// `None` if the cluster is gone.
    fn try_read(cx: &Cx, id: &str) -> impl Future<Output = Result<Option<Self::Configuration>>> + Send;

    /// The configuration of a cluster that must exist, given the name of the property that holds its id.
    fn read(cx: &Cx, property: &str, id: &str) -> impl Future<Output = Result<Self::Configuration>> + Send;

    fn edit(cx: &Cx, doing: &str, id: &str, spec: Self::Spec) -> impl Future<Output = Result<()>> + Send;
}

impl Owner for api::ClusterComputeResource {
    type Configuration = api::ClusterConfigInfoEx;
    type Spec = api::ClusterConfigSpecEx;

    const PROPERTY: &str = "computeClusterId";
    const IMPORT_FIELD: (&str, &str) = ("compute_cluster_path", "/dc/host/cluster");

    async fn try_read(cx: &Cx, id: &str) -> Result<Option<Self::Configuration>> {
        configuration::try_read(cx, id).await
    }

    async fn read(cx: &Cx, property: &str, id: &str) -> Result<Self::Configuration> {
        configuration::read(cx, property, id).await
    }

    async fn edit(cx: &Cx, doing: &str, id: &str, spec: Self::Spec) -> Result<()> {
        configuration::edit(cx, doing, id, spec).await
    }
}

pub type ConfigurationOf<L> = <<L as Listed>::Owner as Owner>::Configuration;

pub trait Listed: Clone + Send + Sync + 'static {
    type Owner: Owner;

    const NOUN: &'static str;
    const KEY: Key;

    fn all(configuration: &ConfigurationOf<Self>) -> impl Iterator<Item = Self>;

    /// What identifies the entry in its list.
    fn handle(&self) -> Option<Value>;

    /// The name of a rule or group.
    fn label(&self) -> Option<&str>;

    fn spec(operation: &str, info: Option<Self>, removed: Option<Value>) -> <Self::Owner as Owner>::Spec;

    /// Whether the entry sets nothing that a resource manages, so that creating one takes nothing over.
    fn is_vacant(&self) -> bool {
        false
    }

    /// What has to stay of the entry when its resource is deleted.
    fn remnant(&self) -> Option<Self> {
        None
    }
}

macro_rules! lists {
    ($($info:ident: $noun:literal, $key:ident, $list:ident, $spec:ident, $with:ident,
        |$it:ident| ($handle:expr, $label:expr);)*) => {$(
        impl Listed for api::$info {
            type Owner = api::ClusterComputeResource;

            const NOUN: &'static str = $noun;
            const KEY: Key = Key::$key;

            fn all(configuration: &api::ClusterConfigInfoEx) -> impl Iterator<Item = Self> {
                configuration.$list().cloned()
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
