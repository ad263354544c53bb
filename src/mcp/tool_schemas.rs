//! The tools' schemas, in the forms that every client accepts.

use std::sync::Arc;

use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::model::JsonObject;
use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::{Value, json};

pub fn portable<S>(mut router: ToolRouter<S>) -> ToolRouter<S> {
    for tool in router.map.values_mut().map(|route| &mut route.attr) {
        for object in std::iter::once(&mut tool.input_schema).chain(&mut tool.output_schema) {
            let mut schema = Schema::from(JsonObject::clone(object));
            RecursiveTransform(simplify).transform(&mut schema);
            *object = Arc::new(std::mem::take(schema.ensure_object()));
        }
    }
    router
}

/// Validators warn of formats such as `uint32`, and some clients take no list of types.
fn simplify(schema: &mut Schema) {
    let Some(object) = schema.as_object_mut() else { return };
    object.remove("format");
    if let Some(Value::Array(types)) = object.get("type") {
        let choices = types.iter().map(|name| json!({ "type": name })).collect();
        object.remove("type");
        object.insert("anyOf".to_owned(), choices);
    }
}
