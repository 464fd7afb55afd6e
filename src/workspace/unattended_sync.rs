//! Runs apps on the simulator with nobody at the keys, to prepare the demo and the lessons.

use std::time::Duration;

use tokio::time::timeout;

use super::state::Workspace;
use crate::drivers::direct::ApprovedPlan;
use crate::engine::Command;
use crate::model::app::AppName;

/// Starts these apps, and lets that much time pass. Call it on a paused clock. A refusal shows on the board.
pub async fn play(workspace: &mut Workspace, is_run: impl Fn(&AppName) -> bool, duration: Duration) {
    workspace.until_planned().await;
    let direct = workspace.direct_mut();
    let plans =
        direct.defined_apps().into_iter().filter(is_run).filter_map(|app| Some(direct.operation(&app)?.plan.clone()));
    let plans = plans.map(|reviewed| ApprovedPlan { reviewed, commands: vec![Command::Run] }).collect();
    direct.start(plans, false).ok();
    timeout(duration, workspace.until(|_| false)).await.ok();
}
