//! Keeps the manifests of an app's last syncs in Secrets: one with their index, and one or more for each revision.

use std::io::{self, Read};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use futures::future::try_join_all;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::cluster::{ApiError, ApiErrorKind, ClusterHandle, Mode, RETRY_TIMEOUT, retrying};
use crate::drivers::records;
use crate::model::record::{self, Record};
use crate::model::stored_revision::{FORMAT, IndexEntry, RevisionIndex, StoredRevision};
use crate::model::{AppName, Diagnostic, JsonExt, Object, ObjectId, kinds};
use crate::safety::{Edit, Gate};

/// A Secret holds up to 1 MiB.
const PART_BYTES: usize = 900 << 10;
const MOST_PARTS: usize = 32;
const MOST_UNPACKED_BYTES: u64 = 512 << 20;
const INDEX_KEY: &str = "index.json";
const PART_KEY: &str = "manifests.json.gz";

/// The revisions of one app. Those of an earlier app of the same name had another record, and do not count.
pub struct RevisionStore<'a> {
    pub api: &'a ClusterHandle,
    /// The record's ConfigMap. It owns the Secrets, so they go with it whichever release deletes the app.
    pub record: &'a Object,
}

fn failure(verb: &str, id: &ObjectId, error: &ApiError) -> Diagnostic {
    let problem =
        Diagnostic::new(format!("cannot {verb} Secrets in the namespace {}: {}", id.namespace, error.summary()));
    if error.cause == ApiErrorKind::Forbidden { problem.fix("ask for that permission") } else { problem }
}

fn bytes_in(secret: &Object, key: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(secret.json()["data"][key].text("")).unwrap_or_default()
}

fn key_of(json: &[u8]) -> String {
    format!("{:.16x}", Sha256::digest(json))
}

fn read_all(mut reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).map(|_| bytes)
}

