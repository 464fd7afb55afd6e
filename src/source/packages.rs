//! Fetches charts and OCI artifacts into the cache.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use serde_json::Value;

use super::application::Part;
use super::checkout::{Checkout, Place};
use super::git::short_hash;
use super::program::{self, Failure};
use super::tools::Tools;
use super::{Input, repos};
use crate::model::version_range::VersionRange;
use crate::model::{Diagnostic, JsonExt, repo_url};

/// Argo CD's own limit.
const MAX_UNPACKED_BYTES: u64 = 1 << 30;
const CHART_LAYER: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const FILE_LAYERS: [&str; 2] =
    ["application/vnd.oci.image.layer.v1.tar+gzip", "application/vnd.oci.image.layer.v1.tar"];

/// The cache's folder for one chart or repository.
struct Home(PathBuf);

impl Home {
    fn of(url: &str, chart: &str) -> Result<Self, Diagnostic> {
        let key = format!("{}/{chart}", repo_url::with_port(url));
        Ok(Self(repos::cache()?.join("packages").join(short_hash(&key))))
    }

    fn place_of(&self, version: &str) -> PathBuf {
        self.0.join(short_hash(version))
    }

    fn draft(&self) -> Result<tempfile::TempDir, Failure> {
        Ok(fs::create_dir_all(&self.0).and_then(|()| tempfile::tempdir_in(&self.0))?)
    }

    /// Another process may have got there first, with the same files.
    fn keep(&self, folder: &Path, version: &str) {
        fs::rename(folder, self.place_of(version)).ok();
    }

    fn checkout(&self, name: &str, version: String) -> Result<Checkout, Failure> {
        let root = self.place_of(&version).canonicalize()?;
        Ok(Checkout {
            root,
            name: name.to_owned(),
            commit: version,
            description: None,
            place: Place::Cache,
            lacks: None,
        })
    }
}

/// A chart from a Helm or OCI repository. One exact version is fetched once, and a range every time.
pub fn chart(tools: &Tools, part: &Part) -> Result<Checkout, Diagnostic> {
    let (url, version) = (part.repo_url.trim_end_matches('/'), &part.target_revision);
    let (name, home) = (format!("{}/{}", repo_url::canonical(url), part.chart), Home::of(url, &part.chart)?);
    let fetch = || {
        if home.place_of(version).exists() {
            return home.checkout(&name, version.clone());
        }
        let mut arguments = vec![format!("--version={version}")];
        arguments.extend(part.helm.pass_credentials.then(|| "--pass-credentials".into()));
        if url.starts_with("http://") || url.starts_with("https://") {
            arguments.extend([format!("--repo={url}"), "--".into(), part.chart.clone()]);
        } else {
            // With `oci://`, Argo CD takes the URL for the chart itself. Helm's users write its folder.
            let is_whole = url.starts_with("oci://") && url.ends_with(&format!("/{}", part.chart));
            let whole = if is_whole { url.to_owned() } else { format!("{url}/{}", part.chart) };
            arguments.push(format!("oci://{}", whole.trim_start_matches("oci://")));
        }
        let draft = home.draft()?;
        let (folder, version) = helm_pull(tools, &arguments, draft.path())?;
        home.keep(&folder, &version);
        home.checkout(&name, version)
    };
    fetch().map_err(|why| {
        Diagnostic::new(format!("cannot fetch the chart {name} {version}: {why}")).fix("check that helm can pull it")
    })
}

/// Gives the chart's folder and version.
fn helm_pull(tools: &Tools, arguments: &[String], into: &Path) -> Result<(PathBuf, String), Failure> {
    over_http_if_local(|switch| {
        program::run(tools.helm().args(["pull", "--untar", "--untardir"]).arg(into).args(switch).args(arguments))
    })?;
    let folder = only_chart(into)?;
    let description = super::values(&Input::Path(folder.join("Chart.yaml")));
    let description = description.map_err(|error| Failure::Failed(error.to_string()))?;
    Ok((folder, description.first().map_or("", |description| description.text("/version")).to_owned()))
}

fn only_chart(folder: &Path) -> Result<PathBuf, Failure> {
    let mut folders = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    folders.find(|folder| folder.join("Chart.yaml").exists()).ok_or(Failure::Failed("it holds no Chart.yaml".into()))
}

