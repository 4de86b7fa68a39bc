use serde_json::{Value, json};
use vim::RestPath;

use super::{ITEMS, LIBRARIES, member};
use crate::prelude::*;

const AUTHENTICATION: &[&str] = &["NONE", "BASIC"];

/// A content library: local, published, or subscribed to another. A local one that holds items is never
/// deleted.
///
/// Import: by id.
///
/// Evidence: the stock simulator.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContentLibrary {
    /// The library's name.
    #[schemars(transform = auto_named())]
    name: String,
    /// What it is for.
    #[schemars(transform = default(""))]
    description: Option<String>,
    /// The ids of the datastores that hold its content.
    #[schemars(transform = replace().set().exclusive().valid(ids::datastore))]
    storage_backings: Vec<String>,
    /// Offers a local library to subscribers.
    #[schemars(transform = replace().always().conflicts_with(&["subscription"]))]
    publication: Option<Publication>,
    /// Makes it a copy of a published library.
    #[schemars(transform = replace().cleared())]
    subscription: Option<Subscription>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Publication {
    /// Whether subscribers can reach it.
    #[schemars(transform = default(false))]
    published: Option<bool>,
    /// The address to subscribe to.
    #[schemars(transform = optional_output())]
    publish_url: Option<String>,
    #[serde(flatten)]
    login: Login,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Subscription {
    /// The published library's address.
    subscription_url: Option<String>,
    /// Whether vCenter looks for changes by itself.
    #[schemars(transform = default(false))]
    automatic_sync: Option<bool>,
    /// Whether an item's content is fetched only when it is needed.
    #[schemars(transform = default(true))]
    on_demand: Option<bool>,
    #[serde(flatten)]
    login: Login,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Login {
    /// `BASIC` if subscribers need the user name and password.
    #[schemars(transform = default("NONE").one_of(AUTHENTICATION))]
    authentication_method: Option<String>,
    /// The user name, which vCenter requires to be `vcsp`.
    username: Option<String>,
    /// The password.
    #[schemars(transform = write_only())]
    password: Option<Secret>,
}

fn string_of(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

impl Login {
    fn added_to(&self, mut info: Value) -> Value {
        info["authentication_method"] = json!(self.authentication_method);
        for (key, value) in [
            ("user_name", self.username.as_deref()),
            ("password", self.password.as_ref().map(Secret::expose)),
        ] {
            if let Some(value) = value.filter(|value| !value.is_empty()) {
                info[key] = value.into();
            }
        }
        info
    }

    fn read(info: &Value) -> Self {
        Login {
            authentication_method: string_of(&info["authentication_method"]),
            username: string_of(&info["user_name"]),
            password: None,
        }
    }
}

impl Subscription {
    async fn info(&self, cx: &Cx) -> Value {
        let mut info = json!({
            "subscription_url": self.subscription_url,
            "automatic_sync_enabled": self.automatic_sync,
            "on_demand": self.on_demand,
        });
        // vCenter checks the publisher's certificate, unless it is told which one to expect.
        let url = self.subscription_url.as_deref().and_then(|url| reqwest::Url::parse(url).ok());
        if let Some(url) =
            url.filter(|url| url.scheme() == "https" && cx.vim().settings().allow_unverified_ssl)
            && let Some(thumbprint) = crate::images::thumbprint::unverified_at(&url).await
        {
            info["ssl_thumbprint"] = thumbprint.into();
        }
        self.login.added_to(info)
    }
}

impl ContentLibrary {
    fn collection(&self) -> &'static str {
        match self.subscription {
            Some(_) => "/rest/com/vmware/content/subscribed-library",
            None => "/rest/com/vmware/content/local-library",
        }
    }
}

impl Resource for ContentLibrary {
    type Provider = Vsphere;
    const TOKEN: &str = "vsphere:index/contentLibrary:ContentLibrary";
    const REPLACEMENT_WARNING: Option<&str> = Some("its items are replaced with it");

    fn validate(&self, report: &mut Report) {
        if self.storage_backings.is_empty() {
            report.refuse("storageBackings", "needs a datastore's id; use getDatastore");
        }
        if self.subscription.as_ref().is_some_and(|subscription| subscription.subscription_url.is_none()) {
            report.refuse("subscription.subscriptionUrl", "is required; use the publisher's publishUrl");
        }
    }

    async fn preview_create(&self, cx: &Cx) -> Result<()> {
        cx.require_vcenter("a ContentLibrary").await
    }

    async fn create(&mut self, cx: &Cx) -> Result<String> {
        self.preview_create(cx).await?;
        let backings =
            self.storage_backings.iter().map(|id| json!({"type": "DATASTORE", "datastore_id": id}));
        let mut spec = json!({
            "name": self.name,
            "description": self.description,
            "storage_backings": backings.collect::<Vec<_>>(),
            "type": "LOCAL",
        });
        if let Some(publication) = &self.publication {
            spec["publish_info"] = publication.login.added_to(json!({"published": publication.published}));
        }
        if let Some(subscription) = &self.subscription {
            (spec["type"], spec["subscription_info"]) = ("SUBSCRIBED".into(), subscription.info(cx).await);
        }
        let create =
            async { Ok(cx.vim().rest().post(self.collection(), &json!({"create_spec": spec})).await?) };
        super::create_named(cx, None, &self.name, create).await
    }

    async fn read(cx: &Cx, query: Query<'_, Self>) -> Result<Option<Self>> {
        let Some(library) = cx.vim().rest().try_get::<Value>(member(LIBRARIES, query.id)).await? else {
            return Ok(None);
        };
        let backings = library["storage_backings"].as_array().into_iter().flatten();
        let (published, subscribed) = (&library["publish_info"], &library["subscription_info"]);
        Ok(Some(ContentLibrary {
            name: string_of(&library["name"]).context("vCenter gave the library no name")?,
            description: string_of(&library["description"]),
            storage_backings: backings.filter_map(|backing| string_of(&backing["datastore_id"])).collect(),
            publication: Some(Publication {
                published: Some(published["published"] == true),
                publish_url: string_of(&published["publish_url"]),
                login: Login::read(published),
            }),
            subscription: Some(subscribed).filter(|info| info.is_object()).map(|info| Subscription {
                subscription_url: string_of(&info["subscription_url"]),
                automatic_sync: info["automatic_sync_enabled"].as_bool(),
                on_demand: info["on_demand"].as_bool(),
                login: Login::read(info),
            }),
        }))
    }

    async fn update(cx: &Cx, update: &mut Update<Self>) -> Result<()> {
        let target = &update.target;
        super::patch(cx, member(target.collection(), &update.id), &target.name, &target.description).await
    }

    async fn delete(&self, cx: &Cx, Deletion { id, .. }: Deletion<'_, Self>) -> Result<()> {
        // A subscribed library holds only copies.
        if self.subscription.is_none() {
            let items: Vec<String> =
                cx.vim().rest().get(RestPath::new(ITEMS).query("library_id", id)).await?;
            if let Some(first) = items.first() {
                let first = super::item::describe(cx, first).await?.map(|item| item.name).unwrap_or_default();
                bail!(
                    "it holds {} item(s), such as {first:?}, so it was not deleted; first delete them",
                    items.len()
                );
            }
        }
        super::delete(cx, member(self.collection(), id)).await
    }
}
