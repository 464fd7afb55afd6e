//! What an operation did to one object, without any of its values but the images.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{JsonExt, ObjectId, pod_spec, text};

const MOST_IMAGES: usize = 8;
const IMAGE_LENGTH: usize = 300;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedObject {
    #[serde(flatten)]
    pub id: ObjectId,
    pub change: ChangeKind,
    #[serde(default, rename = "hook", skip_serializing_if = "std::ops::Not::not")]
    pub is_hook: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ImageChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Create,
    Update,
    Recreate,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageChange {
    pub container: String,
    /// None for a container that is added.
    pub from: Option<String>,
    /// None for one that is removed.
    pub to: Option<String>,
}

/// By container. A custom workload, such as a Rollout, has its template where a Deployment has.
fn images_of<'a>(id: &ObjectId, object: &'a Value) -> Vec<(&'a str, &'a str)> {
    let spec = &pod_spec::template(&id.kind, object).unwrap_or(&object["spec"]["template"])["spec"];
    let containers = spec.list("/initContainers").iter().chain(spec.list("/containers"));
    containers.map(|container| (container.text("/name"), container.text("/image"))).collect()
}

impl ImageChange {
    pub fn between(id: &ObjectId, before: Option<&Value>, after: &Value) -> Vec<Self> {
        let (before, after) = (before.map(|before| images_of(id, before)).unwrap_or_default(), images_of(id, after));
        let image_in = |images: &[(&str, &str)], container: &str| {
            images.iter().find(|(name, _)| *name == container).map(|(_, image)| text::clipped(image, IMAGE_LENGTH))
        };
        let removed = before.iter().filter(|(name, _)| image_in(&after, name).is_none());
        let changes = after.iter().chain(removed).map(|(name, _)| Self {
            container: (*name).to_owned(),
            from: image_in(&before, name),
            to: image_in(&after, name),
        });
        changes.filter(|change| change.from != change.to).take(MOST_IMAGES).collect()
    }
}

impl ChangedObject {
    pub fn past_tense(&self) -> &'static str {
        match self.change {
            ChangeKind::Delete => "Deleted",
            _ if self.is_hook => "Ran",
            ChangeKind::Create => "Created",
            ChangeKind::Update => "Changed",
            ChangeKind::Recreate => "Recreated",
        }
    }

    /// `deploy/api (main): api:1 → api:2`, for each container.
    pub fn image_lines(&self) -> impl Iterator<Item = String> {
        self.images.iter().map(|ImageChange { container, from, to }| {
            let [from, to] = [from, to].map(|image| image.as_deref().unwrap_or("none"));
            format!("{} ({container}): {from} → {to}", self.id.short())
        })
    }

    /// What goes first when a long list is cut is the lowest.
    pub fn importance(&self) -> (bool, bool, bool, bool) {
        let is_a_new_image = self.images.iter().any(|image| image.from.is_some());
        let is_a_loss = matches!(self.change, ChangeKind::Delete | ChangeKind::Recreate);
        (self.is_hook, is_a_new_image, is_a_loss, self.change == ChangeKind::Update)
    }
}
