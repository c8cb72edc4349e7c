//! Trades a code or a refresh token for a grant.

use std::{borrow::Cow, time::Duration};

use futures::future::BoxFuture;
use jiff::Timestamp;
use oauth2::{
    AsyncHttpClient, AuthorizationCode, EndpointNotSet as No, EndpointSet as Yes, HttpRequest,
    HttpResponse, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope,
    TokenResponse,
    basic::{BasicClient, BasicErrorResponseType, BasicRequestTokenError, BasicTokenResponse},
    http::StatusCode,
};
use tidings_core::{SourceError, time};
use tidings_io::{
    http::{Client, Limits, Request},
    tls::Trust,
};

use super::grants::Grant;
use crate::excerpt;

pub(super) const LIMITS: Limits =
    Limits { deadline: Duration::from_secs(30), reply_bytes: 1 << 20 };

/// For a token that comes with no lifetime. If that is too long, the service will say so.
const USUAL_LIFETIME: Duration = Duration::from_hours(1);

/// It has a consent page and a token service, and no other endpoint.
type OAuthClient = BasicClient<Yes, No, No, No, Yes>;

pub(super) struct TokenServer {
    pub client: OAuthClient,
    http: Client,
}

pub(super) enum Refusal {
    /// The code or the refresh token is of no more use.
    Dead(String),
    Other(SourceError),
}

impl Refusal {
    pub(super) fn into_error(self, remedy_if_dead: &str) -> SourceError {
        match self {
            Self::Dead(cause) => SourceError::Fix { cause, remedy: remedy_if_dead.into() },
            Self::Other(error) => error,
        }
    }
}

impl TokenServer {
    pub(super) fn new(client: OAuthClient) -> Self {
        Self { client, http: Client::new(Trust::default(), LIMITS) }
    }

    pub(super) async fn redeem(
        &self,
        code: String,
        verifier: PkceCodeVerifier,
        redirect: RedirectUrl,
        needed: Option<&str>,
        now: Timestamp,
    ) -> Result<Grant, Refusal> {
        let request = (self.client.exchange_code(AuthorizationCode::new(code)))
            .set_pkce_verifier(verifier)
            .set_redirect_uri(Cow::Owned(redirect));
        let reply = request.request_async(self).await;
        if let Some((granted, needed)) = reply.as_ref().ok().and_then(|it| it.scopes()).zip(needed)
            && let Some(missing) =
                needed.split(' ').find(|scope| granted.iter().all(|it| **it != *scope))
        {
            return Err(Refusal::Dead(format!("{missing} was not ticked on the consent page")));
        }
        self.grant(reply, None, now)
    }

    pub(super) async fn refresh(
        &self,
        old: Grant,
        scope: Option<&str>,
        now: Timestamp,
    ) -> Result<Grant, Refusal> {
        let token = RefreshToken::new(old.refresh_token);
        let request = self
            .client
            .exchange_refresh_token(&token)
            .add_scopes(scope.map(|it| Scope::new(it.into())));
        let reply = request.request_async(self).await;
        self.grant(reply, Some(&token), now)
    }

    fn grant(
        &self,
        reply: Result<BasicTokenResponse, BasicRequestTokenError<SourceError>>,
        earlier: Option<&RefreshToken>,
        now: Timestamp,
    ) -> Result<Grant, Refusal> {
        let reply = reply.map_err(|error| self.refusal(error))?;
        let refresh_token = reply.refresh_token().or(earlier).ok_or_else(|| {
            Refusal::Dead(format!(
                "{} gave no refresh token, so the login cannot last",
                self.host()
            ))
        })?;
        Ok(Grant {
            refresh_token: refresh_token.secret().clone(),
            access_token: reply.access_token().secret().clone(),
            expires_at: time::after(now, reply.expires_in().unwrap_or(USUAL_LIFETIME)),
        })
    }

    fn refusal(&self, error: BasicRequestTokenError<SourceError>) -> Refusal {
        let host = self.host();
        let said = match error {
            RequestTokenError::ServerResponse(said) => said,
            RequestTokenError::Request(error) => return Refusal::Other(error),
            // What could not be parsed is not quoted, since it may hold a token.
            RequestTokenError::Parse(..) | RequestTokenError::Other(_) => {
                let cause = format!("{host} did not answer as a token service; check `token_url`");
                return Refusal::Other(SourceError::Retry(cause));
            }
        };
        let cause = format!("{host} refused the login: {}", excerpt(&said.to_string()));
        match said.error() {
            BasicErrorResponseType::Extension(code) if code == "temporarily_unavailable" => {
                Refusal::Other(SourceError::Retry(cause))
            }
            // Providers have codes of their own for a policy that wants to see the person again.
            BasicErrorResponseType::InvalidGrant | BasicErrorResponseType::Extension(_) => {
                Refusal::Dead(cause)
            }
            _ => Refusal::Other(SourceError::Fix {
                cause,
                remedy: "check `client_id` and `client_secret` against your OAuth client".into(),
            }),
        }
    }

    fn host(&self) -> &str {
        self.client.token_uri().url().host_str().unwrap_or_default()
    }
}

impl<'c> AsyncHttpClient<'c> for TokenServer {
    type Error = SourceError;
    type Future = BoxFuture<'c, Result<HttpResponse, SourceError>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        let url = self.client.token_uri().url().clone();
        let form = String::from_utf8_lossy(request.body()).into_owned();
        let request = Request::post(url, "application/x-www-form-urlencoded", form);
        Box::pin(async move {
            let reply = self.http.send(request.header("accept", "application/json")).await;
            let reply = reply.map_err(|error| SourceError::Retry(error.to_string()))?;
            let passes = |status: &StatusCode| status.is_server_error() || *status == 429;
            let Some(status) = StatusCode::from_u16(reply.status).ok().filter(|s| !passes(s))
            else {
                let (host, status) = (self.host(), reply.status);
                return Err(SourceError::Retry(format!("{host} answered {status} for a token")));
            };
            let mut response = HttpResponse::new(reply.body);
            *response.status_mut() = status;
            Ok(response)
        })
    }
}