impl RevisionStore<'_> {
    fn id(&self, suffix: &str) -> ObjectId {
        let record = self.record.id();
        ObjectId::new(kinds::SECRET, &record.namespace, &format!("{}.{suffix}", record.name))
    }

    fn index_id(&self) -> ObjectId {
        self.id("revisions")
    }

    fn part_ids(&self, entry: &IndexEntry) -> Vec<ObjectId> {
        (1..=entry.parts.min(MOST_PARTS)).map(|part| self.id(&format!("{}-{part}", entry.key))).collect()
    }

    async fn fetch(&self, id: &ObjectId) -> Result<Option<Object>, Diagnostic> {
        retrying(RETRY_TIMEOUT, || self.api.get(id, Some("v1"))).await.map_err(|error| failure("read", id, &error))
    }

    async fn fetch_all(&self, ids: &[ObjectId]) -> Result<Vec<Option<Object>>, Diagnostic> {
        try_join_all(ids.iter().map(|id| self.fetch(id)).collect::<Vec<_>>()).await
    }

    pub async fn index(&self) -> Result<RevisionIndex, Diagnostic> {
        let id = self.index_id();
        let is_ours = |secret: &Object| !secret.has_owner() || secret.owners().any(|owner| owner == *self.record.uid());
        self.fetch(&id).await?.filter(is_ours).map_or(Ok(RevisionIndex::default()), |secret| {
            record::parse(&bytes_in(&secret, INDEX_KEY), FORMAT, &format!("the index {id}"), "delete that Secret")
        })
    }

    pub async fn load(&self, entry: &IndexEntry) -> Result<StoredRevision, Diagnostic> {
        let (what, fix) = (format!("the stored revision {}", entry.revision.label()), "choose another with --to");
        let (ids, mut packed) = (self.part_ids(entry), Vec::new());
        for (id, part) in ids.iter().zip(self.fetch_all(&ids).await?) {
            let part = part.ok_or_else(|| Diagnostic::new(format!("{what} is incomplete: {id} is gone")).fix(fix))?;
            packed.extend(bytes_in(&part, PART_KEY));
        }
        let json = read_all(GzDecoder::new(&packed[..]).take(MOST_UNPACKED_BYTES)).ok();
        let json = json.filter(|json| key_of(json) == entry.key);
        record::parse(&json.ok_or_else(|| Diagnostic::new(format!("{what} is damaged")).fix(fix))?, FORMAT, &what, fix)
    }

    async fn write(&self, gate: &Gate, id: &ObjectId, key: &str, bytes: &[u8]) -> Result<(), Diagnostic> {
        let mut body = record::state_object(id, &AppName::from_cluster(""));
        let owner =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "name": self.record.id().name, "uid": self.record.uid()});
        body.put(&["metadata", "annotations"], json!({"wavedeck.dev/revisions-of": Record::app_of(self.record)}));
        body.put(&["metadata", "ownerReferences"], json!([owner]));
        body.put(&["type"], "wavedeck.dev/revision");
        body.put(&["data", key], BASE64_STANDARD.encode(bytes));
        let write = Edit::Apply(body);
        let written = retrying(RETRY_TIMEOUT, || gate.write(id, "v1", &write, Mode::Commit)).await;
        written.map(drop).map_err(|error| failure("write", id, &error))
    }

    /// Makes this the newest of at most `limit`. `entry` gets its key and its number of parts here.
    pub async fn add(
        &self,
        gate: &Gate,
        entry: IndexEntry,
        revision: StoredRevision,
        limit: usize,
    ) -> Result<(), Diagnostic> {
        let pack = move || {
            let json = serde_json::to_vec(&revision)?;
            Ok::<_, io::Error>((key_of(&json), read_all(GzEncoder::new(&json[..], Compression::default()))?))
        };
        let packed = tokio::task::spawn_blocking(pack).await.unwrap_or_else(|error| Err(error.into()));
        let (key, packed) = packed.map_err(|error| Diagnostic::new(error.to_string()))?;
        let entry = IndexEntry { key, parts: packed.len().div_ceil(PART_BYTES), ..entry };
        if entry.parts > MOST_PARTS {
            return Err(Diagnostic::new(format!(
                "it is larger than {} MiB even when compressed",
                (MOST_PARTS * PART_BYTES) >> 20
            )));
        }
        let ids = self.part_ids(&entry);
        let (mut index, stored) = futures::try_join!(self.index(), self.fetch_all(&ids))?;
        let is_listed =
            index.entries.last().is_some_and(|last| (&last.revision, &last.key) == (&entry.revision, &entry.key));
        // Most syncs change nothing, and then write nothing here. A part that was lost is written again.
        if is_listed
            && index.entries.len() <= limit
            && stored.iter().flatten().flat_map(|part| bytes_in(part, PART_KEY)).eq(packed.iter().copied())
        {
            return Ok(());
        }
        for (id, part) in ids.iter().zip(packed.chunks(PART_BYTES)) {
            self.write(gate, id, PART_KEY, part).await?;
        }
        let mut dropped: Vec<IndexEntry> =
            index.entries.extract_if(.., |known| known.revision.revision == entry.revision.revision).collect();
        index.entries.push(entry);
        dropped.extend(index.entries.drain(..index.entries.len().saturating_sub(limit)));
        // Revisions that differ only in a Secret's value share their parts.
        dropped.retain(|old| index.entries.iter().all(|kept| kept.key != old.key));
        // After a kill here the index still names what is left to remove.
        let removed = self.remove_parts(gate, &dropped).await;
        self.write_index(gate, &index).await.and(removed)
    }

    /// After a rollback to it, a revision is the last to be dropped.
    pub async fn promote(&self, gate: &Gate, revision: &str) -> Result<(), Diagnostic> {
        let mut index = self.index().await?;
        index.entries.sort_by_key(|entry| entry.revision.revision == revision);
        self.write_index(gate, &index).await
    }

    async fn write_index(&self, gate: &Gate, index: &RevisionIndex) -> Result<(), Diagnostic> {
        self.write(gate, &self.index_id(), INDEX_KEY, json!(index).to_string().as_bytes()).await
    }

    async fn remove_parts(&self, gate: &Gate, entries: &[IndexEntry]) -> Result<(), Diagnostic> {
        let ids: Vec<ObjectId> = entries.iter().flat_map(|entry| self.part_ids(entry)).collect();
        try_join_all(ids.iter().map(|id| records::remove(gate, id)).collect::<Vec<_>>()).await.map(drop)
    }

    pub async fn remove_all(&self, gate: &Gate) -> Result<(), Diagnostic> {
        self.remove_parts(gate, &self.index().await?.entries).await?;
        records::remove(gate, &self.index_id()).await
    }
}
