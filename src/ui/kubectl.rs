//! `describe` and a shell, through the user's own kubectl.

use super::context::UiContext;
use super::log_choice::{Candidate, LogChoice};
use super::pager::Page;
use crate::cluster::Lookup;
use crate::cluster::kube::Kubectl;
use crate::model::text::capitalized;
use crate::model::{Access, ObjectId, kinds};
use crate::workspace::logs::ContainerId;

/// A shell that has yet to be agreed to, or to be opened.
pub struct Shell {
    pub container: ContainerId,
    pub context: String,
    access: Access,
}

fn kubectl_for(ui: &UiContext, access: &Access) -> Result<Kubectl, String> {
    let home = ui.location.login.as_ref().ok_or("kubectl cannot reach the simulated cluster")?;
    let login = match access {
        Access::Home => home.clone(),
        Access::Context(context) => home.for_context(context),
        Access::ArgoCdApi(_) => {
            return Err("kubectl has no context for its cluster; map one under clusters in the config".into());
        }
    };
    let connected = ui.workspace.at(access).and_then(|cluster| cluster.settings().destinations.here.as_ref());
    Kubectl::new(&login, &connected.ok_or("its cluster is no longer connected")?.1)
}

fn access(ui: &UiContext) -> Result<Access, String> {
    Ok(ui.cluster().ok_or("its cluster cannot be seen")?.access().clone())
}

pub fn describe(ui: &mut UiContext, id: ObjectId) {
    let prepared = match ui.lookup(&id) {
        _ if id.kind == kinds::SECRET => Err("a Secret is not described, since kubectl may print its token".to_owned()),
        Lookup::Absent => Err(format!("{} is not in the cluster", id.short())),
        Lookup::Unknown(why) => Err(format!("cannot see {}: {why}", id.short())),
        Lookup::Present(_) => access(ui).and_then(|access| kubectl_for(ui, &access)),
    };
    let version = ui.cluster().and_then(|cluster| cluster.catalog().get(&id.kind)?.versions.first().cloned());
    match prepared {
        Ok(kubectl) => {
            ui.toggle_page(Page::Describe(id.clone()));
            ui.description.start(async move { kubectl.describe(&id, &version.unwrap_or_default()).await });
        }
        Err(why) => refuse(ui, &why),
    }
}

fn refuse(ui: &mut UiContext, why: &str) {
    let why = if why.starts_with("kubectl") { why.to_owned() } else { capitalized(why) };
    ui.say(format!("{}.", why.trim_end_matches('.')));
}

/// For the container whose log is open, else the one whose log would be.
pub fn offer_shell(ui: &mut UiContext, owner: &ObjectId) {
    match find_shell(ui, owner) {
        Ok(shell) => ui.offered_shell = Some(shell),
        Err(why) => refuse(ui, &why),
    }
}

fn find_shell(ui: &UiContext, owner: &ObjectId) -> Result<Shell, String> {
    let cluster = ui.cluster().ok_or("its cluster cannot be seen")?;
    check_may_write(ui, cluster.access())?;
    kubectl_for(ui, cluster.access())?;
    let mut choice = LogChoice::default();
    choice.refresh(ui.facts(), cluster.logs(), owner);
    let is_running = |candidate: &&Candidate| candidate.is_running;
    let found = match ui.pager.as_ref().and_then(|pager| pager.log.current()) {
        Some(shown) => Some(shown).filter(is_running).ok_or(format!("the container {} is not running", shown.id.name)),
        None => {
            let running = choice.current().filter(is_running).or(choice.candidates.iter().find(is_running));
            running.ok_or(format!("no running container of {} can be seen", owner.short()))
        }
    };
    Ok(Shell {
        container: found?.id.clone(),
        context: cluster.settings().cluster.0.clone(),
        access: cluster.access().clone(),
    })
}

/// A shell can change anything that the container can.
fn check_may_write(ui: &UiContext, access: &Access) -> Result<(), String> {
    let cluster = ui.workspace.at(access).ok_or("its cluster is no longer connected")?;
    cluster.why_no_writes().map_or(Ok(()), |why| Err(format!("no shell is opened. {why}")))
}

impl Shell {
    pub fn kubectl(&self, ui: &UiContext) -> Result<Kubectl, String> {
        check_may_write(ui, &self.access)?;
        kubectl_for(ui, &self.access)
    }
}
