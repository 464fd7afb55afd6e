title: Rolling back
terms:
  - term: Rollback
    means: A sync to an earlier revision that succeeded. It changes the cluster, and leaves the source as it is.
  - term: Revert
    means: A new revision that undoes the bad one in the source.
  - term: Auto-sync
    means: A setting with which Argo CD syncs an app by itself when the cluster is not at the source's revision.
argocd: >-
  With auto-sync on, it undoes a rollback by itself, since the source still holds the bad revision. So on an app that
  Argo CD runs, {rollback} pauses auto-sync first. Try the app invoices in wavedeck demo.
scenes:
  - stage: [synced good, synced bad, open bad]
    say: The last sync ran a migration, added the ConfigMap flags, and brought an image that crashes.
    predict:
      question: What does a rollback undo?
      choices: [Only the image, The image and the ConfigMap, Those and the migration]
      answer: 2
      because: >-
        It brings the old manifests back, and prunes what they did not have. What a hook has done to a database stays
        done.
    task: Press {rollback}, read the warning about the hook, and press y until the rollback starts.
    goal: [gone cm/flags, healthy deploy/api, ended shop succeeded]
    mistakes:
      - when: [syncing shop]
        say: That is a sync of the source, which still holds the bad image.
  - stage: [synced good, open bad]
    say: The cluster is back at the good revision. Nobody has touched the source.
    predict:
      question: What does the next sync do?
      choices: [Nothing, It brings the bad revision back]
      answer: 2
      covered: true
      because: A rollback only buys time. Revert or fix the source before anyone syncs it again.
    task: Press {run} and y, as a pipeline or auto-sync would.
    goal: [order +job/migrate +cm/flags]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
sources:
  good: |
    apiVersion: v1
    kind: Service
    metadata: {name: api}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec: {template: {spec: {containers: [{name: main, image: "api:1"}]}}}
  bad: |
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: migrate
      annotations: {argocd.argoproj.io/hook: PreSync}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "migrate:1"}]}}}
    ---
    apiVersion: v1
    kind: Service
    metadata: {name: api}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: flags}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec: {template: {spec: {containers: [{name: main, image: "api:2-crashing"}]}}}
