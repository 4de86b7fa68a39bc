//! What holds for any history. Each seed gives the same history every time.

use fastrand::Rng;
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::engine::{Stack, package};
use super::widget::{drift, server};
use crate::rules::*;
use crate::schema::lint::broken_rules;
use crate::value::{empty, put};
use crate::{Path, Shape};

const SEEDS: std::ops::Range<u64> = 0..60;
const SECRET: &str = "classified";

/// Readable properties. With `has_secrets`, some strings are secret, and only those hold [`SECRET`].
fn readable(rng: &mut Rng, has_secrets: bool) -> Value {
    let string = |rng: &mut Rng| match rng.usize(..4) {
        0 if has_secrets => json!({"secret": format!("{SECRET}-{}", rng.u8(..2))}),
        n => json!(["a", "b", "c", "d"][n]),
    };
    let ids = |rng: &mut Rng| {
        let mut ids: Vec<_> = ["p", "q", "r"].into_iter().filter(|_| rng.bool()).collect();
        rng.shuffle(&mut ids);
        ids
    };
    let parts: Value =
        ids(rng).into_iter().map(|id| json!({"id": id, "weight": rng.bool().then(|| rng.u8(..3))})).collect();
    let labels: Value = ids(rng).into_iter().map(|key| (key, string(rng))).collect();
    let candidates = [
        ("size", json!(rng.u8(1..4))),
        ("note", string(rng)),
        ("shade", json!(rng.u8(..3))),
        ("hint", string(rng)),
        ("tags", ids(rng).into_iter().map(Value::from).chain([string(rng)]).collect()),
        ("route", json!([string(rng), string(rng)])),
        ("labels", labels),
        ("parts", parts),
    ];
    candidates.into_iter().filter(|_| rng.bool()).collect()
}

fn program(rng: &mut Rng) -> Value {
    let mut program = readable(rng, true);
    put(&mut program, "color", rng.choice([None, Some("red"), Some("blue")]).flatten().map(Value::from));
    put(&mut program, "password", rng.bool().then(|| format!("{SECRET}-password").into()));
    put(&mut program, "timeout", rng.bool().then(|| rng.u8(..9).to_string().into()));
    put(&mut program, "kind", (rng.u8(..8) == 0).then(|| "fancy".into()));
    program
}

fn shows_secret(value: &Value) -> bool {
    match value {
        Value::Object(fields) if fields.len() == 1 && fields.contains_key("secret") => false,
        Value::Object(fields) => fields.values().any(shows_secret),
        Value::Array(items) => items.iter().any(shows_secret),
        other => other.to_string().contains(SECRET),
    }
}

#[tokio::test]
async fn check_is_idempotent() {
    for seed in SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let mut stack = if rng.bool() { Stack::of(&program(rng)).await } else { Stack::new().await };
        let program = program(rng);
        let checked = stack.check(&program).await.unwrap();
        assert_eq!(stack.check(&checked).await.unwrap(), checked, "seed {seed}: its own result");
        stack.inputs = checked.clone();
        assert_eq!(stack.check(&program).await.unwrap(), checked, "seed {seed}: after its own result");
    }
}

#[tokio::test]
async fn converged_state_diffs_empty() {
    for seed in SEEDS {
        let (rng, mut stack) = (&mut Rng::with_seed(seed), Stack::new().await);
        for step in 0..6 {
            let program = program(rng);
            stack.up(&program).await.unwrap();
            let writes = server(|server| server.writes);
            for _ in 0..2 {
                assert_eq!(stack.preview(&program).await, Ok(vec![]), "seed {seed}, step {step}");
                stack.refresh().await.unwrap();
                stack.up(&program).await.unwrap();
            }
            assert_eq!(server(|server| server.writes), writes, "seed {seed}, step {step}");
            drift(readable(rng, false));
            stack.refresh().await.unwrap();
        }
    }
}

#[tokio::test]
async fn no_server_makes_a_second_run_fail_or_write() {
    for seed in SEEDS {
        let (rng, mut stack) = (&mut Rng::with_seed(seed), Stack::new().await);
        let stubborn = readable(rng, false);
        for name in ["size", "note", "shade", "tags", "route", "labels", "parts"] {
            server(|server| server.rewrites.extend(stubborn.get(name).map(|value| (name, value.clone()))));
        }
        for step in 0..4 {
            let program = program(rng);
            let _may_fail = stack.up(&program).await;
            let writes = server(|server| server.writes);
            if rng.bool() {
                stack.refresh().await.unwrap();
            }
            assert_eq!(stack.preview(&program).await, Ok(vec![]), "seed {seed}, step {step}");
            assert_eq!(stack.up(&program).await, Ok(()), "seed {seed}, step {step}");
            assert_eq!(server(|server| server.writes), writes, "seed {seed}, step {step}");
        }
    }
}

#[tokio::test]
async fn secrets_survive() {
    for seed in SEEDS {
        let (rng, mut stack) = (&mut Rng::with_seed(seed), Stack::of(&empty()).await);
        for step in 0..8 {
            server(|server| {
                server.fails_after_writing = rng.u8(..5) == 0;
                server.rewrites = [("note", json!("x")), ("tags", json!([]))]
                    .into_iter()
                    .filter(|_| rng.u8(..5) == 0)
                    .collect();
            });
            let mut program = program(rng);
            put(&mut program, "kind", None);
            let outcome = if rng.u8(..3) == 0 { stack.refresh().await } else { stack.up(&program).await };
            let seen = json!([stack.inputs, stack.outputs, stack.messages(), outcome.err()]);
            assert!(!shows_secret(&seen), "seed {seed}, step {step}: {seen}");
        }
    }
}

#[test]
fn a_rule_that_names_a_missing_property_is_found() {
    #[derive(JsonSchema)]
    #[expect(dead_code, reason = "only its shape is used")]
    struct Faulty {
        #[schemars(transform = needs(&["sibling"]).default(9).between(1, 2))]
        number: Option<i32>,
        #[schemars(transform = keyed_by(&["name"]).only_when("number", 1))]
        list: Vec<FaultyEntry>,
    }
    #[derive(JsonSchema)]
    #[expect(dead_code, reason = "only its shape is used")]
    struct FaultyEntry {
        #[schemars(transform = conflicts_with(&["number"]))]
        id: String,
    }
    let expected = [
        "list is keyed by name, which its entries do not have",
        "list.id names the sibling number, which does not exist",
        "number names the sibling sibling, which does not exist",
        "number would refuse its own default, 9",
    ];
    assert_eq!(broken_rules(&Shape::of::<Faulty>(), &Path::default()), expected);
    assert_eq!(package().broken_rules(), [""; 0]);
}
