//! Certificates for servers on the loopback address.

use std::{fs, path::PathBuf, sync::Arc};

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use tempfile::TempDir;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

/// PEM files for `localhost` and 127.0.0.1, which last as long as this does.
pub struct Certificates(TempDir);

impl Certificates {
    /// A server certificate, and the private authority that issued it.
    pub fn issued() -> Self {
        let (authority, authority_key) = (authority(), KeyPair::generate().unwrap());
        let ca = authority.self_signed(&authority_key).unwrap();
        let key = KeyPair::generate().unwrap();
        let server = loopback().signed_by(&key, &Issuer::new(authority, authority_key)).unwrap();
        Self::write(&ca.pem(), &server.pem(), &key)
    }

    /// A server certificate that is its own authority, which only pinning accepts.
    pub fn self_signed() -> Self {
        let key = KeyPair::generate().unwrap();
        let server = authority().self_signed(&key).unwrap().pem();
        Self::write(&server, &server, &key)
    }

    pub fn ca_file(&self) -> PathBuf {
        self.0.path().join("ca.pem")
    }

    pub fn cert_file(&self) -> PathBuf {
        self.0.path().join("server.pem")
    }

    pub fn key_file(&self) -> PathBuf {
        self.0.path().join("server.key")
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        let certificate = CertificateDer::from_pem_file(self.cert_file()).unwrap();
        let key = PrivateKeyDer::from_pem_file(self.key_file()).unwrap();
        let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key);
        Arc::new(config.unwrap()).into()
    }

    fn write(ca: &str, server: &str, key: &KeyPair) -> Self {
        let files = Self(TempDir::new().unwrap());
        fs::write(files.ca_file(), ca).unwrap();
        fs::write(files.cert_file(), server).unwrap();
        fs::write(files.key_file(), key.serialize_pem()).unwrap();
        files
    }
}

fn loopback() -> CertificateParams {
    CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()]).unwrap()
}

fn authority() -> CertificateParams {
    let mut params = loopback();
    params.distinguished_name.push(DnType::CommonName, "Tidings test authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}
