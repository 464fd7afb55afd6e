//! A result that a page or a dialog waits for.

use tokio::task::JoinSet;

pub struct Fetch<T> {
    result: Option<T>,
    task: JoinSet<T>,
}

impl<T> Default for Fetch<T> {
    fn default() -> Self {
        Self { result: None, task: JoinSet::new() }
    }
}

impl<T: Send + 'static> Fetch<T> {
    /// What was asked for before is dropped.
    pub fn start(&mut self, work: impl Future<Output = T> + Send + 'static) {
        *self = Self::default();
        self.task.spawn(work);
    }

    pub fn result(&self) -> Option<&T> {
        self.result.as_ref()
    }

    /// Returns when the result arrives. Nothing is lost if the future is dropped.
    pub async fn turn(&mut self) {
        match self.task.join_next().await {
            Some(result) => self.result = result.ok(),
            None => std::future::pending().await,
        }
    }
}
