//! The stored form, and its migration.

use serde_json::{Value, json};

use super::engine::Stack;
use super::widget::{Widget, live, server};
use crate::Shape;
use crate::state::private;

fn hidden_keys(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(hidden_keys).collect(),
        Value::Object(fields) => {
            let own = fields.keys().map(String::as_str).filter(|key| key.starts_with("__"));
            own.chain(fields.values().flat_map(hidden_keys)).collect()
        }
        _ => Vec::new(),
    }
}

#[tokio::test]
async fn all_private_state_lies_under_one_versioned_key() {
    let mut stack = Stack::of(&json!({"name": "a"})).await;
    stack.up(&json!({"name": "a", "parts": [{"id": "p"}]})).await.unwrap();
    assert_eq!([hidden_keys(&stack.inputs), hidden_keys(&stack.outputs)], [["__private"]; 2]);
    assert_eq!(stack.outputs["parts"], json!([{"id": "p", "weight": 0}]));
    let resource = json!({"writes": 1, "parts": [{"position": 0}]});
    assert_eq!(stack.outputs["__private"], json!({"version": 2, "resource": resource}));
}

#[test]
fn format_1_keys_move_to_their_fields() {
    let mut outputs = json!({
        "parts": [{"id": "x", "__position": -1}, {"id": "y"}],
        "__imported": true,
        "__added": {"tags": ["a"]},
        "__ownHosts": ["host-1"],
        "__meta": "the bridge's",
    });
    let notes = private::open_outputs(&Shape::of::<Widget>(), &mut outputs).unwrap();
    assert_eq!(
        outputs,
        json!({"parts": [{"id": "x", "position": -1}, {"id": "y"}], "__meta": "the bridge's"})
    );
    assert_eq!((notes.imported, notes.added), (true, Some(json!({"tags": ["a"]}))));

    let mut inputs = json!({"size": 2, "__declared": {"size": true, "__imported": true}});
    let notes = private::open_inputs(&mut inputs).unwrap();
    assert_eq!(
        (inputs, notes.ownership, notes.imported),
        (json!({"size": 2}), Some(json!({"size": true})), true)
    );
}

#[tokio::test]
async fn format_1_state_keeps_its_meaning() {
    let mut stack = Stack::new().await;
    let object = json!({"name": "a", "size": 2, "color": "blue", "tags": ["added", "foreign"]});
    server(|server| server.object = Some(object.clone()));
    stack.inputs = json!({"name": "a", "size": 2, "color": "blue", "__declared": {"size": true}});
    stack.outputs = object;
    (stack.outputs["id"], stack.outputs["__added"]) = (json!("widget-1"), json!({"tags": ["added"]}));
    stack.up(&json!({"name": "a"})).await.unwrap();
    assert_eq!([live("size"), live("color"), live("tags")], [json!(1), json!("blue"), json!(["foreign"])]);
    assert_eq!(hidden_keys(&stack.outputs), ["__private"]);
}

#[tokio::test]
async fn newer_or_damaged_state_is_refused() {
    let cases = [
        (json!({"version": 3}), "upgrade the provider"),
        (json!("nonsense"), "is damaged"),
        (json!({"version": 2, "mismatches": 7}), "is damaged"),
    ];
    for (private, error) in cases {
        let mut stack = Stack::of(&json!({})).await;
        stack.outputs["__private"] = private;
        assert!(stack.preview(&json!({})).await.unwrap_err().contains(error));
        assert!(stack.refresh().await.unwrap_err().contains(error));
    }
}
