//! How an Argo CD installation marks its apps' objects.

use serde_json::{Value, json};

use super::annotations::{TRACKING_ID, TrackingId};
use super::selector::LONGEST_LABEL;
use super::{AppName, JsonExt, Object, ObjectId, kinds};

pub const SETTINGS: &str = "argocd-cm";
pub const PARAMETERS: &str = "argocd-cmd-params-cm";
pub const MANAGER: &str = "argocd-controller";
pub const INSTALLATION_ID: &str = "argocd.argoproj.io/installation-id";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Annotation,
    AnnotationAndLabel,
    Label,
}

#[derive(Clone, Debug)]
pub struct Tracking {
    /// None when it is not set: the default is `label` up to Argo CD 2.14, and `annotation` since.
    pub method: Option<Method>,
    label_key: String,
    pub installation: Option<String>,
}

impl Tracking {
    pub fn of(settings: Option<&Object>) -> Self {
        let setting = |key: &str| {
            settings.and_then(|settings| settings.json()["data"][key].as_str()).filter(|value| !value.is_empty())
        };
        Self {
            method: setting("application.resourceTrackingMethod").map(|method| match method {
                "label" => Method::Label,
                "annotation+label" => Method::AnnotationAndLabel,
                _ => Method::Annotation,
            }),
            label_key: setting("application.instanceLabelKey").unwrap_or("app.kubernetes.io/instance").into(),
            installation: setting("installationID").map(str::to_owned),
        }
    }

    pub fn words(&self) -> &'static str {
        match self.method {
            Some(Method::Label) => "label",
            Some(Method::AnnotationAndLabel) => "annotation and label",
            Some(Method::Annotation) | None => "annotation",
        }
    }

    /// The app that the object's label names, if this installation may read that.
    pub fn labelled(&self, object: &Object) -> Option<AppName> {
        object
            .label(&self.label_key)
            .filter(|_| self.method.is_none_or(|method| method == Method::Label))
            .map(AppName::from_cluster)
    }

    /// The label that this installation puts on the object. Where the method is not set, the object tells.
    pub fn own_label(&self, app: &AppName, object: &Object) -> Option<(&str, String)> {
        let value = label_value(app);
        let has_it = object.label(&self.label_key) == Some(&value);
        let is_labelled = self
            .method
            .map_or(has_it, |method| method != Method::Annotation && (has_it || object.id().kind != kinds::CRD));
        is_labelled.then_some((&self.label_key, value))
    }

    pub fn reads_annotation_of(&self, object: &Object) -> bool {
        self.method != Some(Method::Label)
            && self.installation.as_ref().is_none_or(|id| object.annotation(INSTALLATION_ID) == Some(id))
    }

    /// A merge patch for the object's metadata. Argo CD marks no CRD.
    pub fn stamp(&self, app: &AppName, id: &ObjectId, destination: &str) -> Value {
        let mut metadata = json!({"annotations": {TRACKING_ID: null}});
        let method = self.method.unwrap_or(Method::Annotation);
        if id.kind != kinds::CRD && method != Method::Label {
            metadata["annotations"] = json!({TRACKING_ID: TrackingId::new(app, id, destination).to_string(), INSTALLATION_ID: self.installation});
        }
        if id.kind != kinds::CRD && method != Method::Annotation {
            metadata.put(&["labels", &self.label_key], label_value(app));
        }
        metadata
    }
}

fn label_value(app: &AppName) -> String {
    let cut: String = app.as_str().chars().take(LONGEST_LABEL).collect();
    cut.trim_end_matches(['-', '_', '.']).to_owned()
}

/// Where the controller that runs this Application is.
pub fn home(application: &Object) -> &str {
    Some(application.json().text("/status/controllerNamespace"))
        .filter(|home| !home.is_empty())
        .unwrap_or(&application.id().namespace)
}

/// Outside Argo CD's own namespace, an Application goes by both its namespace and its name.
pub fn app_name(application: &ObjectId, home: &str) -> AppName {
    if application.namespace == home {
        AppName::from_cluster(&application.name)
    } else {
        AppName::from_cluster(&format!("{}_{}", application.namespace, application.name))
    }
}

/// For when it is not known which namespace is Argo CD's own.
pub fn possible_app_names(application: &ObjectId) -> [AppName; 2] {
    [app_name(application, &application.namespace), app_name(application, "")]
}

/// The object that an entry of an Application's status names.
pub fn listed_id(entry: &Value) -> ObjectId {
    ObjectId::new(
        super::GroupKind::new(entry.text("/group"), entry.text("/kind")),
        entry.text("/namespace"),
        entry.text("/name"),
    )
}
