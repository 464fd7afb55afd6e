//! Borrows one app's state and its operation together, for its view and its actions.

use super::app_state::AppState;
use super::driver::DirectDriver;
use crate::cluster::ApiErrorKind;
use crate::engine::{ItemState, Operation};
use crate::model::app::AppName;

pub struct DirectApp<'a> {
    pub driver: &'a DirectDriver,
    pub name: &'a AppName,
    pub state: &'a AppState,
    pub operation: Option<&'a Operation>,
}

impl<'a> DirectApp<'a> {
    pub fn new(driver: &'a DirectDriver, name: &AppName) -> Option<Self> {
        let (name, state) = driver.apps.get_key_value(name)?;
        Some(Self { driver, name, state, operation: driver.engine.operation(name) })
    }

    /// One that this process has begun. Its journal is ahead of the record, and outlives it when the app is deleted.
    pub(super) fn own_operation(&self) -> Option<&'a Operation> {
        self.operation.filter(|operation| operation.is_under_way() || operation.has_ended())
    }

    /// The message of a webhook that is down, while a write waits for it.
    pub(super) fn webhook_failure(&self) -> Option<&str> {
        let mut items = self.operation?.steps.iter().flat_map(|step| &step.items);
        items
            .find(|item| matches!(item.state, ItemState::Retrying { cause: ApiErrorKind::WebhookDown, .. }))
            .map(|item| &*item.reason)
    }
}
