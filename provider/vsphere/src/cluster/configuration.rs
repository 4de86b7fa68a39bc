//! Reading and editing a cluster's configuration, which most resources here share.

use crate::prelude::*;

pub const DRS_LEVELS: &[&str] = &["manual", "partiallyAutomated", "fullyAutomated"];
pub const DPM_LEVELS: &[&str] = &["manual", "automated"];

pub fn cluster_ref(id: &str) -> MoRef {
    MoRef::of::<api::ClusterComputeResource>(id)
}

/// `cluster` must have been read with `configurationEx`.
pub fn configuration_of(cluster: &api::ComputeResource) -> Result<&api::ClusterConfigInfoEx> {
    let configuration = cluster.configuration_ex().and_then(|configuration| configuration.downcast());
    configuration.context("the server does not report the cluster's configuration")
}

/// `None` if the cluster is gone.
pub async fn try_read(cx: &Cx, id: &str) -> Result<Option<api::ClusterConfigInfoEx>> {
    let cluster = cx.vim().try_read::<api::ComputeResource>(&cluster_ref(id), &["configurationEx"]).await?;
    cluster.map(|cluster| configuration_of(&cluster).cloned()).transpose()
}

/// The configuration of a cluster that must exist, given the name of the property that holds its id.
pub async fn read(cx: &Cx, property: &str, id: &str) -> Result<api::ClusterConfigInfoEx> {
    cx.require_vcenter("a cluster").await?;
    try_read(cx, id).await?.with_context(|| no_such_cluster(property, id))
}

pub fn no_such_cluster(property: &str, id: &str) -> String {
    format!("{property}: there is no cluster {id}; use the id from getComputeCluster")
}

/// Changes what `spec` mentions, and nothing else.
pub async fn edit(cx: &Cx, doing: &str, id: &str, spec: api::ClusterConfigSpecEx) -> Result<()> {
    let edit = api::ReconfigureComputeResourceTask::new(&cluster_ref(id)).with_spec(spec).with_modify(true);
    cx.run(doing, edit).await
}

/// The ids of objects, in a stable order.
pub fn ids_of<'a>(objects: impl Iterator<Item = &'a MoRef>) -> Vec<String> {
    let mut ids: Vec<String> = objects.map(|object| object.id.clone()).collect();
    ids.sort();
    ids
}

pub fn refs_of<'a, T: vim::Managed>(ids: impl IntoIterator<Item = &'a String>) -> Vec<MoRef> {
    ids.into_iter().map(MoRef::of::<T>).collect()
}

/// A text that the server reported. An empty one says nothing.
pub fn non_empty(reported: Option<&str>) -> Option<String> {
    reported.filter(|text| !text.is_empty()).map(str::to_owned)
}

/// The entries of `these` that `those` lacks.
pub fn missing_from<'a>(those: &Option<Vec<String>>, these: &'a Option<Vec<String>>) -> Vec<&'a String> {
    these.iter().flatten().filter(|entry| !those.iter().flatten().any(|other| other == *entry)).collect()
}

pub type Options = Option<BTreeMap<String, String>>;

/// Advanced options by name. One without a value is not set.
pub fn read_options<'a>(options: impl Iterator<Item = &'a api::OptionValue>) -> BTreeMap<String, String> {
    let spell = |value: &vim::Value| {
        let number = || value.get::<i64>().map(|number| number.to_string());
        non_empty(value.as_str()).or_else(number).or_else(|| value.get::<bool>().map(|flag| flag.to_string()))
    };
    options.filter_map(|option| Some((option.key()?.to_owned(), spell(option.value()?)?))).collect()
}

/// All options, with the removed ones emptied, which is right whether the server merges or replaces them.
pub fn options_to_send(target: &Options, live: &Options) -> Vec<api::OptionValue> {
    if target == live {
        return Vec::new();
    }
    let mut all: BTreeMap<&String, &str> = live.iter().flatten().map(|(key, _)| (key, "")).collect();
    all.extend(target.iter().flatten().map(|(key, value)| (key, value.as_str())));
    all.into_iter().map(|(key, value)| api::OptionValue::new().with_key(key).with_value(value)).collect()
}
