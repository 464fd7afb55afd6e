//! Sprig's encodings and checksums.

use data_encoding::{BASE32, BASE64, Encoding, HEXLOWER};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::functions::Arity::Exactly;
use super::functions::Function;
use super::value::Value;
use super::{Result, unicode};

pub const FUNCTIONS: &[Function] = &[
    ("b64enc", Exactly(1), |a| Ok(BASE64.encode(a.text(0)?.as_bytes()).into())),
    ("b32enc", Exactly(1), |a| Ok(BASE32.encode(a.text(0)?.as_bytes()).into())),
    ("b64dec", Exactly(1), |a| decode(&BASE64, a.text(0)?)),
    ("b32dec", Exactly(1), |a| decode(&BASE32, a.text(0)?)),
    ("sha1sum", Exactly(1), |a| Ok(HEXLOWER.encode(&Sha1::digest(a.text(0)?)).into())),
    ("sha256sum", Exactly(1), |a| Ok(HEXLOWER.encode(&Sha256::digest(a.text(0)?)).into())),
    ("sha512sum", Exactly(1), |a| Ok(HEXLOWER.encode(&Sha512::digest(a.text(0)?)).into())),
    ("adler32sum", Exactly(1), |a| Ok(adler2::adler32_slice(a.text(0)?.as_bytes()).to_string().into())),
];

/// Go skips line breaks and ignores spare bits, but allows nothing after the padding.
fn decode(encoding: &Encoding, text: &str) -> Result<Value> {
    let text = text.replace(['\r', '\n'], "");
    let mut specification = encoding.specification();
    specification.check_trailing_bits = false;
    let bytes = specification.encoding().ok().and_then(|lenient| lenient.decode(text.as_bytes()).ok());
    let bytes = bytes.filter(|_| !text.trim_end_matches('=').contains('='));
    Ok(unicode::text_of(bytes.ok_or("the data is malformed, and Argo CD would put Go's error message in its place")?)?
        .into())
}
