//! A real node: containerd, the kubelet and the scheduler. It runs inside `tests/node-namespaces`.

use std::fs;
use std::path::Path;
use std::time::Duration;

use color_eyre::eyre::{Context, Result, bail, ensure};
use serde_json::json;
use tokio::process::{Child, Command};

use super::processes;

/// The only image that the node has, and also that of each pod's sandbox.
const IMAGE: &str = "images.test/busybox";

pub fn address() -> Option<String> {
    std::env::var("WAVEDECK_TEST_NODE").ok()
}

async fn shell(folder: &Path, script: &str) -> Result<String> {
    let output = Command::new("sh").args(["-ec", script]).current_dir(folder).output().await?;
    ensure!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

/// Writes `image.tar`, as `docker save` would.
async fn build_image(folder: &Path) -> Result<()> {
    let layer = "mkdir -p image/root/bin image/root/tmp; cd image; cp \"$(command -v busybox)\" root/bin/
        for applet in $(busybox --list | grep -vx busybox); do ln -s busybox \"root/bin/$applet\"; done
        chmod 1777 root/tmp; tar -C root -cf layer.tar .; sha256sum layer.tar | cut -d' ' -f1";
    let digest = shell(folder, layer).await.wrap_err("cannot make an image; install busybox-static")?;
    let config = json!({
        "os": "linux",
        "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
        "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{digest}")]},
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sh", "-c", "trap 'exit 0' TERM; sleep 86400 & wait"]},
    });
    let tags = [1, 2].map(|version| format!("{IMAGE}:{version}"));
    fs::write(folder.join("image/config.json"), config.to_string())?;
    fs::write(
        folder.join("image/manifest.json"),
        json!([{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": tags}]).to_string(),
    )?;
    shell(folder, "tar -C image -cf image.tar manifest.json config.json layer.tar").await.map(drop)
}

fn write_configs(folder: &Path, address: &str) -> Result<()> {
    let place = folder.display();
    let addresses = json!({"type": "host-local", "subnet": "10.77.0.0/23", "gateway": address, "dataDir": folder.join("addresses")});
    let network = json!({"cniVersion": "0.4.0", "name": "pods", "type": "bridge", "bridge": "pods", "ipam": addresses});
    fs::create_dir(folder.join("networks"))?;
    fs::write(folder.join("networks/pods.conf"), network.to_string())?;
    let containerd = format!(
        "version = 2
        root = '{place}/containerd'
        [plugins.'io.containerd.grpc.v1.cri']
        sandbox_image = '{IMAGE}:1'
        restrict_oom_score_adj = true
        cni.bin_dir = '/usr/lib/cni'
        cni.conf_dir = '{place}/networks'"
    );
    fs::write(folder.join("containerd.toml"), containerd)?;
    let kubelet = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "address": address,
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "maxPods": 250,
        "clusterDNS": [address],
        "resolvConf": "",
        "podLogsDir": folder.join("pod-logs"),
        // It is a guest on this machine, and must neither manage nor judge that.
        "cgroupsPerQOS": false,
        "enforceNodeAllocatable": [],
        "failSwapOn": false,
        "makeIPTablesUtilChains": false,
        "oomScoreAdj": 0,
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "1Mi"},
        // An eviction for a full volume waits for these figures.
        "volumeStatsAggPeriod": "5s",
    });
    Ok(fs::write(folder.join("kubelet.json"), kubelet.to_string())?)
}

async fn until_it_works(folder: &Path, script: &str, servers: &mut [Child]) -> Result<()> {
    while let Err(error) = shell(folder, script).await {
        if servers.iter_mut().any(|server| !matches!(server.try_wait(), Ok(None))) {
            bail!("one of its programs exited: {error}");
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    Ok(())
}

pub async fn start(folder: &Path, address: &str, servers: &mut Vec<Child>) -> Result<()> {
    let spawn = |program: &str, flags: &str| {
        processes::spawn(folder, program, Command::new(program).args(flags.split_whitespace()))
    };
    write_configs(folder, address)?;
    build_image(folder).await?;
    servers.push(spawn("containerd", "--config=containerd.toml")?);
    until_it_works(folder, "ctr --namespace=k8s.io images import image.tar", servers).await?;
    let flags = format!(
        "--config=kubelet.json --kubeconfig=controllers.kubeconfig --hostname-override=node-1 --node-ip={address}"
    );
    servers.push(spawn("kubelet", &format!("{flags} --root-dir={}/kubelet", folder.display()))?);
    servers.push(spawn("kube-scheduler", "--kubeconfig=controllers.kubeconfig --secure-port=0 --leader-elect=false")?);
    let is_ready = "kubectl --kubeconfig=admin.kubeconfig wait --for=condition=Ready --timeout=5s node/node-1";
    until_it_works(folder, is_ready, servers).await
}

/// Call this once the kubelet has ended. Their cgroups would outlast the namespaces, and their mounts keep `folder`.
pub async fn remove_containers(folder: &Path) {
    if address().is_some() {
        let script = "runc='runc --root /run/containerd/runc/k8s.io'
            $runc list --quiet | xargs -r -n1 -P8 $runc delete --force || true
            cut -d' ' -f2 /proc/mounts | grep -F \"$PWD/\" | sort -r | xargs -r umount --lazy";
        shell(folder, script).await.ok();
    }
}
