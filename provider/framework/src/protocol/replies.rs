//! The engine's forms for diffs, refusals and partial failures.

use prost::Message;
use prost_types::Struct;
use tonic::{Code, Status};

use crate::context::Operation;
use crate::diff::change::{Change, ChangeKind};
use crate::lifecycle::Outcome;
use crate::proto::diff_response::DiffChanges;
use crate::proto::property_diff::Kind;
use crate::proto::{CheckFailure, DiffResponse, ErrorResourceInitFailed, PropertyDiff};
use crate::protocol::wire::encode;
use crate::report::Report;
use crate::schema::shape::Shape;
use crate::state::private;
use crate::state::secrets::Secrets;

/// `google.rpc.Status`, in which gRPC carries an error's details.
#[derive(Message)]
pub(crate) struct RichStatus {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
    #[prost(message, repeated, tag = "3")]
    pub details: Vec<prost_types::Any>,
}

pub(super) fn failure(operation: &Operation, error: &anyhow::Error) -> Status {
    Status::unknown(operation.secrets().mask(&format!("{error:#}")))
}

pub(super) fn refusals(report: &Report, secrets: &Secrets) -> Vec<CheckFailure> {
    // Each reason names its property. Given one as well, the engine would print the property's value.
    report
        .refusals()
        .map(|reason| CheckFailure { property: String::new(), reason: secrets.mask(reason) })
        .collect()
}

pub(super) fn outputs(operation: &Operation, shape: &Shape, outputs: &serde_json::Value) -> Option<Struct> {
    let secrets = operation.secrets().widened_to_lists();
    encode(outputs, shape, &secrets.with_private(private::holds_secret(shape, outputs)))
}

/// The outcome's outputs, or its error with the object attached so that the engine keeps it in state.
pub(super) fn outputs_or_partial_failure(
    operation: &Operation,
    shape: &Shape,
    outcome: &Outcome,
    inputs: Option<Struct>,
) -> Result<Option<Struct>, Status> {
    let properties = outputs(operation, shape, &outcome.outputs);
    let Some(error) = &outcome.error else { return Ok(properties) };
    let message = failure(operation, error).message().to_owned();
    let detail = ErrorResourceInitFailed {
        id: outcome.id.clone(),
        properties,
        reasons: vec![message.clone()],
        inputs,
    };
    let type_url = "type.googleapis.com/pulumirpc.ErrorResourceInitFailed".to_owned();
    let details = vec![prost_types::Any { type_url, value: detail.encode_to_vec() }];
    let rich = RichStatus { code: Code::Unknown.into(), message: message.clone(), details };
    Err(Status::with_details(Code::Unknown, message, rich.encode_to_vec().into()))
}

pub(super) fn diff(changes: &[Change], delete_before_replace: bool) -> DiffResponse {
    let roots = |include: fn(&Change) -> bool| {
        let mut roots: Vec<String> =
            changes.iter().filter(|c| include(c)).map(|c| c.path.root().to_owned()).collect();
        roots.sort();
        roots.dedup();
        roots
    };
    let detail = |change: &Change| {
        let kind = match (change.kind, change.replaces()) {
            (ChangeKind::Add, false) => Kind::Add,
            (ChangeKind::Add, true) => Kind::AddReplace,
            (ChangeKind::Update, false) => Kind::Update,
            (ChangeKind::Update, true) => Kind::UpdateReplace,
            (ChangeKind::Remove, false) => Kind::Delete,
            (ChangeKind::Remove, true) => Kind::DeleteReplace,
        };
        (change.path.for_engine().to_string(), PropertyDiff { kind: kind.into(), input_diff: change.is_edit })
    };
    DiffResponse {
        replaces: roots(Change::replaces),
        delete_before_replace,
        diffs: roots(|_| true),
        detailed_diff: changes.iter().map(detail).collect(),
        has_detailed_diff: true,
        ..diff_summary(!changes.is_empty())
    }
}

pub(super) fn diff_summary(differs: bool) -> DiffResponse {
    let changes = if differs { DiffChanges::DiffSome } else { DiffChanges::DiffNone };
    DiffResponse { changes: changes.into(), ..DiffResponse::default() }
}
