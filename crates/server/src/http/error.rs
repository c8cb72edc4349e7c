//! Every failure as JSON that names its cause.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;
use tidings_engine::{Error, storage::StoreError};

pub(crate) type Result<T, E = ApiError> = std::result::Result<T, E>;

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct ApiError {
    #[serde(skip)]
    pub(crate) status: StatusCode,
    /// The kind of failure, in a word that does not change.
    code: &'static str,
    /// The cause, and what to do about it.
    pub(crate) detail: String,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, detail: impl ToString) -> Self {
        let code = match status {
            StatusCode::BAD_REQUEST => "invalid",
            StatusCode::UNAUTHORIZED => "unauthenticated",
            StatusCode::FORBIDDEN => "forbidden",
            StatusCode::NOT_FOUND => "not_found",
            StatusCode::METHOD_NOT_ALLOWED => "wrong_method",
            StatusCode::REQUEST_TIMEOUT => "too_slow",
            StatusCode::CONFLICT => "busy",
            StatusCode::PAYLOAD_TOO_LARGE => "too_large",
            StatusCode::SERVICE_UNAVAILABLE => "unavailable",
            _ => "failed",
        };
        Self { status, code, detail: detail.to_string() }
    }

    pub(crate) fn invalid(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub(crate) fn unavailable(detail: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    pub(crate) fn stopping() -> Self {
        Self::unavailable("Tidings is shutting down; try again shortly")
    }

    pub(crate) fn no_route() -> Self {
        Self {
            code: "no_such_route",
            ..Self::new(StatusCode::NOT_FOUND, "there is no such route; /openapi.json lists them")
        }
    }

    pub(crate) fn wrong_method() -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method")
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::NoSuchSource(_) | Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Forbidden(_) => StatusCode::FORBIDDEN,
            Error::Busy(_) | Error::Store(StoreError::Superseded(_)) => StatusCode::CONFLICT,
            Error::Unavailable(_)
            | Error::Store(StoreError::Unavailable(_) | StoreError::IndexLost) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            Error::Store(StoreError::Failed(_) | StoreError::Newer { .. }) => {
                tracing::error!("{error}");
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        let failure = Self::new(status, &error);
        match error {
            Error::NoSuchSource(_) => Self { code: "no_such_source", ..failure },
            Error::Store(StoreError::Newer { .. }) => Self { code: "newer_format", ..failure },
            _ => failure,
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => {
                Some([(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))])
            }
            StatusCode::SERVICE_UNAVAILABLE => {
                Some([(header::RETRY_AFTER, HeaderValue::from_static("2"))])
            }
            _ => None,
        };
        (self.status, advice, Json(self)).into_response()
    }
}
