title: Install racing delete
argocd: >-
  Hooks that an earlier sync left behind are not cleared ahead of its delete hooks. An old install can wake up and run
  beside the uninstall.
scenes:
  - stage: [synced installed, synced stalled, open stalled]
    say: A pipeline was killed in mid-sync. Its install hook is still there, stalled. Now the app is to be deleted.
    predict:
      question: What does the delete do first?
      choices: [It runs uninstall, It removes install, It waits for install]
      answer: 2
      because: >-
        Unfinished hooks of earlier operations go first, and are gone with their pods before anything else starts. Once
        a delete has begun, a sync is refused.
    task: Press D, read the first step, and type shop.
    goal: [order -job/install +job/uninstall -deploy/api, ended shop succeeded]
    mistakes:
      - when: [syncing shop]
        say: You resumed the sync, so you are now waiting for the install of an app that should go.
sources:
  installed: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec: {template: {spec: {containers: [{name: main, image: "api:1"}]}}}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: uninstall
      annotations: {argocd.argoproj.io/hook: PreDelete}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "uninstall:1"}]}}}
  stalled: |
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: install
      annotations: {argocd.argoproj.io/hook: PreSync}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "install:endless"}]}}}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec: {template: {spec: {containers: [{name: main, image: "api:1"}]}}}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: uninstall
      annotations: {argocd.argoproj.io/hook: PreDelete}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "uninstall:1"}]}}}
