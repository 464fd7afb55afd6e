//! Custom health checks in Argo CD's dialect of Lua.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use mlua::{HookTriggers, Lua, LuaOptions, LuaSerdeExt, StdLib, Table, VmState};
use serde_json::Value;

use super::{Health, Status};
use crate::model::{GroupKind, Object, secret, text};

const TIME_LIMIT: Duration = Duration::from_secs(1);
const MEMORY_LIMIT: usize = 64 << 20;
/// Takes away what reaches outside, adds the names of Lua 5.1, and makes the limits uncatchable.
const PRELUDE: &str = include_str!("prelude.lua");

#[derive(Clone, Debug)]
pub struct Script {
    /// `group/Kind`, or `Kind` for the core group. May hold wildcards.
    pub pattern: String,
    /// Where it came from.
    pub label: String,
    pub code: Arc<str>,
}

/// In order of precedence.
#[derive(Clone, Debug, Default)]
pub struct Scripts(pub Vec<Script>);

impl Scripts {
    /// The scripts in Argo CD's own ConfigMap.
    pub fn from_argocd_cm(config_map: &Value) -> Self {
        let script = |pattern: String, code: &str| Script { pattern, label: "argocd-cm".into(), code: code.into() };
        let split = config_map["data"].as_object().into_iter().flatten().filter_map(|(key, code)| {
            let target = key.strip_prefix("resource.customizations.health.")?;
            Some(script(if target == "all" { "*/*".into() } else { target.replacen('_', "/", 1) }, code.as_str()?))
        });
        let older: Value = config_map["data"]["resource.customizations"]
            .as_str()
            .and_then(|text| serde_yaml::from_str(text).ok())
            .unwrap_or_default();
        let older = older
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(pattern, entry)| Some(script(pattern.clone(), entry["health.lua"].as_str()?)));
        Self(split.chain(older).collect())
    }

    /// An exact match comes before any wildcard.
    pub fn find(&self, kind: &GroupKind) -> Option<&Script> {
        let key = if kind.group.is_empty() { kind.kind.to_string() } else { format!("{}/{}", kind.group, kind.kind) };
        self.0
            .iter()
            .find(|script| script.pattern == key)
            .or_else(|| self.0.iter().find(|script| text::glob_matches(&script.pattern, &key)))
    }
}

impl Script {
    /// Blocks for up to the time limit. A script that loops or errs gives Unknown, with the reason.
    pub fn run(&self, object: &Object) -> Health {
        let (code, object, (sender, receiver)) = (self.code.clone(), object.clone(), mpsc::channel());
        // A hook cannot interrupt a pattern match, so the script gets a thread that can be left behind.
        let spawned = std::thread::Builder::new()
            .stack_size(16 << 20)
            .spawn(move || sender.send(evaluate(&code, &object).map_err(|error| reason(&error, &object))).ok());
        let outcome = spawned
            .map_err(|error| error.to_string())
            .and_then(|_| receiver.recv_timeout(TIME_LIMIT * 2).unwrap_or_else(|_| Err(out_of_time())));
        outcome.unwrap_or_else(|why| {
            Status::Unknown.because(format!("the health script from {} failed: {why}", self.label))
        })
    }
}

fn out_of_time() -> String {
    format!("it ran for over {}", text::span(TIME_LIMIT))
}

fn reason(error: &mlua::Error, object: &Object) -> String {
    match error {
        mlua::Error::CallbackError { cause, .. } => reason(cause, object),
        _ if error.to_string().contains("not enough memory") => {
            format!("it took over {} MiB of memory", MEMORY_LIMIT >> 20)
        }
        // The script may have changed a value before the error quoted it, so only the line is safe to show.
        mlua::Error::RuntimeError(message) if secret::is_secret(object.json()) && *message != out_of_time() => {
            let line = message.strip_prefix("health.lua:").and_then(|rest| rest.split(':').next()?.parse::<u32>().ok());
            let place = line.map_or("health.lua".into(), |line| format!("health.lua:{line}"));
            format!("{place}: the reason is hidden, since it may quote the Secret")
        }
        mlua::Error::RuntimeError(message) | mlua::Error::SyntaxError { message, .. } => {
            message.lines().next().unwrap_or_default().chars().take(300).collect()
        }
        other => other.to_string(),
    }
}

