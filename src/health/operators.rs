//! The table of health rules for popular operators. To add a kind, add a row.

use super::Status::{Degraded, Healthy, Progressing, Suspended, Unknown};
use super::operator_functions::{crossplane, elasticsearch_nodes, gateway_api, last_condition, rollout, subscription};
use super::operator_rule::Test::{Annotation, Condition, Field, Reason, Stale};
use super::operator_rule::{Rule, Verdicts, decide, rule, when};

/// For an operator that sets `Ready` to false only when something has failed.
const READY_OR_FAILED: Verdicts =
    &[when(Stale, Progressing), when(Condition("Ready", "False"), Degraded), when(Condition("Ready", "True"), Healthy)];

/// For one that also sets it to false while it works.
const READY_OR_BUSY: Verdicts = &[
    when(Field("/spec/suspend", &["true"]), Suspended),
    when(Stale, Progressing),
    when(Condition("Stalled", "True"), Degraded),
    when(Condition("Reconciling", "True"), Progressing),
    when(Condition("Ready", "True"), Healthy),
];

/// The first verdict whose test holds decides. If none does, the object is Progressing. No kinds means all of the group.
#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    rule("argoproj.io", &["Rollout"], &[decide(rollout)]),
    rule("argoproj.io", &["AnalysisRun", "Experiment"], &[
        when(Field("/status/phase", &["Successful"]), Healthy),
        when(Field("/status/phase", &["Failed", "Error"]), Degraded),
        when(Field("/status/phase", &["Inconclusive"]), Unknown),
    ]),
    rule("argoproj.io", &["ApplicationSet"], &[
        when(Condition("ErrorOccurred", "True"), Degraded),
        when(Condition("ResourcesUpToDate", "False"), Degraded),
        when(Condition("RolloutProgressing", "True"), Progressing),
        when(Condition("ResourcesUpToDate", "True"), Healthy),
    ]),
    rule("argoproj.io", &["CronWorkflow"], &[
        when(Condition("SpecError", "True"), Degraded),
        when(Condition("SubmissionError", "True"), Degraded),
        when(Field("/kind", &["CronWorkflow"]), Healthy),
    ]),
    rule("argoproj.io", &["EventBus"], &[
        when(Condition("Configured", "False"), Degraded),
        when(Condition("Deployed", "False"), Degraded),
        when(Condition("Deployed", "True"), Healthy),
    ]),
    rule("bitnami.com", &["SealedSecret"], &[
        when(Stale, Progressing),
        when(Condition("Synced", "False"), Degraded),
        when(Condition("Synced", "True"), Healthy),
    ]),
    rule("cert-manager.io", &["Certificate"], &[
        when(Stale, Progressing),
        when(Condition("Issuing", "True"), Progressing),
        when(Reason("Issuing", &["Failed"]), Degraded),
        // cert-manager sets Ready a moment before Issuing.
        when(Reason("Ready", &["DoesNotExist"]), Progressing),
        when(Condition("Ready", "False"), Degraded),
        when(Condition("Ready", "True"), Healthy),
    ]),
    rule("cert-manager.io", &["CertificateRequest"], &[
        when(Condition("Denied", "True"), Degraded),
        when(Reason("Ready", &["Failed"]), Degraded),
        when(Condition("Ready", "True"), Healthy),
    ]),
    rule("cert-manager.io", &["Issuer", "ClusterIssuer"], READY_OR_FAILED),
    rule("acme.cert-manager.io", &["Order", "Challenge"], &[
        when(Field("/status/state", &["valid"]), Healthy),
        when(Field("/status/state", &["invalid", "expired", "errored"]), Degraded),
    ]),
    rule("external-secrets.io", &["ExternalSecret", "PushSecret", "SecretStore", "ClusterSecretStore"], READY_OR_FAILED),
    rule("external-secrets.io", &["ClusterExternalSecret"], &[decide(last_condition)]),
    rule("gateway.networking.k8s.io",
        &["GatewayClass", "Gateway", "HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute", "BackendTLSPolicy"],
        &[decide(gateway_api)]),
    rule("kafka.strimzi.io",
        &["Kafka", "KafkaBridge", "KafkaConnect", "KafkaConnector", "KafkaMirrorMaker2", "KafkaTopic", "KafkaUser"], &[
        when(Condition("ReconciliationPaused", "True"), Suspended),
        when(Reason("NotReady", &["Creating"]), Progressing),
        when(Condition("NotReady", "True"), Degraded),
        when(Condition("Ready", "False"), Degraded),
        when(Condition("Ready", "True"), Healthy),
    ]),
    rule("karpenter.sh", &["NodeClaim", "NodePool"], &[
        when(Stale, Progressing),
        when(Condition("Disrupting", "True"), Suspended),
        when(Condition("Ready", "False"), Degraded),
        when(Condition("Ready", "True"), Healthy),
    ]),
    rule("keda.sh", &["ScaledObject", "ScaledJob"], &[
        when(Condition("Ready", "False"), Degraded),
        when(Reason("Ready", &["PartialTriggerError"]), Degraded),
        when(Condition("Fallback", "True"), Degraded),
        when(Condition("Paused", "True"), Suspended),
        when(Condition("Ready", "True"), Healthy),
    ]),
    rule("kyverno.io", &["Policy", "ClusterPolicy"], &[
        when(Condition("Ready", "True"), Healthy),
        when(Field("/status/ready", &["true"]), Healthy),
    ]),
    rule("monitoring.coreos.com", &["Prometheus", "PrometheusAgent", "Alertmanager", "ThanosRuler"], &[
        when(Condition("Reconciled", "False"), Degraded),
        when(Condition("Available", "False"), Degraded),
        when(Condition("Available", "True"), Healthy),
    ]),
    rule("operators.coreos.com", &["Subscription"], &[
        when(Condition("CatalogSourcesUnhealthy", "True"), Degraded),
        when(Condition("InstallPlanFailed", "True"), Degraded),
        when(Condition("ResolutionFailed", "True"), Degraded),
        decide(subscription),
    ]),
    rule("postgresql.cnpg.io", &["Cluster"], &[
        when(Annotation("cnpg.io/reconciliationLoop", "disabled"), Suspended),
        when(Condition("cnpg.io/hibernation", "True"), Suspended),
        when(Field("/status/phase", &["Cluster in healthy state"]), Healthy),
        when(Field("/status/phase", &["Failing over", "Unable to create required cluster objects"]), Degraded),
        when(Field("/status/phase", &["Cluster is unrecoverable and needs manual intervention"]), Degraded),
        when(Field("/status/phase", &["Waiting for user action"]), Suspended),
    ]),
    rule("elasticsearch.k8s.elastic.co", &["Elasticsearch"], &[
        when(Field("/status/phase", &["Invalid"]), Degraded),
        when(Field("/status/phase", &["ApplyingChanges", "MigratingData"]), Progressing),
        decide(elasticsearch_nodes),
        when(Field("/status/health", &["green"]), Healthy),
        when(Field("/status/health", &["red"]), Degraded),
    ]),
    rule("kibana.k8s.elastic.co", &["Kibana"], &[when(Stale, Progressing), when(Field("/status/health", &["green"]), Healthy)]),
    rule("snapshot.storage.k8s.io", &["VolumeSnapshot", "VolumeSnapshotContent"], &[
        when(Field("/status/readyToUse", &["true"]), Healthy),
        when(Field("/status/error/message", &[]), Degraded),
    ]),
    rule("*.crossplane.io", &[], &[decide(crossplane)]),
    rule("*.upbound.io", &[], &[decide(crossplane)]),
    rule("kustomize.toolkit.fluxcd.io", &["Kustomization"], READY_OR_BUSY),
    rule("helm.toolkit.fluxcd.io", &["HelmRelease"], READY_OR_BUSY),
    rule("source.toolkit.fluxcd.io", &["GitRepository", "OCIRepository", "HelmChart", "Bucket"], READY_OR_BUSY),
    rule("serving.knative.dev", &["Service", "Configuration", "Route"], READY_OR_FAILED),
    rule("flagger.app", &["Canary"], &[
        when(Field("/status/phase", &["Initialized", "Succeeded"]), Healthy),
        when(Field("/status/phase", &["Failed"]), Degraded),
    ]),
    rule("acid.zalan.do", &["postgresql"], &[
        when(Field("/status/PostgresClusterStatus", &["Running"]), Healthy),
        when(Field("/status/PostgresClusterStatus", &["CreateFailed", "UpdateFailed", "SyncFailed", "Invalid"]), Degraded),
    ]),
    rule("rabbitmq.com", &["RabbitmqCluster"], &[
        when(Condition("ReconcileSuccess", "False"), Degraded),
        when(Condition("AllReplicasReady", "False"), Progressing),
        when(Condition("ClusterAvailable", "True"), Healthy),
    ]),
];
