//! OAuth for an installed application: one login by a person, then tokens without them.
//!
//! Nothing is remembered in memory. Each use reads the grant's file, so that every process sees a
//! new login or a rotated token at once.

mod grants;
mod redirect;
mod settings;
mod tokens;

use std::{sync::Arc, time::Duration};

use oauth2::{CsrfToken, PkceCodeChallenge, RedirectUrl, Scope};
use tidings_core::{Clock, Person, Secret, SourceError, time};

pub use self::settings::Provider;
pub(crate) use self::settings::Settings;
use self::{
    grants::{Grant, GrantFile},
    redirect::Redirect,
    tokens::TokenServer,
};
use crate::cut_short;

/// A token is renewed this long before it expires, so that it does not expire on its way.
const MARGIN: Duration = Duration::from_mins(2);

/// One account's access to one service.
pub(crate) struct OAuth {
    provider: Provider,
    account: String,
    scope: &'static str,
    server: TokenServer,
    file: GrantFile,
    clock: Arc<dyn Clock>,
    /// The remedy for a grant that is missing or dead.
    pub log_in_again: String,
}

/// A login that is not kept until its token has been seen to open the right account.
pub(crate) struct Untried(Grant);

impl Untried {
    pub(crate) fn token(&self) -> Secret {
        Secret::new(&self.0.access_token)
    }
}

impl OAuth {
    /// An access token that has not expired, and is not one that the service has just `refused`.
    pub(crate) async fn token(
        self: &Arc<Self>,
        refused: Option<&Secret>,
    ) -> Result<Secret, SourceError> {
        let mut grant = self.grant().await?;
        if !self.serves(&grant, refused) {
            // A task outlives a caller that is dropped, and a rotated token must reach the file.
            let (oauth, refused) = (self.clone(), refused.cloned());
            grant = tokio::spawn(oauth.renew(refused)).await.map_err(cut_short)??;
        }
        Ok(Secret::new(grant.access_token))
    }

    /// Has a person consent in a browser, and trades the resulting code for a grant.
    pub(crate) async fn authorize(&self, person: &dyn Person) -> Result<Untried, SourceError> {
        let redirect = Redirect::listen(self.provider.redirect_host()).await?;
        let back_to = RedirectUrl::from_url(redirect.url().clone());
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let request = (self.server.client.authorize_url(CsrfToken::new_random))
            .add_scopes(self.scope.split(' ').map(|scope| Scope::new(scope.into())))
            .set_pkce_challenge(challenge)
            .set_redirect_uri(std::borrow::Cow::Borrowed(&back_to))
            .add_extra_param("login_hint", &self.account);
        let (page, state) = (self.provider.consent_params().iter())
            .fold(request, |request, &(name, value)| request.add_extra_param(name, value))
            .url();

        person.tell(&format!("Open this page, and sign in as {}:", self.account));
        person.send_to(page.as_str());
        let code = redirect.code(state.secret(), person).await?;
        // Google lets a person grant less than was asked for.
        let needed = (self.provider == Provider::Google).then_some(self.scope);
        let grant = self.server.redeem(code, verifier, back_to, needed, self.clock.now()).await;
        grant.map(Untried).map_err(|refusal| refusal.into_error("start the login again"))
    }

    pub(crate) async fn keep(&self, Untried(grant): Untried) -> Result<(), SourceError> {
        self.file.lock().await?.replace(&grant).await
    }

    async fn renew(self: Arc<Self>, refused: Option<Secret>) -> Result<Grant, SourceError> {
        let lock = self.file.lock().await?;
        // Whoever held the lock before may have renewed it, and spent the old refresh token.
        let grant = self.grant().await?;
        if self.serves(&grant, refused.as_ref()) {
            return Ok(grant);
        }
        // Microsoft may not know, without the scope, which service the token is for.
        let scope = (self.provider == Provider::Microsoft).then_some(self.scope);
        let renewed = self.server.refresh(grant, scope, self.clock.now()).await;
        let renewed = renewed.map_err(|refusal| refusal.into_error(&self.log_in_again))?;
        lock.replace(&renewed).await?;
        Ok(renewed)
    }

    async fn grant(&self) -> Result<Grant, SourceError> {
        self.file.read().await?.ok_or_else(|| SourceError::Fix {
            cause: format!("{} is not logged in", self.account),
            remedy: self.log_in_again.clone(),
        })
    }

    fn serves(&self, grant: &Grant, refused: Option<&Secret>) -> bool {
        time::after(self.clock.now(), MARGIN) < grant.expires_at
            && refused.is_none_or(|refused| refused.expose() != grant.access_token)
    }
}