fn evaluate(code: &str, object: &Object) -> mlua::Result<Health> {
    let lua = Lua::new_with(StdLib::TABLE | StdLib::STRING | StdLib::MATH | StdLib::OS, LuaOptions::default())?;
    let options = mlua::serde::SerializeOptions::new()
        .serialize_none_to_null(false)
        .serialize_unit_to_null(false)
        .set_array_metatable(false);
    lua.globals().set("obj", lua.to_value_with(object.json(), options)?)?;
    let (began, is_overdue) = (Instant::now(), Arc::new(AtomicBool::new(false)));
    let flag = is_overdue.clone();
    lua.load(PRELUDE).call::<()>(lua.create_function(move |_, ()| Ok(flag.load(SeqCst)))?)?;
    lua.set_memory_limit(lua.used_memory() + MEMORY_LIMIT)?;
    lua.set_global_hook(HookTriggers::new().every_nth_instruction(10_000), move |_, _| {
        is_overdue.store(began.elapsed() > TIME_LIMIT, SeqCst);
        if is_overdue.load(SeqCst) { Err(mlua::Error::runtime(out_of_time())) } else { Ok(VmState::Continue) }
    })?;

    let result: mlua::Value = lua.load(code).set_name("=health.lua").set_mode(mlua::chunk::ChunkMode::Text).call(())?;
    let field = |table: &Table, key: &str| table.raw_get::<Option<String>>(key).map(Option::unwrap_or_default);
    let (status, message) = match &result {
        mlua::Value::Table(table) => (field(table, "status")?, field(table, "message")?),
        other => return Err(mlua::Error::runtime(format!("it returned {}, and not a table", other.type_name()))),
    };
    let known = serde_json::from_value::<Status>(status.as_str().into());
    let status = known.map_err(|_| {
        mlua::Error::runtime(format!("it returned the status {status:.40?}, which is not one of Argo CD's"))
    })?;
    // A script may quote any field.
    Ok(status.because(secret::scrub(&message, object.json()).chars().take(1000).collect::<String>()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn run(code: &str) -> String {
        let object = Object::new(json!({"status": {"phase": "Up", "none": null, "items": [1, 2]}}));
        Script { pattern: String::new(), label: "test".into(), code: code.into() }.run(&object).sentence()
    }

    #[test]
    fn both_halves_of_argo_cd_s_dialect_work() {
        let code = r#"local hs = {status = "Healthy"}
            for _, n in ipairs(obj.status.items) do if n == 1 then goto continue end hs.n = n ::continue:: end
            assert(obj.status.none == nil and os.time() > 0 and require("os").date("!%Y") and math.mod(5, 2) == 1)
            hs.message = string.format("%s %d %d %d", obj.status.phase, table.getn(obj.status.items), hs.n, (unpack({7})))
            return hs"#;
        assert_eq!(run(code), "Healthy: Up 2 2 7");
    }

    #[test]
    fn a_script_that_misbehaves_gives_unknown_with_the_reason() {
        let cases = [
            ("while true do pcall(function() while true do end end) end", "ran for over 1s"),
            ("while true do xpcall(function() while true do end end, function() return 1 end) end", "ran for over 1s"),
            ("pcall(string.rep, 'x', 1e9) return {status = 'Healthy'}", "MiB of memory"),
            ("local function f() return 1 + f() end f()", "failed"),
            ("return obj.spec.size", "health.lua:1: attempt to index"),
            ("return {", "health.lua:1"),
            ("return {status = 'Fine'}", "not one of Argo CD's"),
            ("return 5", "not a table"),
            ("io.open('x')", "'io'"),
            ("os.getenv('HOME')", "'getenv'"),
            ("dofile('x')", "'dofile'"),
            ("require('io')", "io is not available"),
        ];
        for (code, reason) in cases {
            let health = run(code);
            assert!(
                health.starts_with("Unknown: the health script from test failed") && health.contains(reason),
                "{code}: {health}"
            );
        }
    }

    #[test]
    fn exact_keys_come_before_wildcards() {
        let older = "'*.example.io/*': {health.lua: wild}\na.example.io/Db: {health.lua: old}";
        let data = json!({"resource.customizations": older, "resource.customizations.health.a.example.io_Db": "new", "resource.customizations.health.Pod": "core"});
        let scripts = Scripts::from_argocd_cm(&json!({"data": data}));
        let code = |(group, kind)| scripts.find(&GroupKind::new(group, kind)).map_or("", |script| &script.code);
        assert_eq!(
            [("a.example.io", "Db"), ("b.example.io", "Db"), ("", "Pod"), ("apps", "Deployment")].map(code),
            ["new", "wild", "core", ""]
        );
    }
}
