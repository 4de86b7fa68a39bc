//! A resource that uses most rules, and the server that it lives on.

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::rules::*;
use crate::value::{members, put};
use crate::{Comparison, Context, Deletion, Provider, Query, Report, Resource, Secret, Update};

#[derive(Default)]
pub struct Server {
    pub object: Option<Value>,
    pub writes: u32,
    /// What it stores for these properties, whatever it is sent.
    pub rewrites: BTreeMap<&'static str, Value>,
    /// How many more writes lose a race.
    pub conflicts: u32,
    /// Makes the next write take effect and then fail.
    pub fails_after_writing: bool,
    /// What the last deletion was told that the program owns.
    pub deleted: Option<(Value, bool)>,
}

thread_local! {
    /// Each test has a thread, and so a server, of its own.
    pub static SERVER: RefCell<Server> = RefCell::default();
}

pub fn server<T>(use_it: impl FnOnce(&mut Server) -> T) -> T {
    SERVER.with_borrow_mut(use_it)
}

fn write(widget: &Widget) -> Result<()> {
    server(|server| {
        if server.conflicts > 0 {
            server.conflicts -= 1;
            bail!("conflict");
        }
        let mut object = json!(widget);
        for name in ["password", "source", "timeout", "writes"] {
            put(&mut object, name, None);
        }
        server.rewrites.iter().for_each(|(name, value)| put(&mut object, name, Some(value.clone())));
        (server.object, server.writes) = (Some(object), server.writes + 1);
        anyhow::ensure!(!std::mem::take(&mut server.fails_after_writing), "it broke halfway");
        Ok(())
    })
}

pub struct Fake;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Config {
    region: Option<String>,
}

impl Provider for Fake {
    type Config = Config;
    type Privileges = ();

    fn configure(_: Config) -> Result<Self> {
        Ok(Fake)
    }

    fn is_conflict(error: &anyhow::Error) -> bool {
        error.to_string() == "conflict"
    }

    async fn close(&self) {}
}

struct Pause;

impl Disruption for Pause {
    fn describe(&self) -> String {
        "A change pauses the widget.".to_owned()
    }

    fn is_conditional(&self) -> bool {
        false
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Widget {
    #[schemars(transform = auto_named().ignore_case())]
    name: String,
    #[schemars(transform = default(1).min(1))]
    size: Option<i32>,
    note: Option<String>,
    #[schemars(transform = disruptive(&Pause).default("red").one_of(&["red", "blue", "green"]))]
    color: Option<String>,
    #[schemars(transform = replace().default("plain"))]
    kind: Option<String>,
    #[schemars(transform = advisory())]
    hint: Option<String>,
    #[schemars(transform = only_when("color", "blue"))]
    shade: Option<i32>,
    #[schemars(transform = write_only())]
    password: Option<Secret>,
    #[schemars(transform = replace().write_only())]
    source: Option<String>,
    #[schemars(transform = local().default(5))]
    timeout: Option<i32>,
    #[schemars(transform = set())]
    tags: Option<Vec<String>>,
    route: Option<Vec<String>>,
    labels: Option<BTreeMap<String, String>>,
    #[schemars(transform = keyed_by(&["id"]))]
    parts: Option<Vec<Part>>,
    /// How often `update` has been called.
    #[schemars(transform = private())]
    writes: Option<i32>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Part {
    id: String,
    #[schemars(transform = default(0))]
    weight: Option<i32>,
    #[schemars(transform = private())]
    position: Option<i32>,
}

impl Resource for Widget {
    type Provider = Fake;
    const TOKEN: &str = "fake:index/widget:Widget";

    async fn create(&mut self, _: &Context<Fake>) -> Result<String> {
        write(self).map(|()| "widget-1".to_owned())
    }

    async fn read(_: &Context<Fake>, query: Query<'_, Self>) -> Result<Option<Self>> {
        let Some(object) = server(|server| server.object.clone()) else { return Ok(None) };
        let mut widget = Widget::deserialize(object)?;
        widget.parts.iter_mut().flatten().for_each(|part| part.position = None);
        Ok(Some(Widget { writes: query.known.and_then(|known| known.writes), ..widget }))
    }

    fn review(_: &Fake, comparison: &Comparison<Self>, report: &mut Report) {
        let resizes_green = comparison.changed(|widget| &widget.size).is_some()
            && comparison.live.color.as_deref() == Some("green");
        if resizes_green || comparison.changed(|widget| &widget.color).is_some() {
            report.disrupts("pause", "would pause");
        }
    }

    async fn update(_: &Context<Fake>, update: &mut Update<Self>) -> Result<()> {
        update.progress.writes = Some(update.live.writes.unwrap_or_default() + 1);
        write(&update.target)
    }

    async fn delete(&self, _: &Context<Fake>, deletion: Deletion<'_, Self>) -> Result<()> {
        let owned = json!(deletion.owned()?.tags);
        server(|server| {
            (server.object, server.deleted) = (None, Some((owned, deletion.is_ownership_confirmed)))
        });
        Ok(())
    }
}

/// Changes the object behind the provider's back.
pub fn drift(changes: Value) {
    server(|server| {
        let object = server.object.as_mut().unwrap();
        members(Some(&changes)).for_each(|(name, value)| put(object, name, Some(value.clone())));
    });
}

pub fn live(name: &str) -> Value {
    server(|server| server.object.as_ref().unwrap()[name].clone())
}
