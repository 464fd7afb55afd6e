//! Keeps the credentials current: runs the plugin again when they expire, and after a 401.

use std::future::pending;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use kube::config::ExecConfig;
use kube::{Client, Config};
use tokio::sync::watch;

use super::dial::Dialer;
use super::pool::Pool;
use super::proxy::Proxy;
use super::{client, plugin};
use crate::cluster::{ApiErrorKind, ApiResult, ConnectionLimits};
use crate::model::JsonExt;

#[derive(Clone)]
enum State {
    /// No request has been made yet.
    Unasked,
    Valid(Identity),
    Renewing,
    /// Holds why the plugin gave nothing.
    Lacking(String),
}

/// One set of credentials, and the client that sends them.
#[derive(Clone)]
pub(super) struct Identity {
    pub client: Client,
    expires: Option<Timestamp>,
    /// The server has accepted it. One that is refused from the start will not be fixed by another.
    is_proven: Arc<AtomicBool>,
}

pub struct Credentials {
    config: Config,
    proxy: Option<Proxy>,
    plugin: Option<ExecConfig>,
    /// Made with the first credentials, and shared by all later ones.
    pool: OnceLock<Arc<Pool>>,
    state: watch::Sender<State>,
    /// The UI has the terminal, so the plugin gets it only through [`Self::log_in`].
    is_terminal_taken: AtomicBool,
}

impl Credentials {
    /// The first request obtains them.
    pub(super) fn deferred(mut config: Config, proxy: Option<Proxy>) -> Arc<Self> {
        let plugin = config.auth_info.exec.take();
        Arc::new(Self {
            config,
            proxy,
            plugin,
            pool: OnceLock::new(),
            state: watch::Sender::new(State::Unasked),
            is_terminal_taken: AtomicBool::new(false),
        })
    }

    pub(super) async fn obtain(&self) -> Result<(), String> {
        self.state.send_replace(State::Valid(self.fetch(plugin::has_terminal(), pending()).await?));
        Ok(())
    }

    /// Returns once there are credentials, or it is known that there are none. A person may be logging in meanwhile.
    pub async fn until_known(self: &Arc<Self>) -> ApiResult<()> {
        self.current(false).await.map(drop)
    }

    pub(super) fn limits(&self) -> ConnectionLimits {
        self.pool.get().map_or(ConnectionLimits::MULTIPLEXED, |pool| pool.limits())
    }

    pub fn keep_off_the_terminal(&self) {
        self.is_terminal_taken.store(true, SeqCst);
    }

    pub fn needs_login(&self) -> bool {
        self.plugin.is_some() && matches!(*self.state.borrow(), State::Lacking(_))
    }

    /// Runs the plugin on the terminal. It has ended by the time this returns, so it takes no later key.
    pub async fn log_in(&self, cancelled: impl Future<Output = ()>) -> Result<(), String> {
        self.state.send_replace(State::Valid(self.fetch(true, cancelled).await?));
        Ok(())
    }

    /// A write does not wait for a renewal: what admitted it may no longer hold by then.
    pub(super) async fn current(self: &Arc<Self>, is_a_write: bool) -> ApiResult<Identity> {
        let is_expired = |identity: &Identity| {
            identity.expires.is_some_and(|expires| expires <= Timestamp::now()) && identity.is_proven.load(SeqCst)
        };
        self.renew_if(is_expired);
        let mut states = self.state.subscribe();
        let state =
            states.wait_for(|state| is_a_write || !matches!(state, State::Renewing)).await.map(|state| state.clone());
        match state {
            Ok(State::Valid(identity)) => Ok(identity),
            Ok(State::Lacking(why)) if self.plugin.is_none() => Err(ApiErrorKind::Unauthorized.error(why)),
            Ok(State::Lacking(why)) if self.is_terminal_taken.load(SeqCst) => {
                Err(ApiErrorKind::LoginNeeded.error(format!("login needed: {why}")))
            }
            Ok(State::Lacking(why)) if self.pool.get().is_none() => {
                Err(ApiErrorKind::Unauthorized.error(format!("login needed: {why}")))
            }
            Ok(State::Lacking(why)) => {
                Err(ApiErrorKind::Unauthorized.error(format!("the credentials have expired, and {why}; log in again")))
            }
            Ok(State::Unasked | State::Renewing) | Err(_) => {
                Err(ApiErrorKind::LoginNeeded.error("the credentials are being renewed"))
            }
        }
    }

    pub(super) fn accepted(&self, identity: &Identity) {
        identity.is_proven.store(true, SeqCst);
    }

    /// True if the same request may succeed later, with other credentials.
    pub(super) fn refused(self: &Arc<Self>, identity: &Identity) -> bool {
        let is_it = |current: &Identity| Arc::ptr_eq(&current.is_proven, &identity.is_proven);
        match (&self.plugin, identity.is_proven.load(SeqCst)) {
            (None, _) => return false,
            (_, true) => self.renew_if(is_it),
            _ if self.is_terminal_taken.load(SeqCst) => {
                self.leave_if(is_it, State::Lacking("the server refuses what the plugin gave".into()));
            }
            _ => return false,
        }
        true
    }

    fn leave_if(&self, is_spent: impl Fn(&Identity) -> bool, next: State) -> bool {
        self.state.send_if_modified(|state| {
            let is_due =
                matches!(state, State::Unasked) || matches!(state, State::Valid(identity) if is_spent(identity));
            is_due.then(|| *state = next).is_some()
        })
    }

    /// On a task of its own, since the request that asks may be given up meanwhile.
    fn renew_if(self: &Arc<Self>, is_spent: impl Fn(&Identity) -> bool) {
        if self.leave_if(is_spent, State::Renewing) {
            let (credentials, may_ask) = (self.clone(), plugin::has_terminal() && !self.is_terminal_taken.load(SeqCst));
            tokio::spawn(async move {
                let fetched =
                    credentials.fetch(may_ask, pending()).await.inspect(|_| tracing::debug!("credentials renewed"));
                credentials.state.send_replace(fetched.map_or_else(State::Lacking, State::Valid));
            });
        }
    }

    async fn fetch(&self, may_ask: bool, cancelled: impl Future<Output = ()>) -> Result<Identity, String> {
        let (mut config, mut expires) = (self.config.clone(), None);
        if let Some(plugin) = &self.plugin {
            let status = plugin::run(plugin, may_ask, cancelled).await?;
            let field = |name: &str| status[name].as_str().filter(|value| !value.is_empty());
            config.auth_info.token = field("token").map(Into::into);
            if let Some((certificate, key)) = field("clientCertificateData").zip(field("clientKeyData")) {
                config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
                config.auth_info.client_key_data = Some(BASE64_STANDARD.encode(key).into());
            }
            expires = status.text("/expirationTimestamp").parse().ok();
        }
        // A new token can use the connections that are open. A new client certificate cannot.
        let has_certificate = config.auth_info.client_certificate_data.is_some();
        let pool = match self.pool.get() {
            Some(pool) if !has_certificate => pool.clone(),
            Some(pool) => {
                pool.replace_dialer(Dialer::new(&config, self.proxy.clone())?);
                pool.clone()
            }
            None => {
                let dialer = Dialer::new(&config, self.proxy.clone())?;
                self.pool.get_or_init(|| Pool::new(dialer)).clone()
            }
        };
        // An auth provider may run a program.
        let client = tokio::task::spawn_blocking(|| client::build(config, pool)).await;
        Ok(Identity { client: client.map_err(|error| error.to_string())??, expires, is_proven: Arc::default() })
    }
}
