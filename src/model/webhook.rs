//! One admission webhook of a configuration.

use serde_json::Value;

use super::{JsonExt, Object, ObjectId, kinds};

#[derive(Clone, Copy)]
pub struct Webhook<'a> {
    pub configuration: &'a Object,
    pub spec: &'a Value,
}

impl<'a> Webhook<'a> {
    pub fn name(self) -> &'a str {
        self.spec.text("/name")
    }

    pub fn service(self) -> Option<ObjectId> {
        let service = &self.spec["clientConfig"]["service"];
        service.is_object().then(|| ObjectId::new(kinds::SERVICE, service.text("/namespace"), service.text("/name")))
    }

    pub fn fails_closed(self) -> bool {
        self.spec.text("/failurePolicy") != "Ignore"
    }
}
