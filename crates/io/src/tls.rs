//! Whom a TLS client trusts. There is no way to turn verification off.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore,
    SignatureScheme,
    client::{
        WantsClientCert,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
};
use rustls_platform_verifier::Verifier;

/// The roots are read once, since a gateway has a client for each of its agents.
static PLATFORM: OnceLock<Arc<Verifier>> = OnceLock::new();

/// The certificates that a server may present. The default is the platform's roots.
#[derive(Debug, Clone, Default)]
pub struct Trust(Anchors);

#[derive(Debug, Clone, Default)]
enum Anchors {
    #[default]
    Platform,
    PlatformAnd(Vec<CertificateDer<'static>>),
    Pinned(CertificateDer<'static>),
    Issuers(RootCertStore),
}

/// Why a client cannot be set up.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot use {}: {problem}", path.display())]
    File { path: PathBuf, problem: String },
    #[error("cannot set up TLS: {0}")]
    Setup(#[from] rustls::Error),
}

impl Trust {
    /// The platform's roots, and the authorities in a PEM file.
    pub fn ca_file(path: &Path) -> Result<Self, TlsError> {
        let authorities = read_certificates(path)?;
        as_roots(&authorities, path)?;
        Ok(Self(Anchors::PlatformAnd(authorities)))
    }

    /// Whatever the authorities in a PEM file have issued, under any name. It suits an authority that has only one server.
    pub fn issued_by(path: &Path) -> Result<Self, TlsError> {
        Ok(Self(Anchors::Issuers(as_roots(&read_certificates(path)?, path)?)))
    }

    /// Only the first certificate in a PEM file, whatever its names, dates and issuer.
    ///
    /// This serves servers whose self-signed certificate is marked as an authority, which path
    /// validation refuses even when that certificate is trusted.
    pub fn pinned(path: &Path) -> Result<Self, TlsError> {
        Ok(Self(Anchors::Pinned(read_certificates(path)?.swap_remove(0))))
    }

    /// Reads the platform's roots from disk, so call it only when about to connect.
    pub fn client_config(&self) -> Result<ClientConfig, TlsError> {
        Ok(self.builder()?.with_no_client_auth())
    }

    /// The same for a client that has a certificate of its own. Both files are PEM.
    pub fn client_config_as(
        &self,
        certificate: &Path,
        key: &Path,
    ) -> Result<ClientConfig, TlsError> {
        let unreadable =
            |error| unusable(key, format!("{error}; it must be a PEM key with no passphrase"));
        let secret = PrivateKeyDer::from_pem_file(key).map_err(unreadable)?;
        self.builder()?
            .with_client_auth_cert(read_certificates(certificate)?, secret)
            .map_err(|error| unusable(key, error))
    }

    fn builder(&self) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, TlsError> {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let verifier: Arc<dyn ServerCertVerifier> = match self.0.clone() {
            Anchors::Platform => match PLATFORM.get() {
                Some(shared) => shared.clone(),
                None => {
                    let verifier = Arc::new(Verifier::new(provider.clone())?);
                    PLATFORM.get_or_init(|| verifier).clone()
                }
            },
            Anchors::PlatformAnd(authorities) => {
                Arc::new(Verifier::new_with_extra_roots(authorities, provider.clone())?)
            }
            Anchors::Pinned(certificate) => {
                Arc::new(Nameless { known: Known::Itself(certificate), algorithms })
            }
            Anchors::Issuers(roots) => {
                Arc::new(Nameless { known: Known::ByIssuer(roots), algorithms })
            }
        };
        Ok(ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(verifier))
    }
}

/// At least one certificate.
fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let certificates: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| unusable(path, error))?;
    if certificates.is_empty() {
        return Err(unusable(path, "it holds no PEM certificate"));
    }
    Ok(certificates)
}

fn as_roots(
    authorities: &[CertificateDer<'static>],
    path: &Path,
) -> Result<RootCertStore, TlsError> {
    let mut roots = RootCertStore::empty();
    for authority in authorities {
        roots.add(authority.clone()).map_err(|error| unusable(path, error))?;
    }
    Ok(roots)
}

fn unusable(path: &Path, problem: impl ToString) -> TlsError {
    TlsError::File { path: path.to_owned(), problem: problem.to_string() }
}

/// Knows a server by its certificate, and not by its name. It must still prove that it holds the key.
#[derive(Debug)]
struct Nameless {
    known: Known,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
enum Known {
    Itself(CertificateDer<'static>),
    ByIssuer(RootCertStore),
}

impl ServerCertVerifier for Nameless {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match &self.known {
            Known::Itself(certificate) if certificate == presented => {}
            Known::Itself(_) => return Err(CertificateError::ApplicationVerificationFailure.into()),
            Known::ByIssuer(roots) => verify_server_cert_signed_by_trust_anchor(
                &presented.try_into()?,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
