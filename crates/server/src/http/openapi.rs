//! The OpenAPI document. It is made from the table that makes the routes, so the two cannot disagree.

use std::sync::Arc;

use axum::{Json, extract::State, http::request::Parts};
use serde_json::{Value, json};
use tidings_engine::access::Can;
use tidings_ops::{
    op::{Answer, Method, Needs, Nothing, Op, Route},
    schema::{self, Object},
    table::OPS,
};

use super::{
    error::{ApiError, Result},
    events::Follow,
    guard,
};
use crate::site::App;

pub(crate) async fn serve(State(app): State<Arc<App>>, mut parts: Parts) -> Result<Json<Value>> {
    guard::authenticate(&app, &parts.headers).await?;
    let Nothing {} = guard::params(&mut parts).await?;
    let mut paths = others();
    for op in OPS.iter() {
        for route in &op.routes {
            let method = format!("{:?}", route.method).to_lowercase();
            paths[route.path.replace("{*", "{")][method] = of_route(op, route);
        }
        if op.effect().is_some() {
            let mut operation = operation(op.summary, Some(op.needs), json_content((op.output)()));
            operation["requestBody"] = json!({"content": json_content(op.input.clone())});
            paths[format!("/api/tools/{}", op.name)]["post"] = operation;
        }
    }
    Ok(Json(json!({
        "openapi": "3.1.0",
        "info": {"title": "Tidings", "version": env!("CARGO_PKG_VERSION"), "description": "MCP is served at /mcp."},
        "paths": paths,
        "security": [{"bearer": []}],
        "components": {
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Error": schema::of_output::<ApiError>()},
        },
    })))
}

/// The routes that are not operations.
fn others() -> Value {
    let any_json = || json_content(schema::of_output::<Object>());
    let mut events = operation(
        "Follow new messages as server-sent events",
        Some(Needs::Can(Can::Read)),
        json!({"text/event-stream": {}}),
    );
    let follow = schema::of_input::<Follow>();
    let arguments = follow["properties"].as_object().into_iter().flatten();
    events["parameters"] =
        arguments.map(|(name, schema)| parameter(name, "query", false, schema)).collect();
    let mut tool = operation("Call a tool", None, any_json());
    tool["parameters"] = json!([parameter("name", "path", true, &json!({"type": "string"}))]);
    let mut healthz = operation("Whether this node can reach its store", None, any_json());
    healthz["security"] = json!([]);
    json!({
        "/api/events": {"get": events},
        "/api/tools/{name}": {"post": tool},
        "/healthz": {"get": healthz},
        "/openapi.json": {"get": operation("This document", None, any_json())},
    })
}

/// A POST is described with its arguments in its body, and any other with them in its query.
fn of_route(op: &Op, route: &Route) -> Value {
    let content = match route.answer {
        Answer::Json => json_content((op.output)()),
        Answer::Reshaped(_, schema) => json_content(schema()),
        Answer::Text(_) => json!({"text/plain": {}}),
    };
    let mut operation = operation(op.summary, Some(op.needs), content);
    let (mut parameters, mut in_body, mut required) = (Vec::new(), Object::new(), Vec::new());
    for (name, schema) in op.arguments() {
        if route.path.replace("{*", "{").contains(&format!("{{{name}}}")) {
            parameters.push(parameter(name, "path", true, schema));
        } else if route.body.is_some_and(|(whole, _)| whole == name) {
            operation["requestBody"] =
                json!({"required": true, "content": {"application/json": {"schema": schema}}});
        } else if route.method == Method::Post {
            in_body.insert(name.clone(), schema.clone());
            required.extend(op.requires(name).then_some(name));
        } else {
            parameters.push(parameter(name, "query", op.requires(name), schema));
        }
    }
    if !in_body.is_empty() {
        let schema = json!({"type": "object", "properties": in_body, "required": required, "additionalProperties": false});
        operation["requestBody"] = json!({"required": !required.is_empty(), "content": {"application/json": {"schema": schema}}});
    }
    operation["parameters"] = parameters.into();
    operation
}

fn operation(summary: &str, needs: Option<Needs>, content: Value) -> Value {
    let error = json!({"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}});
    let mut operation = json!({
        "summary": summary,
        "responses": {"200": {"description": "Done", "content": content}, "default": {"description": "Not done", "content": error}},
    });
    match needs {
        Some(Needs::Can(what)) => {
            operation["description"] = format!("Needs a token that can {what}.").into()
        }
        Some(Needs::Operator) => operation["description"] = "Needs the operator token.".into(),
        None => {}
    }
    operation
}

fn parameter(name: &str, place: &str, required: bool, schema: &Value) -> Value {
    json!({"name": name, "in": place, "required": required, "schema": schema})
}

fn json_content(schema: Object) -> Value {
    json!({"application/json": {"schema": schema}})
}
