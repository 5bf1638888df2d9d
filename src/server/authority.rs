//! A certificate authority for one run. Its key is never written anywhere.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use super::shared_folders::{AUTHORITY, JAVA_TRUST_STORE};
use crate::server::http::tls_provider;

const MOST_HOSTS: usize = 256;

pub struct Authority {
    /// What a server needs in order to trust it, by the name of each file.
    pub(super) files: [(&'static str, Vec<u8>); 2],
    issuer: Issuer<'static, KeyPair>,
    key_of_hosts: KeyPair,
    by_host: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl Authority {
    pub fn new() -> Result<Self, rcgen::Error> {
        let (mut own, key) = (CertificateParams::default(), new_key()?);
        own.distinguished_name
            .push(DnType::CommonName, "Shakedown stand-in");
        own.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        own.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let certificate = own.self_signed(&key)?;
        Ok(Self {
            files: [
                (AUTHORITY, certificate.pem().into()),
                (JAVA_TRUST_STORE, java_key_store(certificate.der())),
            ],
            issuer: Issuer::new(own, key),
            key_of_hosts: new_key()?,
            by_host: Mutex::default(),
        })
    }

    pub(super) fn settings_for(&self, host: &str) -> io::Result<Arc<ServerConfig>> {
        let mut known = self.by_host.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(settings) = known.get(host) {
            return Ok(settings.clone());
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
        let settings = Arc::new(config);
        known.insert(host.into(), settings.clone());
        Ok(settings)
    }
}

/// Each refused or broken connection is followed by a handshake, which takes several times as long on the default curve.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

/// A JKS file with one trusted certificate. Java checks its closing digest only if it is given a password.
fn java_key_store(certificate: &[u8]) -> Vec<u8> {
    let (version, entries, trusted, date) = (2_u32, 1_u32, 2_u32, 0_u64);
    let parts: [&[u8]; 9] = [
        &[0xfe, 0xed, 0xfe, 0xed],
        &version.to_be_bytes(),
        &entries.to_be_bytes(),
        &trusted.to_be_bytes(),
        b"\0\x09shakedown",
        &date.to_be_bytes(),
        b"\0\x05X.509",
        &(certificate.len() as u32).to_be_bytes(),
        certificate,
    ];
    parts.concat()
}
