//! Runs a program in a network namespace of its own, from which it reaches only chosen loopback ports.
//!
//! Argo CD's application controller serves its metrics on every interface, and no flag turns that off.
//! Unix sockets are not bound to a network namespace, so each port is carried over one.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use color_eyre::eyre::{Result, eyre};
use socket2::{Domain, Socket, Type};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::process::Command;

/// The first argument with which this program runs itself inside the namespace.
pub const INSIDE: &str = "--inside-network-namespace";

#[derive(Clone)]
pub struct Isolation {
    launcher: PathBuf,
    folder: PathBuf,
    ports: Arc<Mutex<BTreeSet<u16>>>,
}

impl Isolation {
    /// None where a user cannot make a network namespace.
    pub async fn offer(folder: &Path, ports: &[u16]) -> Result<Option<Self>> {
        let isolation = Self { launcher: std::env::current_exe()?, folder: folder.into(), ports: Arc::default() };
        ports.iter().try_for_each(|&port| isolation.allow(port))?;
        let works = isolation.command("true").output().await.is_ok_and(|output| output.status.success());
        Ok(works.then_some(isolation))
    }

    fn ports(&self) -> MutexGuard<'_, BTreeSet<u16>> {
        self.ports.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For the programs that start from now on.
    pub fn allow(&self, port: u16) -> Result<()> {
        if !self.ports().insert(port) {
            return Ok(());
        }
        let listener = UnixListener::bind(self.folder.join(socket_name(port)))?;
        tokio::spawn(async move {
            while let Ok((mut inner, _)) = listener.accept().await {
                tokio::spawn(async move {
                    let mut outer = TcpStream::connect(("127.0.0.1", port)).await?;
                    outer.set_nodelay(true)?;
                    copy_bidirectional(&mut inner, &mut outer).await
                });
            }
        });
        Ok(())
    }

    /// It must run in the folder that [`Self::offer`] was given.
    pub fn command(&self, program: &str) -> Command {
        let ports = self.ports().iter().map(u16::to_string).collect::<Vec<_>>().join(",");
        let mut command = Command::new("unshare");
        command.args(["--user", "--map-root-user", "--net"]).arg(&self.launcher).args([INSIDE, &ports, program]);
        command
    }
}

fn socket_name(port: u16) -> String {
    format!("port-{port}.sock")
}

pub async fn run_inside(arguments: &[String]) -> Result<ExitCode> {
    let [ports, program, arguments @ ..] = arguments else { return Err(eyre!("usage: {INSIDE} PORTS COMMAND...")) };
    bring_up_loopback()?;
    for port in ports.split(',') {
        let port: u16 = port.parse()?;
        let listener = TcpListener::bind(("127.0.0.1", port)).await?;
        // A namespace whose loopback is down still lets a socket bind.
        TcpStream::connect(("127.0.0.1", port)).await?;
        listener.accept().await?;
        tokio::spawn(async move {
            while let Ok((mut inner, _)) = listener.accept().await {
                tokio::spawn(async move {
                    inner.set_nodelay(true)?;
                    copy_bidirectional(&mut inner, &mut UnixStream::connect(socket_name(port)).await?).await
                });
            }
        });
    }
    let status = Command::new(program).args(arguments).status().await?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What `ip link set lo up` sends to the kernel. Not every machine has `ip`.
fn bring_up_loopback() -> Result<()> {
    const AF_NETLINK: i32 = 16;
    const RTM_NEWLINK: u16 = 16;
    const NLM_F_REQUEST: u16 = 1;
    const LOOPBACK_INDEX: u32 = 1;
    const IFF_UP: u32 = 1;
    let header = [&32u32.to_ne_bytes()[..], &RTM_NEWLINK.to_ne_bytes(), &NLM_F_REQUEST.to_ne_bytes(), &[0; 8]].concat();
    let link = [0, LOOPBACK_INDEX, IFF_UP, IFF_UP].map(u32::to_ne_bytes).concat();
    Ok(Socket::new(Domain::from(AF_NETLINK), Type::DGRAM, None)?.write_all(&[header, link].concat())?)
}
