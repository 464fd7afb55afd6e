//! The demo's incidents: where each is, how it is fixed, and whether it has been.

use std::sync::Arc;

use crate::cluster::sim::Sim;
use crate::drivers::Symbol;
use crate::keys::View;
use crate::model::AppName;
use crate::workspace::Workspace;

#[derive(Clone, Copy)]
pub enum Place {
    /// It is fixed once that is healthy or rolled back.
    App(&'static str),
    /// It is fixed once these, each as `kind/name`, are gone.
    View(View, &'static [&'static str]),
}

pub struct Incident {
    pub title: &'static str,
    pub place: Place,
    /// With keys in braces.
    pub advice: &'static str,
}

pub const INCIDENTS: [Incident; 8] = [
    Incident {
        title: "shop: a sync hangs, and its revert is stuck behind it",
        place: Place::App("shop"),
        advice: "Press {abort} to abort and sync the revert. The StatefulSet then keeps its broken pod, which {fix} \
                 deletes. The Why pane names the next key at each point.",
    },
    Incident {
        title: "invoices: a bad release crashes in the cluster eu-1",
        place: Place::App("invoices"),
        advice: "Argo CD runs this app in a second cluster. Press {logs} to read why it crashes, and {rollback} to roll \
                 it back. That pauses its auto-sync too.",
    },
    Incident {
        title: "wallet: Argo CD's sync hangs on an image",
        place: Place::App("wallet"),
        advice: "Press {abort} to terminate Argo CD's sync and start the newer revision. Then press {fix} to delete the \
                 pod that is left on the old one.",
    },
    Incident {
        title: "reports: a migration has failed on a lock",
        place: Place::App("reports"),
        advice: "Press {logs} to read the Job's log. Press {retry} to delete the Job, and then confirm the retry of the \
                 sync.",
    },
    Incident {
        title: "previews: a closed preview waits to be pruned",
        place: Place::App("previews"),
        advice: "Press {run} to prune its pods in reverse order. Where a step waits for you, press {step}, and type the \
                 name that the dialog asks for.",
    },
    Incident {
        title: "pr-9: a finalizer holds a namespace in Terminating",
        place: Place::View(View::Terminating, &["ns/pr-9"]),
        advice: "The controller of a Bucket is gone for good. Select the row of its finalizer with {down}, press {fix} to \
                 remove that, and type the Bucket's name.",
    },
    Incident {
        title: "pr-12 and pr-14: two namespaces are left over",
        place: Place::View(View::Namespaces, &["ns/pr-12", "ns/pr-14"]),
        advice: "Press {mark-all} to mark the leftovers, and {delete} to review their deletion. One still holds a volume.",
    },
    Incident {
        title: "cm/flags: an object has outlived its app",
        place: Place::View(View::Orphans, &["cm/flags"]),
        advice: "No sync will ever prune it. Select it with {down}, and press {delete}.",
    },
];

/// The home cluster of the demo.
pub struct Demo(pub(super) Arc<Sim>);

impl Demo {
    /// In the order of [`INCIDENTS`].
    pub fn fixed(&self, workspace: &Workspace) -> [bool; INCIDENTS.len()] {
        let objects = self.0.everything();
        let exists =
            |short: &&str| objects.iter().any(|it| short.ends_with(&it.id().name) && it.id().short() == *short);
        INCIDENTS.each_ref().map(|incident| match incident.place {
            Place::App(name) => workspace
                .app(&AppName::from_cluster(name))
                .is_some_and(|app| !app.is_busy() && matches!(app.badge().symbol, Symbol::Good | Symbol::RolledBack)),
            Place::View(_, objects) => !objects.iter().any(exists),
        })
    }
}
