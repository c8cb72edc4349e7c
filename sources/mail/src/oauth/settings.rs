//! The providers, and the keys of a source that choose and describe its OAuth client.

use std::sync::Arc;

use oauth2::{AuthType, AuthUrl, ClientId, ClientSecret, TokenUrl, basic::BasicClient};
use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{InvalidSetting, Secret, Setup};
use tidings_io::http::address_for_secrets;

use super::{OAuth, grants::GrantFile, tokens::TokenServer};

/// Who vouches for the account.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    /// Gmail and Google Workspace.
    Google,
    /// Microsoft 365 and Outlook.com.
    Microsoft,
}

impl Provider {
    /// The addresses of its consent page and its token service.
    fn addresses(self) -> [&'static str; 2] {
        match self {
            Self::Google => [
                "https://accounts.google.com/o/oauth2/v2/auth",
                "https://oauth2.googleapis.com/token",
            ],
            Self::Microsoft => [
                "https://login.microsoftonline.com/common/oauth2/v2.0/authorize",
                "https://login.microsoftonline.com/common/oauth2/v2.0/token",
            ],
        }
    }

    pub(crate) fn imap_scope(self, sends: bool) -> &'static str {
        match self {
            Self::Google => "https://mail.google.com/",
            Self::Microsoft if sends => {
                "https://outlook.office.com/IMAP.AccessAsUser.All https://outlook.office.com/SMTP.Send offline_access"
            }
            Self::Microsoft => "https://outlook.office.com/IMAP.AccessAsUser.All offline_access",
        }
    }

    /// Google gives a refresh token only when asked to, and only after showing its consent page.
    pub(super) fn consent_params(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Google => &[("access_type", "offline"), ("prompt", "consent")],
            Self::Microsoft => &[],
        }
    }

    /// Microsoft's form for registering an application takes a plain `http` address only by name.
    pub(super) fn redirect_host(self) -> &'static str {
        match self {
            Self::Google => "127.0.0.1",
            Self::Microsoft => "localhost",
        }
    }
}

/// All but the first three are keys of these names in the source's config.
pub(crate) struct Settings<'a> {
    pub provider: Provider,
    pub account: &'a str,
    /// One or more, with spaces between them.
    pub scope: &'static str,
    pub client_id: Option<&'a str>,
    pub client_secret: Option<&'a Secret>,
    pub auth_url: Option<&'a str>,
    pub token_url: Option<&'a str>,
}

impl Settings<'_> {
    pub(crate) fn build(self, setup: &Setup) -> Result<Arc<OAuth>, InvalidSetting> {
        let Self { provider, account, scope, .. } = self;
        let missing = |key| InvalidSetting::new(key, "is missing; copy it from your OAuth client");
        let id = self.client_id.filter(|id| !id.is_empty()).ok_or_else(|| missing("client_id"))?;
        let [consent_page, token_service] = provider.addresses();
        let auth_url = address_for_secrets(
            "auth_url",
            self.auth_url.unwrap_or(consent_page),
            "https://example.net",
        )?;
        let token_url = address_for_secrets(
            "token_url",
            self.token_url.unwrap_or(token_service),
            "https://example.net",
        )?;
        let file = GrantFile::new(&setup.logins, account, &[id, scope, token_url.as_str()]);

        let mut client = BasicClient::new(ClientId::new(id.into()))
            .set_auth_type(AuthType::RequestBody)
            .set_auth_uri(AuthUrl::from_url(auth_url))
            .set_token_uri(TokenUrl::from_url(token_url));
        match self.client_secret.map(Secret::expose).filter(|secret| !secret.is_empty()) {
            Some(secret) => client = client.set_client_secret(ClientSecret::new(secret.into())),
            None if provider == Provider::Google => return Err(missing("client_secret")),
            None => {}
        }
        Ok(Arc::new(OAuth {
            provider,
            account: account.to_owned(),
            scope,
            server: TokenServer::new(client),
            file,
            clock: setup.clock.clone(),
            log_in_again: format!("run `tidings login {}`", setup.name),
        }))
    }
}
