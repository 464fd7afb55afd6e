//! What the unit tests share. The manifests are those of the tests in `tests/it`.

#[allow(dead_code, reason = "each test binary uses its own part")]
#[path = "../tests/it/support/objects.rs"]
pub mod objects;

use std::ops::Range;

use proptest::sample::select;
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::cluster::{ApiResult, ClusterHandle, Mode, Write};
use crate::model::app_definitions::Platform;
use crate::model::id::split_api_version;
use crate::model::{App, JsonExt, Object};
use crate::source::{Input, Source};

/// An app named `shop`, bound for `default`.
pub fn source(text: &str) -> Source {
    Source {
        name: "shop".parse().ok(),
        inputs: vec![Input::text("app.yaml", text)],
        namespace: "default".into(),
        ..Source::default()
    }
}

pub fn only_app(platform: Platform) -> App {
    platform.members.into_values().next().unwrap().content.unwrap()
}

/// Writes to the object that `about` names, past the gate, as someone else would.
#[expect(clippy::disallowed_methods, reason = "it plays someone else")]
pub async fn write(api: &ClusterHandle, about: &Value, write: Write, mode: Mode) -> ApiResult<Object> {
    let id = Object::new(about.clone()).id().clone();
    let collection = api.collection(&id.scope(), Some(split_api_version(about.text("/apiVersion")).1)).await?;
    api.cluster().write(&collection, &id.name, &write, mode).await
}

/// From `WAVEDECK_SEEDS`, which is a count such as `10000` or a range such as `17..18`.
pub fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("WAVEDECK_SEEDS").ok().filter(|text| !text.is_empty())?;
    let (start, end) = text.split_once("..").unwrap_or(("0", &text));
    let seeds = start.parse().ok().zip(end.parse().ok()).map(|(start, end)| start..end);
    Some(seeds.filter(|seeds| !seeds.is_empty()).expect("WAVEDECK_SEEDS must be a count or a range such as 17..18"))
}

/// The same cases on every run, unless `WAVEDECK_SEEDS` asks for more or `PROPTEST_RNG_SEED` for others.
pub fn seeded(usual_cases: u32) -> Config {
    let cases = chosen_seeds().map_or(usual_cases, |seeds| (seeds.end - seeds.start).try_into().unwrap());
    let usual = Config::default();
    let rng_seed = if usual.rng_seed == RngSeed::Random { RngSeed::Fixed(2026) } else { usual.rng_seed };
    Config { cases, rng_seed, failure_persistence: None, max_shrink_iters: 200, ..usual }
}

pub fn on_virtual_time<T>(test: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(test)
}

/// The value with a few of its fields removed, or replaced by something that nobody expects there.
pub fn mangled(value: Value) -> impl Strategy<Value = Value> {
    fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
        let fields = value.as_object().into_iter().flatten().map(|(key, inner)| (key.replace('/', "~1"), inner));
        let items = value.list("").iter().enumerate().map(|(index, inner)| (index.to_string(), inner));
        fields.chain(items).for_each(|(step, inner)| pointers(inner, format!("{at}/{step}"), found));
        found.extend((!at.is_empty()).then_some(at));
    }
    let mut places = Vec::new();
    pointers(&value, String::new(), &mut places);
    let texts = [
        "",
        "é\u{1b}[2J界",
        "-1",
        "9223372036854775807",
        "9999-12-30T22:00:00Z",
        "-009999-01-02T02:00:00Z",
        "99999999h",
        "a/b:c",
    ]
    .map(Value::from);
    let oddities = [
        json!(null),
        json!(true),
        json!(-1),
        json!(i64::MAX),
        json!(i64::MIN),
        json!(1.5),
        json!([]),
        json!([null, 1, "x"]),
        json!({}),
    ];
    let edit = (select(places), select([&texts[..], &oddities].concat()));
    proptest::collection::vec(edit, 1..5).prop_map(move |edits| {
        let mut value = value.clone();
        edits.into_iter().for_each(|(place, oddity)| {
            value.pointer_mut(&place).into_iter().for_each(|field| *field = oddity.clone())
        });
        value
    })
}
