title: A hung sync with a revert behind it
terms:
  - term: Revision
    means: One state of the source, such as a commit.
  - term: Revert
    means: A new revision that undoes a bad one.
  - term: Abort
    means: End a sync that is under way. What it has written stays. Argo CD calls this terminating it.
argocd: >-
  Its sync stays Running, and the revert cannot start until someone terminates it. On an app that Argo CD runs, {abort}
  does both. Try the app wallet in wavedeck demo.
scenes:
  - stage: [synced good, open bad, run 14m]
    say: This sync rolled a StatefulSet to an image that nobody can pull. After 14 minutes, a revert is ready.
    predict:
      question: Does syncing the revert heal it?
      choices: ["Yes", "No, the broken pod stays"]
      answer: 2
      because: >-
        A StatefulSet waits for a pod to be ready before it replaces it, even after a revert. The pod had to be
        deleted. Its data would have stayed.
    task: Press {edit} to revert the source, then {abort} and y to abort and sync it. When the Why pane offers a fix, press {fix}.
    edit: good
    goal: [healthy sts/registry, ended shop succeeded]
    mistakes:
      - when: [skipped]
        say: You stopped waiting, so the sync went on as if the registry were up. It is still down.
sources:
  good: |
    apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: registry}
    spec: {template: {spec: {containers: [{name: main, image: "registry:2.8"}]}}}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: routes
      annotations: {argocd.argoproj.io/sync-wave: "1"}
  bad: |
    apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: registry}
    spec: {template: {spec: {containers: [{name: main, image: "registry:2.9-unpullable"}]}}}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: routes
      annotations: {argocd.argoproj.io/sync-wave: "1"}
