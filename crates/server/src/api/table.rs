//! Makes the router and the OpenAPI document from one list, so that the two cannot disagree.

use std::{collections::BTreeSet, sync::Arc};

use axum::{
    Json, Router,
    extract::{FromRequestParts, Path, Request, State},
    http::{Method, request::Parts},
    response::{IntoResponse, Response},
    routing::{self, MethodFilter},
};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tidings_engine::Error;

use super::{ApiError, App, Call, Result, guard};
use crate::{
    access::{Caller, Can},
    schema::{self, Object},
    tools::TOOLS,
};

/// Who may use a route.
#[derive(Debug, Clone, Copy)]
pub(super) enum Needs {
    Nothing,
    /// Any valid token.
    Token,
    Can(Can),
    Operator,
}

/// What a route answers with.
pub(super) trait Answer: IntoResponse {
    /// Its OpenAPI `content`.
    fn content() -> Value;
}

impl<T: Serialize + JsonSchema> Answer for Json<T> {
    fn content() -> Value {
        json_content(schema::of_output::<T>())
    }
}

#[derive(Default)]
pub(super) struct Table {
    router: Router<Arc<App>>,
    /// Each route's path, method and OpenAPI operation.
    operations: Vec<(String, Method, Value)>,
}

impl Table {
    /// Adds a route. `P` is read from its path and its query together.
    pub(super) fn add<P, A, F>(
        mut self,
        method: Method,
        path: &'static str,
        needs: Needs,
        summary: &str,
        handler: fn(Call, P) -> F,
    ) -> Self
    where
        P: DeserializeOwned + JsonSchema + Send + 'static,
        A: Answer,
        F: Future<Output = Result<A>> + Send + 'static,
    {
        let handle = move |State(app): State<Arc<App>>, request: Request| async move {
            let (mut parts, body) = request.into_parts();
            let site = app.site.borrow().clone();
            let caller = match needs {
                Needs::Nothing => Caller::anonymous(),
                _ => guard::authenticate(&site, &parts.headers).await?,
            };
            match needs {
                Needs::Can(what) => caller.require(what)?,
                Needs::Operator if !caller.is_operator() => {
                    Err(Error::Forbidden("this needs the operator token".into()))?
                }
                _ => {}
            }
            let params = params(&mut parts).await?;
            let inbox = caller.inbox(&site.engine, Some("HTTP"));
            Ok::<Response, ApiError>(
                handler(
                    Call { app, caller, inbox, headers: parts.headers, body: body.into() },
                    params,
                )
                .await?
                .into_response(),
            )
        };
        let filter = MethodFilter::try_from(method.clone()).unwrap_or(MethodFilter::GET);
        self.router = self.router.route(path, routing::on(filter, handle));

        let path = path.replace("{*", "{");
        let mut operation = operation(summary, needs, A::content());
        operation["parameters"] = parameters(&path, &schema::of_input::<P>()).into();
        self.operations.push((path, method, operation));
        self
    }

    /// Describes the body of the route that was added last.
    pub(super) fn with_body<B: JsonSchema>(mut self) -> Self {
        if let Some((.., operation)) = self.operations.last_mut() {
            operation["requestBody"] =
                json!({"required": true, "content": json_content(schema::of_input::<B>())});
        }
        self
    }

    pub(super) fn into_router(self) -> Router<Arc<App>> {
        self.router
    }

    pub(super) fn document(self) -> Value {
        let mut paths = json!({});
        for (path, method, operation) in self.operations {
            paths[path][method.as_str().to_lowercase()] = operation;
        }
        for tool in TOOLS.iter() {
            let mut operation = operation(
                tool.description,
                Needs::Can(tool.needs()),
                json_content(tool.output.clone()),
            );
            operation["requestBody"] = json!({"content": json_content(tool.input.clone())});
            paths[format!("/api/tools/{}", tool.name)]["post"] = operation;
        }
        json!({
            "openapi": "3.1.0",
            "info": {"title": "Tidings", "version": env!("CARGO_PKG_VERSION"), "description": "MCP is served at /mcp."},
            "paths": paths,
            "security": [{"bearer": []}],
            "components": {
                "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
                "schemas": {"Error": schema::of_output::<ApiError>()},
            },
        })
    }
}

/// Reads a request's path and query as one type. An empty value counts as none.
pub(crate) async fn params<P: DeserializeOwned>(parts: &mut Parts) -> Result<P> {
    let path = Path::<Vec<(String, String)>>::from_request_parts(parts, &()).await;
    let Path(mut pairs) = path.map_err(|error| ApiError::invalid(error.body_text()))?;
    let query: Vec<(String, String)> =
        serde_urlencoded::from_str(parts.uri.query().unwrap_or_default())
            .map_err(ApiError::invalid)?;
    pairs.extend(query.into_iter().filter(|(_, value)| !value.is_empty()));
    // Only as a query string are the numbers in them read as numbers.
    let joined = serde_urlencoded::to_string(pairs).map_err(ApiError::invalid)?;
    let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(joined.as_bytes()));
    serde_path_to_error::deserialize(pairs)
        .map_err(|error| ApiError::invalid(format!("bad parameter: {error}")))
}

fn operation(summary: &str, needs: Needs, content: Value) -> Value {
    let error = json!({"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}});
    let mut operation = json!({
        "summary": summary,
        "responses": {"200": {"description": "Done", "content": content}, "default": {"description": "Not done", "content": error}},
    });
    match needs {
        Needs::Nothing => operation["security"] = json!([]),
        Needs::Token => {}
        Needs::Can(what) => {
            operation["description"] = format!("Needs a token that can {what}.").into()
        }
        Needs::Operator => operation["description"] = "Needs the operator token.".into(),
    }
    operation
}

fn parameters(path: &str, schema: &Object) -> Vec<Value> {
    let in_path: BTreeSet<&str> =
        path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')).collect();
    let describe = |(name, schema): (&String, &Value)| {
        let required = in_path.contains(name.as_str());
        json!({"name": name, "in": if required { "path" } else { "query" }, "required": required, "schema": schema})
    };
    schema
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
        .map(describe)
        .collect()
}

fn json_content(schema: Object) -> Value {
    json!({"application/json": {"schema": schema}})
}
