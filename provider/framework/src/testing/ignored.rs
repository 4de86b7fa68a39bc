//! Inputs that are accepted and have no effect, and names that keep their spelling.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use crate::Shape;
use crate::diff::check::check;
use crate::report::Report;
use crate::rules::*;
use crate::state::inputs::{declared, refresh_inputs};
use crate::state::outputs::{Source, complete};

#[derive(Serialize, JsonSchema)]
struct Port {
    #[schemars(transform = normalized(|name| name.replace("%2f", "/")).as_written().length(1, 3))]
    name: Option<String>,
    dhcp: Option<bool>,
    #[schemars(transform = ignored_if(|port| port["dhcp"] == true, "while dhcp is true").needs(&["mask"]))]
    address: Option<String>,
    mask: Option<String>,
    #[schemars(transform = first_entry_only())]
    routes: Option<Vec<String>>,
}

#[test]
fn an_ignored_input_warns_and_counts_as_omitted() {
    let (shape, mut report) = (Shape::of::<Port>(), Report::default());
    let program = json!({"dhcp": true, "address": "a", "routes": ["x", "y"]});
    assert_eq!(check(&shape, &program, None, &mut report), program);
    assert_eq!(report.refusals().count(), 0);
    assert_eq!(report.warnings().len(), 2);
    assert!(report.warnings().contains(&"address has no effect while dhcp is true".to_owned()));
    assert_eq!(declared(&shape, &program), json!({"dhcp": true, "routes": ["x"]}));
    assert_eq!(refresh_inputs(&shape, &program, &json!({"dhcp": true}), &[])["address"], "a");

    let counting = json!({"dhcp": false, "address": "a"});
    assert_eq!(declared(&shape, &counting), counting);
}

#[test]
fn a_name_keeps_its_spelling_until_it_drifts() {
    let (shape, mut report) = (Shape::of::<Port>(), Report::default());
    let program = json!({"name": "a%2fb"});
    check(&shape, &program, None, &mut report);
    assert_eq!(report.refusals().count(), 0);
    for (observed, output) in [("a/b", "a%2fb"), ("c", "c")] {
        let outputs = complete(&shape, json!({"name": observed}), &program, &json!({}), Source::Server);
        assert_eq!(outputs["name"], output);
    }
}