/// A registry on this machine may have no TLS, as Docker also assumes.
fn over_http_if_local(run: impl Fn(Option<&str>) -> Result<Vec<u8>, Failure>) -> Result<Vec<u8>, Failure> {
    let is_local =
        |why: &str| ["127.0.0.1:", "localhost:", "[::1]:"].iter().any(|host| why.contains(&format!("https://{host}")));
    match run(None) {
        Err(Failure::Failed(why)) if why.contains("HTTP response to HTTPS client") && is_local(&why) => {
            run(Some("--plain-http"))
        }
        answer => answer,
    }
}

/// The files of an `oci://` source. A tag may move, so its digest is asked for each time.
pub fn artifact(tools: &Tools, part: &Part) -> Result<Checkout, Diagnostic> {
    let (url, revision) = (part.repo_url.trim_end_matches('/'), &part.target_revision);
    let (name, home) = (repo_url::canonical(url), Home::of(url, "")?);
    let fetched = match with_oras(&home, url.trim_start_matches("oci://"), revision) {
        Err(Failure::Missing(_)) => chart_without_oras(tools, &home, url, revision),
        fetched => fetched,
    };
    fetched.and_then(|digest| home.checkout(&name, digest)).map_err(|why| {
        Diagnostic::new(format!("cannot fetch {revision} of {name}: {why}"))
            .fix("check that oras is installed and can pull it; for a chart, helm is enough")
    })
}

fn chart_without_oras(tools: &Tools, home: &Home, url: &str, revision: &str) -> Result<String, Failure> {
    let draft = home.draft()?;
    let arguments = if revision.starts_with("sha256:") {
        vec![format!("{url}@{revision}")]
    } else {
        vec![format!("--version={revision}"), url.to_owned()]
    };
    let (folder, version) = helm_pull(tools, &arguments, draft.path())?;
    home.keep(&folder, &version);
    Ok(version)
}

/// Gives the digest, under which the files now are in the cache.
fn with_oras(home: &Home, repository: &str, revision: &str) -> Result<String, Failure> {
    let oras = |verb: &[&str], target: &str| {
        let output = over_http_if_local(|switch| {
            program::run(Command::new("oras").args(verb).args(switch).args(["--", target]))
        })?;
        Ok::<_, Failure>(String::from_utf8_lossy(&output).trim().to_owned())
    };
    let tag = match VersionRange::of_revision(revision) {
        Some(range) => {
            // A tag cannot hold the plus sign of a version.
            let tags = oras(&["repo", "tags"], repository)?.replace('_', "+");
            range.highest(tags.lines()).ok_or(Failure::Failed("no tag is in that range".into()))?.to_owned()
        }
        None => revision.to_owned(),
    };
    let separator = if tag.contains(':') { '@' } else { ':' };
    let digest = oras(&["resolve"], &format!("{repository}{separator}{}", tag.replace('+', "_")))?;
    if home.place_of(&digest).exists() {
        return Ok(digest);
    }
    let manifest: Value = serde_json::from_str(&oras(&["manifest", "fetch"], &format!("{repository}@{digest}"))?)
        .map_err(|_| Failure::Failed("its manifest is not JSON".into()))?;
    let is_content =
        |layer: &&Value| layer["mediaType"] == CHART_LAYER || FILE_LAYERS.contains(&layer.text("/mediaType"));
    let [layer] = manifest.list("/layers").iter().filter(is_content).collect::<Vec<_>>()[..] else {
        return Err(Failure::Failed("it must have exactly one layer that is a tar archive or a chart".into()));
    };
    let draft = home.draft()?;
    let (archive, folder) = (draft.path().join("layer"), draft.path().join("files"));
    let blob = format!("{repository}@{}", layer.text("/digest"));
    oras(&["blob", "fetch", "--output", &archive.to_string_lossy()], &blob)?;
    let file = fs::File::open(&archive)?;
    let bytes: Box<dyn io::Read> = if layer.text("/mediaType").ends_with("+gzip") {
        Box::new(flate2::read::GzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let mut bounded = tar::Archive::new(io::Read::take(bytes, MAX_UNPACKED_BYTES));
    let unpacked = bounded.unpack(&folder);
    if bounded.into_inner().limit() == 0 {
        return Err(Failure::Failed("it unpacks to more than the limit of 1 GiB".into()));
    }
    unpacked?;
    home.keep(&if layer["mediaType"] == CHART_LAYER { only_chart(&folder)? } else { folder }, &digest);
    Ok(digest)
}
