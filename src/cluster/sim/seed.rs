//! Writes to the simulator as someone else would, to prepare the demo and the lessons.

use serde_json::Value;

use crate::cluster::{ApiResult, ClusterHandle, Mode, Write};
use crate::model::Object;
use crate::model::options::Propagation;

/// To the object that `about` names, past the gate, as someone else would.
#[expect(clippy::disallowed_methods, reason = "it plays someone else, on the simulator only")]
pub async fn write(api: &ClusterHandle, about: &Value, write: Write) -> ApiResult<Object> {
    let id = Object::new(about.clone()).id().clone();
    api.cluster().write(&api.collection(&id.scope(), None).await?, &id.name, &write, Mode::Commit).await
}

pub async fn apply(api: &ClusterHandle, object: &Value) -> ApiResult<Object> {
    write(api, object, Write::Apply(object.clone())).await
}

pub async fn delete(api: &ClusterHandle, object: &Object) -> ApiResult<Object> {
    write(
        api,
        object.json(),
        Write::Delete {
            uid: object.uid().clone(),
            version: object.version().into(),
            propagation: Propagation::Background,
        },
    )
    .await
}
