//! The engine's side of one resource. Properties are JSON, in which `{"secret": …}` stands for a secret.

use std::sync::Arc;

use prost::Message;
use prost_types::value::Kind as Wire;
use prost_types::{ListValue, Struct};
use serde_json::{Value, json};
use tonic::{Request, Status};

use super::widget::{Fake, SERVER, Widget};
use crate::Package;
use crate::context::locked;
use crate::proto::resource_provider_server::ResourceProvider;
use crate::proto::*;
use crate::protocol::replies::RichStatus;
use crate::protocol::server::Server;
use crate::protocol::service::Service;
use crate::protocol::wire::SECRET;
use crate::value::{SIGNATURE, empty};

const URN: &str = "urn:pulumi:test::test::fake:index/widget:Widget::it";
const ID: &str = "widget-1";

pub fn package() -> Package<Fake> {
    let mut package = Package::new("fake", "1.0.0", empty);
    package.resource::<Widget>();
    package
}

fn to_wire(value: &Value) -> prost_types::Value {
    let kind = match value {
        Value::Null => Wire::NullValue(0),
        Value::Bool(flag) => Wire::BoolValue(*flag),
        Value::Number(number) => Wire::NumberValue(number.as_f64().unwrap()),
        Value::String(string) => Wire::StringValue(string.clone()),
        Value::Array(items) => Wire::ListValue(ListValue { values: items.iter().map(to_wire).collect() }),
        Value::Object(fields) => match fields.get("secret") {
            Some(inner) if fields.len() == 1 => return to_wire(&json!({SIGNATURE: SECRET, "value": inner})),
            _ => Wire::StructValue(Struct {
                fields: fields.iter().map(|(k, v)| (k.clone(), to_wire(v))).collect(),
            }),
        },
    };
    prost_types::Value { kind: Some(kind) }
}

fn from_wire(kind: Option<Wire>) -> Value {
    match kind {
        None | Some(Wire::NullValue(_)) => Value::Null,
        Some(Wire::BoolValue(flag)) => flag.into(),
        Some(Wire::NumberValue(number)) => (number as i64).into(),
        Some(Wire::StringValue(string)) => string.into(),
        Some(Wire::ListValue(list)) => list.values.into_iter().map(|item| from_wire(item.kind)).collect(),
        Some(Wire::StructValue(object)) => {
            let object: Value = object.fields.into_iter().map(|(k, v)| (k, from_wire(v.kind))).collect();
            if object[SIGNATURE] == SECRET { json!({"secret": object["value"]}) } else { object }
        }
    }
}

fn bag(properties: &Value) -> Option<Struct> {
    if let Some(Wire::StructValue(object)) = to_wire(properties).kind { Some(object) } else { None }
}

fn properties(bag: Option<Struct>) -> Value {
    from_wire(Some(Wire::StructValue(bag.unwrap_or_default())))
}

pub struct Stack {
    service: Service<Fake>,
    pub inputs: Value,
    /// Empty until the resource exists.
    pub outputs: Value,
    /// The engine updates a resource whose last operation failed, whatever Diff says.
    has_failed: bool,
    pub sends_outputs_to_check: bool,
}

impl Stack {
    pub async fn new() -> Stack {
        SERVER.take();
        let service = Service(Arc::new(Server::new(package())));
        let request = ConfigureRequest { sends_old_inputs_to_delete: true, ..ConfigureRequest::default() };
        service.configure(Request::new(request)).await.unwrap();
        Stack { service, inputs: empty(), outputs: empty(), has_failed: false, sends_outputs_to_check: true }
    }

    pub async fn of(program: &Value) -> Stack {
        let mut stack = Stack::new().await;
        stack.up(program).await.unwrap();
        stack
    }

    /// The messages since the last call.
    pub fn messages(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.service.0.engine.logged))
    }

    pub async fn check(&self, program: &Value) -> Result<Value, String> {
        let old_outputs = self.sends_outputs_to_check.then(|| bag(&self.outputs)).flatten();
        let (olds, news) = (bag(&self.inputs), bag(program));
        let request = CheckRequest {
            urn: URN.into(),
            olds,
            news,
            old_outputs,
            random_seed: vec![7; 8],
            autonaming: None,
        };
        let reply = self.service.check(Request::new(request)).await.map_err(message)?.into_inner();
        match reply.failures.first() {
            Some(failure) => Err(failure.reason.clone()),
            None => Ok(properties(reply.inputs)),
        }
    }

    async fn diff(&self, inputs: &Value) -> Result<DiffResponse, String> {
        let (olds, old_inputs, news) = (bag(&self.outputs), bag(&self.inputs), bag(inputs));
        let request = DiffRequest { urn: URN.into(), olds, old_inputs, news, ..DiffRequest::default() };
        Ok(self.service.diff(Request::new(request)).await.map_err(message)?.into_inner())
    }

    /// The top-level properties that differ.
    pub async fn preview(&self, program: &Value) -> Result<Vec<String>, String> {
        Ok(self.diff(&self.check(program).await?).await?.diffs)
    }

    pub async fn up(&mut self, program: &Value) -> Result<(), String> {
        let inputs = self.check(program).await?;
        let diff = if self.outputs == empty() { None } else { Some(self.diff(&inputs).await?) };
        let (urn, news) = (URN.to_owned(), bag(&inputs));
        let is_new = diff.as_ref().is_none_or(|diff| !diff.replaces.is_empty());
        let outputs = if is_new {
            let request = CreateRequest { urn, properties: news, ..CreateRequest::default() };
            self.service.create(Request::new(request)).await.map(|reply| reply.into_inner().properties)
        } else if self.has_failed || diff.is_some_and(|diff| !diff.diffs.is_empty()) {
            let (olds, old_inputs) = (bag(&self.outputs), bag(&self.inputs));
            let request =
                UpdateRequest { urn, id: ID.into(), olds, old_inputs, news, ..UpdateRequest::default() };
            self.service.update(Request::new(request)).await.map(|reply| reply.into_inner().properties)
        } else {
            Ok(bag(&self.outputs))
        };
        match outputs {
            Ok(outputs) => {
                (self.inputs, self.outputs, self.has_failed) = (inputs, properties(outputs), false)
            }
            Err(status) => {
                if let Some(detail) = RichStatus::decode(status.details()).unwrap().details.first() {
                    let partial = ErrorResourceInitFailed::decode(&detail.value[..]).unwrap();
                    (self.outputs, self.has_failed) = (properties(partial.properties), true);
                    // After a failed update the engine keeps the old inputs.
                    if is_new {
                        self.inputs = inputs;
                    }
                }
                return Err(message(status));
            }
        }
        Ok(())
    }

    /// With no state, this is an import.
    pub async fn refresh(&mut self) -> Result<(), String> {
        let (outputs, inputs) = (bag(&self.outputs), bag(&self.inputs));
        let request = ReadRequest {
            urn: URN.into(),
            id: ID.into(),
            properties: outputs,
            inputs,
            ..ReadRequest::default()
        };
        let reply = self.service.read(Request::new(request)).await.map_err(message)?.into_inner();
        (self.inputs, self.outputs, self.has_failed) =
            (properties(reply.inputs), properties(reply.properties), false);
        Ok(())
    }

    pub async fn destroy(self) {
        let (outputs, old_inputs) = (bag(&self.outputs), bag(&self.inputs));
        let request = DeleteRequest {
            urn: URN.into(),
            id: ID.into(),
            properties: outputs,
            old_inputs,
            ..DeleteRequest::default()
        };
        self.service.delete(Request::new(request)).await.unwrap();
    }
}

fn message(status: Status) -> String {
    status.message().to_owned()
}
