//! A certificate authority for one run. Its key is never written anywhere.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use crate::server::http::tls_provider;

const MOST_HOSTS: usize = 256;

pub struct Authority {
    /// In PEM.
    pub certificate: String,
    issuer: Issuer<'static, KeyPair>,
    key_of_hosts: KeyPair,
    acceptors: Mutex<HashMap<String, TlsAcceptor>>,
}

impl Authority {
    pub fn new() -> Result<Self, rcgen::Error> {
        let (mut own, key) = (CertificateParams::default(), KeyPair::generate()?);
        own.distinguished_name
            .push(DnType::CommonName, "Shakedown stand-in");
        own.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        own.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(Self {
            certificate: own.self_signed(&key)?.pem(),
            issuer: Issuer::new(own, key),
            key_of_hosts: KeyPair::generate()?,
            acceptors: Mutex::default(),
        })
    }

    pub(super) fn acceptor_for(&self, host: &str) -> io::Result<TlsAcceptor> {
        let mut known = self
            .acceptors
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(acceptor) = known.get(host) {
            return Ok(acceptor.clone());
        } else if known.len() >= MOST_HOSTS {
            known.clear();
        }
        let mut wanted = CertificateParams::new([host.to_owned()]).map_err(io::Error::other)?;
        // Python checks these two since 3.13.
        wanted.use_authority_key_identifier_extension = true;
        wanted.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let signed = wanted.signed_by(&self.key_of_hosts, &self.issuer);
        let chain = vec![signed.map_err(io::Error::other)?.der().clone()];
        let key = PrivatePkcs8KeyDer::from(self.key_of_hosts.serialize_der());
        let mut config = ServerConfig::builder_with_provider(tls_provider())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(chain, key.into())
            .map_err(io::Error::other)?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        config.send_tls13_tickets = 0;
        let acceptor = TlsAcceptor::from(Arc::new(config));
        known.insert(host.into(), acceptor.clone());
        Ok(acceptor)
    }
}
