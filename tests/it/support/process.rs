//! Runs the binary without a terminal.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use serde_json::Value;

use super::{assert_has, until};

pub const BINARY: &str = env!("CARGO_BIN_EXE_wavedeck");

pub struct Running {
    child: Child,
    streams: [Arc<Mutex<String>>; 2],
    readers: Vec<JoinHandle<()>>,
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

/// The environment is empty but for PATH, so no kubeconfig of the user's can be found.
pub fn start(folder: &Path, arguments: &[String], input: &[u8]) -> Running {
    let mut command = Command::new(BINARY);
    command.args(arguments).current_dir(folder).env_clear().env("HOME", folder).env("USER", "tester");
    command.env("PATH", super::screen::search_path(folder)).env("WAVEDECK_LOG", folder.join("wavedeck.log"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let streams: [Arc<Mutex<String>>; 2] = Default::default();
    let pipes: [Box<dyn Read + Send>; 2] =
        [Box::new(child.stdout.take().unwrap()), Box::new(child.stderr.take().unwrap())];
    let collect = |(pipe, text): (Box<dyn Read + Send>, Arc<Mutex<String>>)| {
        std::thread::spawn(move || {
            BufReader::new(pipe).lines().for_each(|line| *text.lock().unwrap() += &(line.unwrap() + "\n"))
        })
    };
    let readers = pipes.into_iter().zip(streams.clone()).map(collect).collect();
    // The binary may exit without reading it.
    child.stdin.take().unwrap().write_all(input).ok();
    Running { child, streams, readers }
}

impl Running {
    pub fn output(&self) -> String {
        self.streams.iter().map(|stream| stream.lock().unwrap().clone()).collect()
    }

    #[track_caller]
    pub fn says(&self, text: &str) {
        let found = || {
            let has_exited = self.has_exited();
            let found = self.output().contains(text);
            assert!(found || !has_exited, "it exited without saying {text:?}:\n{}", self.output());
            found.then_some(())
        };
        until(found, || format!("{text:?} in:\n{}", self.output()));
    }

    pub fn has_exited(&self) -> bool {
        self.readers.iter().all(JoinHandle::is_finished)
    }

    pub fn signal(&self, name: &str) {
        signal(self.child.id(), name);
    }

    #[track_caller]
    pub fn finish(mut self) -> Finished {
        until(|| self.has_exited().then_some(()), || format!("an exit after:\n{}", self.output()));
        let code = self.child.wait().unwrap().code();
        let [out, err] = self.streams.clone().map(|stream| stream.lock().unwrap().clone());
        Finished { code, out, err }
    }
}

pub fn on_path(program: &str) -> std::path::PathBuf {
    let folders = std::env::var_os("PATH").unwrap();
    std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.exists()).unwrap()
}

pub fn signal(process: u32, name: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", "kill -s \"$0\" \"$1\"", name, &process.to_string()])
            .status()
            .unwrap()
            .success()
    );
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        assert_has(&self.all(), parts);
        self
    }

    pub fn all(&self) -> String {
        format!("{}{}", self.out, self.err)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }

    pub fn events(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
