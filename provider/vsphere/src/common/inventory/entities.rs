//! What all objects in the inventory have in common: they are made in a parent, renamed and destroyed.

use vim::Method;

use crate::prelude::*;
use crate::provider::{is_fault, send_confirmed};

pub trait Entities {
    /// Calls a method that makes a child of `parent`. It never takes over an existing name, and finds the
    /// child if the reply is lost.
    fn create_child<M>(
        &self,
        parent: &MoRef,
        name: &str,
        method: M,
    ) -> impl Future<Output = Result<MoRef>> + Send
    where
        M: Method<Output = MoRef> + Clone;

    /// The error for a name that is taken, with the command that imports its holder, as after a killed run.
    fn name_conflict(&self, name: &str, import_id: &str) -> anyhow::Error;

    fn rename(&self, object: &MoRef, name: &str) -> impl Future<Output = Result<()>> + Send;

    /// vSphere destroys a container with all that it holds. `properties` are those that list its contents.
    fn require_empty(
        &self,
        container: &MoRef,
        properties: &[&str],
    ) -> impl Future<Output = Result<()>> + Send;

    /// Succeeds too if the object is gone already.
    fn destroy(&self, object: &MoRef) -> impl Future<Output = Result<()>> + Send;
}

const NAMES_SHOWN: usize = 5;

/// The objects that these properties of a container refer to, with their names. Whatever cannot be read is
/// an error, whereas a traversal would pass over it and make the container look empty.
pub async fn contents(cx: &Cx, container: &MoRef, properties: &[&str]) -> Result<Vec<(MoRef, String)>> {
    const UNREADABLE: &str = "cannot tell whether it is empty, so it was not deleted";
    let wanted =
        api::PropertySpec::new().with_type(&container.kind).with_path_set(properties.iter().copied());
    let filter = api::PropertyFilterSpec::new()
        .with_prop_set([wanted])
        .with_object_set([api::ObjectSpec::new().with_obj(container)]);
    let reply = cx.vim().retrieve(vec![filter]).await.context(UNREADABLE)?;
    let content = reply.first().context(UNREADABLE)?;
    if let Some(fault) = content.missing_set().find_map(|missing| missing.fault()) {
        return Err(vim::Error::from(fault)).context(UNREADABLE);
    }
    let values = content.prop_set().filter_map(|property| property.val());
    let children: Vec<MoRef> = values.flat_map(vim::Value::items::<MoRef>).cloned().collect();
    let reads = cx.vim().read_many::<api::ManagedEntity>(&children, &["name"]).await;
    let mut named = Vec::new();
    for (child, read) in children.into_iter().zip(reads) {
        if !read.as_ref().is_err_and(|error| error.is_gone(&child)) {
            named.push((child, vim::unescape_name(read.context(UNREADABLE)?.name().unwrap_or_default())));
        }
    }
    Ok(named)
}

/// Refuses to delete a container that holds these.
pub fn require_none(held: Vec<(MoRef, String)>) -> Result<()> {
    let mut names: Vec<String> = held.into_iter().map(|(_, name)| name).collect();
    let more = if names.len() > NAMES_SHOWN {
        format!(" and {} more", names.len() - NAMES_SHOWN)
    } else {
        String::new()
    };
    names.truncate(NAMES_SHOWN);
    ensure!(
        names.is_empty(),
        "it is not empty, so it was not deleted; first move or delete {}{more}",
        names.join(", ")
    );
    Ok(())
}

impl Entities for Cx {
    async fn create_child<M>(&self, parent: &MoRef, name: &str, method: M) -> Result<MoRef>
    where
        M: Method<Output = MoRef> + Clone,
    {
        // Looking first is what makes a child found after a lost reply ours.
        if let Some(holder) = self.vim().find_child(parent, name).await? {
            return Err(self.name_conflict(name, &self.vim().locate(&holder).await?.path()));
        }
        let confirm = async { Ok(self.vim().find_child(parent, name).await?) };
        let created = send_confirmed(self, || self.vim().call(method.clone()), confirm).await;
        created.with_context(|| format!("creating {name} failed"))
    }

    fn name_conflict(&self, name: &str, import_id: &str) -> anyhow::Error {
        let quote = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
        let command = format!(
            "pulumi import {} {} {}",
            self.type_token(),
            quote(self.logical_name()),
            quote(import_id)
        );
        anyhow!(
            "name conflict: {name} already exists. If you have renamed this resource, give it the option aliases and \
             do not import it, since deleting the old resource would delete the object. Otherwise choose another \
             name, set the option deleteBeforeReplace if it is being replaced, or take it over with: {command}"
        )
    }

    async fn rename(&self, object: &MoRef, name: &str) -> Result<()> {
        self.run("renaming", api::RenameTask::new(object).with_new_name(vim::escape_name(name))).await
    }

    async fn require_empty(&self, container: &MoRef, properties: &[&str]) -> Result<()> {
        require_none(contents(self, container, properties).await?)
    }

    async fn destroy(&self, object: &MoRef) -> Result<()> {
        match self.run("deleting", api::DestroyTask::new(object)).await {
            Err(error) if is_fault::<api::ManagedObjectNotFound>(&error) => {
                let survivor = self.vim().try_read::<api::ManagedEntity>(object, &["name"]).await?;
                survivor.map_or(Ok(()), |_| Err(error))
            }
            outcome => outcome,
        }
    }
}
