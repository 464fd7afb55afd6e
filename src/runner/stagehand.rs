//! Sets a stage on the simulator, for the demo and the lessons. Call these on a paused clock: minutes pass in them.

use std::time::Duration;

use serde_json::Value;

use super::{ApprovedPlan, Session};
use crate::cluster::{ApiResult, ClusterHandle, Mode, Write};
use crate::engine::Command;
use crate::model::options::Propagation;
use crate::model::{AppName, Object};

/// Releases these apps, and lets that much time pass. A refusal shows on the board.
pub async fn play(session: &mut Session, is_run: impl Fn(&AppName) -> bool, duration: Duration) {
    session.until_planned().await;
    let plans = session
        .defined_apps()
        .into_iter()
        .filter(is_run)
        .filter_map(|app| Some(session.engine.operation(&app)?.plan.clone()));
    let plans = plans.map(|reviewed| ApprovedPlan { reviewed, commands: vec![Command::Run] }).collect();
    session.release(plans, false).ok();
    let turns = async {
        loop {
            session.turn().await;
        }
    };
    tokio::time::timeout(duration, turns).await.ok();
}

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
