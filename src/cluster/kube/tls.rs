//! Which server certificates are trusted, and what to do about one that is not.

use std::sync::Arc;

use kube::Config;
use kube::client::ConfigExt;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::client::{WebPkiServerVerifier, verify_server_name};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

pub fn client_config(config: &Config) -> Result<ClientConfig, String> {
    let mut tls = config.rustls_client_config().map_err(|error| error.to_string())?;
    // In a pod, kube's own verifier stays, because it follows the rotation of the CA file.
    if let Some(trusted) = &config.root_cert
        && config.root_cert_file.is_none()
        && !config.accept_invalid_certs
    {
        let trusted: Vec<CertificateDer> = trusted.iter().cloned().map(CertificateDer::from).collect();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.clone());
        let standard = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), tls.crypto_provider().clone())
            .build()
            .map_err(|error| error.to_string())?;
        tls.dangerous().set_certificate_verifier(Arc::new(Verifier { standard, trusted }));
    }
    Ok(tls)
}

/// Like kubectl, it also accepts a server certificate that is itself listed as a certificate authority.
#[derive(Debug)]
struct Verifier {
    standard: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.standard.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // webpki checks the dates before it can report either of these, and the name after.
            Err(Error::InvalidCertificate(error))
                if (is_a_ca(&error) || error == CertificateError::UnknownIssuer)
                    && self.trusted.contains(certificate) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}

fn is_a_ca(error: &CertificateError) -> bool {
    matches!(error, CertificateError::Other(other) if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity))
}

/// The cause of a failed handshake, with its fix where one is known.
pub fn explain(error: &std::io::Error) -> String {
    let Some(Error::InvalidCertificate(problem)) = error.get_ref().and_then(|inner| inner.downcast_ref()) else {
        return format!("the TLS handshake failed: {error}");
    };
    match problem {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "its certificate is signed by an unknown authority; set certificate-authority in the kubeconfig to the cluster's CA".into()
        }
        _ if is_a_ca(problem) => {
            "its certificate is marked as a CA and is not trusted; set certificate-authority in the kubeconfig to that certificate".into()
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            format!("{problem}; set server or tls-server-name in the kubeconfig to a name in the certificate")
        }
        CertificateError::ExpiredContext { .. } | CertificateError::NotValidYetContext { .. } => {
            format!("{problem}; check this machine's clock, or renew the server's certificate")
        }
        _ => format!("its certificate is not valid: {problem}"),
    }
}
