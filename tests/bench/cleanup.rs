//! Removes what a part has left, whether or not it got to its end.

use color_eyre::eyre::Result;
use serde_json::json;

use crate::rig::{Rig, until};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

pub fn empty_the_cluster(rig: &Rig) -> Result<()> {
    rig.run("kubectl delete flowschema,prioritylevelconfiguration,clusterrolebinding bench --ignore-not-found")?;
    // The kinds go first, as each namespace that is deleted is searched for every kind.
    // Deleting the whole collection at once would leave their objects in etcd.
    rig.call_all("DELETE", rig.names(CRDS)?.iter().map(|name| (format!("{CRDS}/{name}"), json!({}))))?;
    until("the CRDs to go", || Ok(rig.names(CRDS)?.is_empty()))?;
    let namespaces = || -> Result<Vec<String>> {
        let mut names = rig.names("/api/v1/namespaces")?;
        names.retain(|name| name != "default" && !name.starts_with("kube-"));
        Ok(names)
    };
    rig.call_all("DELETE", namespaces()?.iter().map(|name| (format!("/api/v1/namespaces/{name}"), json!({}))))?;
    until("the namespaces to go", || Ok(namespaces()?.is_empty()))?;
    std::fs::remove_dir_all(&rig.scratch)?;
    Ok(std::fs::create_dir(&rig.scratch)?)
}
